"""What goes to stdout, stderr and the files that were asked for."""

import json
import os
import threading

import pytest

from roba.output.code_blocks import code_blocks
from tests.support.model import Failure, Reply, call, say, tool_use
from tests.support.sandbox import PATIENCE, finish, wait_until

MIXED = "Two ways.\n\n```Python title=a.py\nprint(1)\n```\n\n````sh\n```\nls\n````\n"


def events_in(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


def held_until(gate, reply):
    return lambda request: gate.wait(PATIENCE) and reply


def test_the_envelope_holds_claudes_result_and_what_roba_adds(roba, model):
    model.script(say("café \x1b[31m \x9b"))
    outcome = roba("--json", "hi", env={"LANG": "C", "LC_ALL": "C"}).ok
    envelope = json.loads(outcome.out)
    assert (list(envelope), envelope["refusal"]) == (["version", "result", "refusal"], False)
    result = envelope["result"]
    assert (result["result"], result["is_error"]) == ("café \x1b[31m \x9b", False)
    assert (result["num_turns"], result["usage"]["output_tokens"]) == (1, 20)
    assert result["session_id"] == roba.logs()[0].stem
    assert result["roba"].pop("model").startswith(model.first.model)
    assert result["roba"] == {
        "cost_usd": result["total_cost_usd"],
        "usage": {"input": 100, "output": 20, "cache_read": 0, "cache_write": 0},
        "auth_source": "ANTHROPIC_API_KEY",
        "denials": [],
        "warnings": [],
        "checks": [],
        "confinement": {"mechanism": None, "open": []},
    }
    assert not {"\x1b", "\x9b"} & set(outcome.out)


def test_a_resumed_run_reports_its_own_cost(roba):
    first = roba("--json", "hi").ok.result["roba"]
    second = roba("--json", "-c", "-p", "again").ok.result["roba"]
    assert second["cost_usd"] == first["cost_usd"] > 0
    assert second["usage"] == first["usage"]


def test_a_failure_under_json_leaves_one_document_whatever_else_was_to_be_said(roba, model):
    model.script(call("Write", file_path="x", content=""), Failure(500))
    roba.user_config("attach = ['*.none']")
    flags = ["--echo", "--trace", "trace", "--no-retry"]
    error = roba("hi", *flags, env={"ROBA_JSON": "1"}).fails(75).error
    assert error["chain"] == [error["message"]]
    assert "*.none" in error["warnings"][0]
    own = [event for event in events_in(roba.project / "trace") if event["type"] == "roba"]
    assert [event["subtype"] for event in own] == ["denial", "error"]
    assert own[1]["exit_code"] == 75


@pytest.mark.parametrize(
    ("config", "arguments", "kind"),
    [
        ("", ["--json", "--bogus"], "usage"),
        ("", ["--json"], "usage"),
        ("", ["show", "--json"], "usage"),
        ("json = true", ["--max-turns", "many", "hi"], "usage"),
        ("json = true\nbogus = 1", ["hi"], "config"),
        ("[profile.p]\njson = true", ["--profile=p", "--bogus"], "usage"),
        ("[alias.a]\nflags = ['--json']", ["a", "--bogus"], "usage"),
        ("not TOML", ["hi", "--json"], "config"),
    ],
)
def test_an_early_failure_is_json_however_json_was_asked_for(roba, config, arguments, kind):
    roba.write("roba.toml", config)
    assert roba(*arguments).error["kind"] == kind


@pytest.mark.parametrize("flag", ["--no-json", "--stream"])
def test_a_flag_turns_configured_json_off_for_errors_too(roba, flag):
    roba.write("roba.toml", "json = true")
    assert roba(flag, "--bogus").fails(64).err.startswith("error: ")


def test_json_beats_a_configured_stream(roba):
    roba.write("roba.toml", "stream = true")
    assert roba("--json", "hi").ok.result["result"] == "scripted answer"


def test_the_trace_is_written_as_the_run_goes_even_under_json(roba, model):
    gate, trace = threading.Event(), roba.project / "new/trace.jsonl"
    model.script(call("Glob", pattern="*"), held_until(gate, say("done")))
    process = roba.start("--json", "--trace", trace, "hi")
    wait_until(lambda: trace.exists() and "user" in [event["type"] for event in events_in(trace)])
    gate.set()
    assert finish(process).ok.result["result"] == "done"
    assert events_in(trace)[-1]["result"] == "done"


def test_streamed_text_comes_before_the_run_ends_and_only_once(roba, model):
    gate, words = threading.Event(), {"type": "text", "text": "Let me look."}
    look = Reply([words, tool_use("Glob", {"pattern": "*"})], stop_reason="tool_use")
    model.script(look, held_until(gate, say("Nothing here.")))
    process = roba.start("--stream", "hi", bufsize=0)
    assert process.stdout.readline() == b"Let me look.\n"
    gate.set()
    outcome = finish(process).ok
    assert outcome.out == "Nothing here.\n"
    assert outcome.err == f"[roba] session: {roba.logs()[0].stem}\n"


def test_thinking_and_the_echo_go_to_stderr(roba, model):
    thought = {"type": "thinking", "thinking": "Let me see."}
    model.script(Reply([thought, {"type": "text", "text": "Seen."}]))
    outcome = roba("--echo", "--show-thinking", "why?", stdin="a log").ok
    assert (outcome.out, outcome.err) == ("Seen.\n", "a log\n\nwhy?\n\n---\n\nLet me see.\n")


def test_quiet_silences_the_echo_and_the_session_line(roba):
    outcome = roba("-q", "--echo", "--stream", "hi").ok
    assert (outcome.out, outcome.err) == ("scripted answer\n", "")


def test_code_goes_to_stdout_and_to_the_file(roba, model):
    model.script(say(MIXED))
    assert roba("hi", "--code", "python", "-o", "new/a.py").ok.out == "print(1)\n"
    assert (roba.project / "new/a.py").read_text() == "print(1)\n"


@pytest.mark.parametrize(
    ("reply", "flags", "code"),
    [
        (say("Nothing to change."), ["--code"], 6),
        (say("```json\n{"), ["--code", "json"], 6),
        (say("I can't help with that. But:\n```json\n{}\n```"), ["--code", "json"], 6),
        (say("```json\n{}\n```"), ["--code", "json", "--check", "false"], 3),
        (Failure(500), ["--code", "json", "--no-retry"], 75),
        (say("{}"), ["--code", "json", "--json-schema", "schema.json"], 64),
        (say("words"), ["--attach", "package.json"], 64),
    ],
)
def test_a_file_is_replaced_by_nothing_but_what_was_asked_for(roba, model, reply, flags, code):
    model.script(reply)
    file = roba.write("package.json", "mine")
    roba.write("schema.json", {"type": "object"})
    roba("hi", *flags, "-o", file).fails(code)
    assert file.read_text() == "mine"


def test_an_answer_without_code_goes_to_stderr(roba):
    assert roba("hi", "--code").fails(6, "no code block", "scripted answer").out == ""


def test_code_can_rewrite_an_attached_json_file(roba, model):
    model.script(say("Here:\n```json\n{}\n```"))
    file = roba.write("package.json", "old")
    roba.user_config("json = true")
    assert roba("hi", "--attach", file, "--code", "json", "-o", file).ok.out == "{}\n"
    assert file.read_text() == "{}\n"


def test_a_refusal_replaces_no_text(roba, model):
    model.script(say("I can't help with that."))
    file = roba.write("README.md", "mine")
    assert roba("hi", "-o", file).fails(6, "refusal").out == "I can't help with that.\n"
    assert file.read_text() == "mine"


@pytest.mark.parametrize("output", ["-o", "--trace"])
def test_an_output_cannot_replace_the_prompts_file(roba, output):
    file = roba.write("task.md", "the task")
    (roba.project / "link").symlink_to(file)
    roba("-f", file, output, "link").fails(64, "would replace")
    assert file.read_text() == "the task"


@pytest.mark.parametrize("exists", [False, True])
def test_only_its_owner_can_read_a_trace(roba, exists):
    if exists:
        roba.write("trace", "old").chmod(0o666)
    assert roba("--trace", "trace", "hi").ok
    assert (roba.project / "trace").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "language", "code"),
    [
        (MIXED, "", "print(1)\n\n```\nls"),
        (MIXED, "SH", "```\nls"),
        (MIXED, "ruby", ""),
        ("1. Run:\r\n\r\n   ~~~\r\n   make\r\n   ~~~\r\n", "", "make"),
    ],
)
def test_code_blocks_are_read_as_markdown_reads_them(text, language, code):
    assert code_blocks(text, language) == code


def test_a_json_file_holds_the_envelope_of_a_success_or_of_a_failure(roba, model):
    file = roba.project / "run.JSON"
    assert roba("-o", file, "hi").ok.out == file.read_text()
    assert json.loads(file.read_text())["result"]["result"] == "scripted answer"
    model.script(Failure(500))
    roba("-o", file, "--no-retry", "hi").fails(75)
    assert json.loads(file.read_text())["error"]["kind"] == "unavailable"


def test_a_failure_leaves_a_text_file_as_it_was(roba, model):
    model.script(Failure(500))
    file = roba.write("answer.md", "the earlier answer")
    roba("-o", file, "--no-retry", "hi").fails(75)
    assert file.read_text() == "the earlier answer"


@pytest.mark.parametrize(
    "flags", [["-o", "."], ["-o", "file/x"], ["--trace", "."], ["-o", "x", "--trace", "./x"]]
)
def test_a_path_that_cannot_be_written_is_refused_before_the_run(roba, model, flags):
    roba.write("file")
    roba(*flags, "hi").fails(64)
    assert not model.requests


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_does_not_cost_the_answer(roba):
    outcome = roba("-o", "/dev/full", "hi").fails(1, "No space")
    assert outcome.out == "scripted answer\n"
    outcome = roba("--trace", "/dev/full", "hi").ok
    assert outcome.out == "scripted answer\n"
    assert outcome.err.count("the trace stops here") == 1


def test_a_bug_is_one_line_unless_its_traceback_is_asked_for(roba):
    roba.write("broken/jsonschema_rs.py", "1 / 0")
    arguments, broken = ["--json-schema", "any.json", "hi"], {"PYTHONPATH": "broken"}
    roba(*arguments, env=broken).fails(1, "a bug in roba", "ROBA_DEBUG=1")
    assert "Traceback" in roba(*arguments, env=broken | {"ROBA_DEBUG": "1"}).err
