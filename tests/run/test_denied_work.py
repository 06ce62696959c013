"""A run that may write, was denied, and changed nothing is no success."""

import json

import pytest

import roba as api
from tests.support.model import call, say
from tests.support.sandbox import hook

DOCS = ["--allow-tool", "Edit(docs/**)"]
WRITE = call("Write", file_path="app.py", content="x")


def bash(command):
    return call("Bash", command=command)


@pytest.mark.parametrize("is_repository", [True, False])
def test_a_run_whose_one_write_is_denied_fails_and_keeps_its_answer(roba, model, is_repository):
    if is_repository:
        roba.commit()
    model.script(WRITE, say("I could not."))
    outcome = roba(*DOCS, "-o", "answer.md", "fix it").fails(77, "changed nothing", "app.py")
    assert outcome.out == (roba.project / "answer.md").read_text() == "I could not.\n"


def test_a_denial_by_claude_counts(roba, model):
    roba.write("~/.claude/settings.json", hook("PreToolUse", "exit 2"))
    model.script(WRITE, say("I could not."))
    error = roba("--writable", "--json", "fix it").fails(77).error
    assert (error["partial"], error["denials"][0]["by"]) == ("I could not.", "claude")


def test_the_api_and_a_batch_fail_alike(roba, model):
    model.script(lambda request: say("I could not.") if request.tool_results else WRITE)
    with pytest.raises(api.PolicyError) as raised:
        api.ask("fix it", cwd=roba.project, environ=roba.env, allow_tool=["Edit(docs/**)"])
    assert raised.value.partial == "I could not."
    lines = roba("batch", *DOCS, "-j1", "fix {{item}}", stdin="a\nb\n").fails(77).out.splitlines()
    assert [json.loads(line)["error"]["kind"] for line in lines] == ["policy", "policy"]


@pytest.mark.parametrize(
    ("allowed", "calls", "code"),
    [
        ("Bash(make:*)", [bash("touch x")], 77),
        ("Edit(docs/**)", [call("Write", file_path="docs/a.md", content="same"), WRITE], 77),
        ("Read", [WRITE, bash("touch x")], 0),
        ("Bash(git log:*)", [WRITE, bash("touch x")], 0),
        ("Edit,Bash(make:*)", [call("Read", file_path=".env"), bash("cat .env /etc/hosts")], 0),
        ("Edit(docs/**)", [call("Write", file_path="docs/ignored", content="x"), WRITE], 0),
        ("Bash(git commit:*)", [bash("git commit -am work"), bash("touch x")], 0),
        ("Bash(touch:*)", [bash("touch ../other/new"), bash("make")], 0),
        ("Bash(git tag:*)", [bash("git tag v1"), bash("make")], 0),
    ],
)
def test_what_counts_as_denied_work_and_as_a_change(roba, model, allowed, calls, code):
    roba.write(".gitignore", "ignored")
    roba.write("docs/a.md", "old")
    roba.commit()
    roba.write("docs/a.md", "same")
    roba.write(".env", "KEY=value")
    (other := roba.folder / "other").mkdir()
    model.script(call("Read", file_path="docs/a.md"), *calls, say("done"))
    outcome = roba("--allow-tool", allowed, "--add-dir", other, "go on")
    assert outcome.fails(code, "denied: ").out == "done\n"
