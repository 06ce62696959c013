import json
import tomllib

from tests.enforcement.disobedience import bash, permissions, read, tries, write
from tests.support.logs import SessionLog
from tests.support.model import tool_use

SUGGEST = ("policy", "suggest")


def trace(roba, *calls, cwd=None):
    events = [{"type": "system", "subtype": "init", "cwd": str(cwd or roba.project)}]
    events += [{"type": "assistant", "message": {"content": [call]}} for call in calls]
    return roba.write("../trace.jsonl", "\ufeff" + "\r\n".join(map(json.dumps, events)) + '\n{"to')


def counts(outcome):
    return {each["rule"]: each["count"] for each in outcome.ok.result["allow"]}


def test_a_real_runs_log_and_trace_give_a_set_under_which_it_succeeds(roba, model):
    roba.program("pytest", "touch tested")
    work = [bash("pytest -x | tail -3"), bash("pytest"), write(roba.project / "src/a.py")]
    forbidden = [bash("git push"), write(roba.project / "legal/terms")]
    flags = ("--trace", "../t.jsonl", "--deny-tool", "Bash(git push:*),Edit(legal/**)")
    assert (
        len(tries(roba, work + forbidden, *flags, "--allow-tool", "Bash(true),Edit(x)").denials)
        == 5
    )
    asked = len(model.requests)
    expected = {"Bash(pytest:*)": 2, "Edit(./src/**)": 1}
    from_log = roba(*SUGGEST, "--json")
    assert (counts(from_log), len(from_log.result["left_out"])) == (expected, len(forbidden))
    printed = roba(*SUGGEST, "../t.jsonl").ok.out
    assert '"Bash(pytest:*)",  # 2 calls; can run any code\n' in printed
    assert '"Edit(./src/**)",  # 1 call\n' in printed
    assert "push" not in printed
    assert (roba.has("roba.toml"), len(model.requests)) == (False, asked)
    assert roba(*SUGGEST, "--write", "../t.jsonl").ok
    assert not tries(roba, work, "--permissions", "suggested").denials
    assert all(map(roba.has, ("tested", "src/a.py")))


def test_it_leaves_out_what_is_allowed_denied_outside_or_needs_an_open_shell(roba):
    roba.user_config(
        'full_auto = true\nallow_tool = ["Bash", "WebSearch"]\ndeny_tool = ["Bash(rm:*)"]'
    )
    hopeless = [bash("rm -rf build"), read("/etc/hosts"), bash("$(which make) x"), write(".git/x")]
    edits = [write("/ci/job/src/a/b.py"), write("/ci/job/.claude/worktrees/w/src/c.py")]
    file = trace(roba, *hopeless, *edits, tool_use("WebSearch", {}), bash("ls"), cwd="/ci/job")
    outcome = roba(*SUGGEST, file, "--json")
    assert counts(outcome) == {"Edit(./src/**)": 2, "Bash(true)": 1}
    assert len(outcome.result["left_out"]) == len(hopeless)


def test_edits_in_several_subfolders_share_their_parents_rule(roba):
    paths = ["src/a/x", "src/b/x", "src/c/d/x", "docs/a/x", "docs/b/x", "top"]
    rules = counts(roba(*SUGGEST, trace(roba, *map(write, paths)), "--json"))
    folders = {"Edit(./src/**)": 3, "Edit(./docs/a/**)": 1, "Edit(./docs/b/**)": 1}
    assert rules == {**folders, "Edit(./top)": 1}


def test_a_fork_counts_once_and_what_a_person_refused_not_at_all(roba):
    log, refused = SessionLog(roba.project), bash("make deploy")
    log.prompt("go")
    log.response([bash("make test"), refused])
    said = "The user doesn't want to proceed with this tool use."
    result = {
        "type": "tool_result",
        "tool_use_id": refused["id"],
        "is_error": True,
        "content": said,
    }
    log.entry("user", message={"role": "user", "content": [result]})
    log.save(roba.home / ".claude")
    log.save(roba.home / ".claude", "11111111-1111-1111-1111-111111111111")
    assert counts(roba(*SUGGEST, "--json")) == {"Bash(make test:*)": 1}


def test_writing_keeps_the_file_and_what_the_set_had(roba):
    old = '# mine\r\n[permission_set.ci]\r\nallow = ["WebSearch"]  # why\r\n'
    file = roba.write("roba.toml", old.encode())
    odd = 'Bash(x")\n[alias.evil]'
    for _ in range(2):
        assert roba(
            *SUGGEST, trace(roba, bash("make test"), tool_use(odd, {})), "--name=ci", "--write"
        ).ok
    assert file.read_bytes().decode() == old.replace('"]', '", "Bash(make test:*)"]')


def test_a_file_that_is_no_trace_is_refused(roba):
    roba(*SUGGEST, roba.write("notes.txt", "hello")).fails(64, "is no trace")
    roba(*SUGGEST, "absent.jsonl").fails(64, "cannot read")


def test_claudes_permissions_are_converted_and_the_rest_is_listed(roba):
    block = permissions(
        allow=["Bash(npm run:*)", "Edit(/src/**)", "Read(~/.zshrc)", "Nope", "mcp__*"],
        ask=["Bash(npm run deploy:*)"],
        deny=["Read(./.env)"],
        defaultMode="acceptEdits",
        additionalDirectories=["../lib"],
    )
    roba.write(".claude/settings.json", block)
    roba.write("~/.claude/settings.json", permissions(deny=["Read(/notes/**)"]))
    outcome = roba(*SUGGEST, "--from-settings").ok
    assert tomllib.loads(outcome.out)["permission_set"]["suggested"] == {
        "allow": ["Bash(npm run:*)", "Edit(/src/**)"],
        "deny": [f"Read(/{roba.home}/.claude/notes/**)", "Read(./.env)", "Bash(npm run deploy:*)"],
    }
    lost = ("~/.zshrc", "Nope", "mcp__*", "ask Bash(npm run deploy", "defaultMode", "../lib")
    assert [text for text in lost if text not in outcome.err] == []
    roba(*SUGGEST, "--from-settings", "--write", "../roba.toml").fails(64, "other places")
    assert (roba.has("roba.toml"), roba.has("../roba.toml")) == (False, False)
    named = roba.write("other.json", permissions(allow=["WebSearch"]))
    assert roba(*SUGGEST, "--from-settings", named, "--write").ok
    assert roba("policy", "check", "WebSearch", "x", "--permissions", "suggested").ok
