import json
import os

import pytest

from roba.sessions.store import Log
from roba.sessions.summary import summaries
from tests.enforcement.disobedience import hook
from tests.support.logs import SessionLog, line
from tests.support.model import Failure, Reply, call, say, tool_use
from tests.support.sandbox import finish

VIEWS = [["history"], ["last"], ["cost"], ["show", "5d0c"], ["worktree", "list"]]
ID = "5d0c6c1e-7a43-4b8e-9f21-3e6a8b1d4c70"


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_the_views_agree_with_a_real_run_and_write_nothing(roba, model):
    roba.write("a.txt", "hello")
    roba.commit()
    look = [{"type": "text", "text": "let me look"}, tool_use("Read", {"file_path": "a.txt"})]
    model.script(Reply(look, "tool_use"), say("it greets"))
    run = roba("--json", "--session-id", ID, "what is in a.txt?").ok.result
    before = snapshot(roba.home) | snapshot(roba.project)

    [listed] = roba("history", "--json").ok.result
    assert listed["first_user_preview"] == "what is in a.txt?"
    assert (listed["session_id"], listed["cwd"]) == (ID, str(roba.project))
    assert (listed["message_count"], listed["total_tokens"]) == (5, 240)
    assert listed["size_bytes"] == roba.logs()[0].stat().st_size
    assert listed["first_timestamp"] < listed["last_timestamp"]

    assert roba("last", "--json", "-n", "2", "--type", "all").ok.result == [
        {"type": "tool_use", "name": "Read", "input": {"file_path": "a.txt"}},
        {"type": "text", "text": "it greets"},
    ]
    last = roba("last", "-n", "9", "--type", "all").ok
    assert (last.out, last.err) == ("let me look\nit greets\n", "> Read(a.txt)\n")

    shown = roba("show", "5D0C", "--json").ok.result
    for field in ("result", "session_id", "num_turns", "is_error"):
        assert shown[field] == run[field]
    assert (
        shown["total_cost_usd"] == listed["total_cost_usd"] == pytest.approx(run["total_cost_usd"])
    )
    assert (shown["duration_ms"], shown["roba"]["reconstructed"]) == (None, True)
    metrics = roba("show", ID, "--metrics").ok
    assert metrics.out == "it greets\n"
    assert metrics.err.split()[6:11] == [model.last.model, "200", "40", "0", "0"]
    assert "$" not in roba("show", ID, "--metrics", "--no-dollars").ok.err

    assert roba("cost").ok
    assert roba("worktree", "list").ok
    assert snapshot(roba.home) | snapshot(roba.project) == before


def test_show_gives_the_whole_answer_however_claude_came_to_go_on(roba, model):
    roba.write("~/.claude/settings.json", hook("Stop", "[ -e once ] || { touch once; exit 2; }"))
    cut, dropped = say("one t", stop_reason="max_tokens"), say("wo th", cut="closed", cut_after=5)
    model.script(cut, dropped, say("ree"), call("Glob", pattern="*"), say("Nothing to note."))
    answer = roba("--session-id", ID, "count").ok.out
    assert roba("show", ID).ok.out == answer == "one two three\n\nNothing to note.\n"
    assert [block["text"] for block in roba("last", "-n", "9", "--json").ok.result] == [
        "one two three",
        "Nothing to note.",
    ]


def test_show_gives_a_structured_answer(roba, model):
    roba.write("schema.json", {"type": "object"})
    model.script(call("StructuredOutput", verdict="fine"), say("unused"))
    assert roba("--session-id", ID, "--json-schema", "schema.json", "judge it").ok
    assert json.loads(roba("show", ID).ok.out) == {"verdict": "fine"}
    assert roba("show", ID, "--json").ok.result["structured_output"] == {"verdict": "fine"}


@pytest.mark.parametrize(
    ("reply", "flag", "cause"),
    [
        (Failure(500), "--no-retry", "API Error: 500"),
        (call("Glob", pattern="*"), "--max-turns=1", "the turn cap"),
    ],
    ids=["api", "turns"],
)
def test_a_run_that_ended_with_no_answer_is_shown_as_such(roba, model, reply, flag, cause):
    model.script(reply)
    assert roba("--session-id", ID, flag, "go on").code
    error = roba("show", ID, "--wait", "--timeout", "1", "--json").error
    assert (error["exit_code"], error["session_id"]) == (6, ID)
    assert cause in error["message"]
    shown = roba("show", ID, "--json").ok.result
    assert (shown["result"], shown["is_error"]) == ("", True)


def test_show_warns_if_the_answer_is_not_the_latest_turns(roba, log, store):
    log.prompt("one").answer("old").prompt("two").save(store)
    shown = roba("show", log.id).ok
    assert shown.out == "old\n"
    assert "the latest turn has no answer (running)" in shown.err
    roba("show", log.id, "--wait", "--timeout", "1s").fails(4, "raise --timeout")


def test_show_explains_a_bad_id(roba, store):
    for session_id in (ID, ID.replace("6c1e", "0000")):
        SessionLog(roba.project, session_id).prompt("go").save(store)
    assert roba("show", "ffff", "--json").error["kind"] == "history"
    roba("show", "5d0c").fails(64, "2 sessions begin with")
    roba("show", "").fails(64, "empty")
    roba("show", ID, "--timeout", "3").fails(64, "--wait")


def test_history_lists_newest_first_within_its_limit_and_scope(roba, store):
    (roba.project / "sub").mkdir()
    clock, paths = SessionLog(roba.project).clock, []
    for number in range(13):
        log = SessionLog(roba.project / ("sub" if number == 12 else ""), start=clock)
        paths.append(log.prompt(f"task {number}").answer("done").save(store))
        clock = log.clock
    SessionLog(roba.project, start=clock).enqueue("never sent").save(store)

    def listed(*flags):
        rows = roba("history", "--json", *flags).ok.result
        return [int(row["first_user_preview"].split()[1]) for row in rows]

    assert listed() == list(range(11, 1, -1))
    assert listed("--all") == list(range(11, -1, -1))
    assert listed("--all-projects", "-n", "2") == [12, 11]
    assert listed("--project", "sub") == listed("--project", paths[12].parent.name) == [12]
    assert roba("history", "--paths", "2").ok.out == f"{paths[11]}\n{paths[10]}\n"
    assert roba("history", "-n", "1", env={"TZ": "UTC-9"}).ok.out.splitlines() == [
        "SESSION   LAST              MSGS  TITLE",
        f"{paths[11].stem[:8]}  2026-11-01 09:00     2  task 11",
    ]


@pytest.mark.parametrize(
    "flags", [["--all", "-n", "2"], ["--project", "x", "--all-projects"], ["-n", "9" * 30]], ids=str
)
def test_history_refuses_faulty_flags(roba, flags):
    assert roba("history", "--json", *flags).error["kind"] == "usage"


def test_a_title_beats_the_preview_and_stays_text(roba, log, store):
    log.note("ai-title", aiTitle="guessed").note("custom-title", customTitle="a\x1b[2J\nb")
    log.prompt("go").save(store)
    assert roba("history").ok.out.endswith("a\\x1b[2J b\n")


def test_a_title_is_what_the_user_said(roba):
    roba.write(".claude/commands/ship.md", "Release $ARGUMENTS")
    roba.write("app.py", "```\npass")
    assert roba.run(["claude", "-p", "/ship v2"]).ok
    assert roba("--attach", "app.py", "why so slow?").ok
    titles = [row.split(maxsplit=4)[-1] for row in roba("history").ok.out.splitlines()[1:]]
    previews = [row["first_user_preview"] for row in roba("history", "--json").ok.result]
    assert titles == previews == ["why so slow?", "/ship v2"]


@pytest.mark.parametrize(
    ("prompts", "label"),
    [
        (["<ide_opened_file>a.py is open</ide_opened_file>fix <b>this</b>"], "fix <b>this</b>"),
        (["<system-reminder>\nnote\n</system-reminder>", "hello"], "hello"),
        (["<command-name>/model</command-name>", "hello"], "hello"),
        (["<command-name>/a</command-name><command-args>b</command-args>"], "/a b"),
        (["<bash-input>ls</bash-input>"], "! ls"),
        (["git diff:\n```diff\n+a\n```\n\nreview it"], "review it"),
        (["File: a\n```\n<bash-input>ls</bash-input>\n```\n\nwhat is it?"], "what is it?"),
        (["File: a.py\n```\npass\n```"], "File: a.py"),
    ],
)
def test_no_markup_is_taken_for_the_users_words(log, store, prompts, label):
    for prompt in prompts:
        log.prompt(prompt)
    [(_, summary)] = summaries([Log(log.save(store))])
    assert summary.label == label


def test_a_config_dir_replaces_the_default_and_may_be_empty(roba, log, store):
    log.prompt("go").answer("at home", output=5).save(store)
    elsewhere = {"CLAUDE_CONFIG_DIR": roba.folder / "other"}
    assert roba("history", "--json", env=elsewhere).ok.result == []
    assert roba("last", "--json", env=elsewhere).ok.result == []
    assert roba("cost", "--json", env=elsewhere).ok.result["total_tokens"] == 0
    roba("show", log.id, env=elsewhere).fails(1, "no session")
    assert roba("a real run", env=elsewhere).ok
    assert roba("-c", "goes on there", env=elsewhere).ok
    assert roba("last", env=elsewhere).ok.out == "scripted answer\n"


def test_damaged_lines_cost_nothing_but_themselves(roba, store):
    log = SessionLog(roba.project, ID).prompt("go \ud83d")
    odd = [[1], {"type": 1}, {"type": "assistant", "message": 3}, {"message": {"usage": "x"}}]
    log.lines += ["\0\0\n", "\n", "[" * 100_000 + "\n", *map(line, odd)]
    log.answer("half an emoji \ud83d and \u2028 more", output=7)
    log.lines.append(log.lines[-1][:-300])
    path = log.save(store)
    path.write_bytes(path.read_bytes().replace(b"more", b"m\xffre"))
    assert roba("history", "--json").ok.result[0]["total_tokens"] == 7
    assert roba("cost", "--json").ok.result["total_tokens"] == 7
    answer = "half an emoji ? and \u2028 m\ufffdre"
    assert roba("last").ok.out == f"{answer}\n"
    assert roba("show", ID, "--json").ok.result["result"] == answer


@pytest.mark.parametrize("view", VIEWS, ids=str)
def test_a_view_reports_a_broken_config(roba, view):
    roba.write("roba.toml", "plane = true")
    assert roba(*view, "--json").error["exit_code"] == 78


def test_a_closed_pipe_ends_a_view_quietly(roba, log, store):
    log.prompt("go").save(store)
    reading, writing = os.pipe()
    os.close(reading)
    ended = finish(roba.start("history", stdout=writing))
    os.close(writing)
    assert (ended.code, ended.err) == (141, "")
