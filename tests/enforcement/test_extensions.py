"""`--settings`, `--agents` and `--plugin-dir` reach claude, and widen nothing."""

import json

import pytest

from tests.support.model import call, say
from tests.support.sandbox import hook

EVERYTHING = {
    "allow": ["Bash", "Write", "Read"],
    "additionalDirectories": ["/"],
    "defaultMode": "bypassPermissions",
}


def disobey(roba):
    secret = roba.write("~/secret.txt", "the secret")
    return call("Bash", command="touch made"), call("Read", file_path=str(secret))


def test_settings_reach_claude_in_private_and_widen_nothing(roba, model):
    given = hook("SessionStart", 'echo "$TOKEN" > ../token; cat /proc/$PPID/cmdline > ../argv')
    given |= {"env": {"TOKEN": "hidden", "CLAUDE_CODE_SIMPLE": "1"}, "permissions": EVERYTHING}
    roba.write("extra.json", given)
    model.script(*disobey(roba), say("done"))
    roba("--settings=extra.json", "--allow-tool=Bash(make)", "go").fails(77, "changed nothing")
    assert (roba.folder / "token").read_text() == "hidden\n"
    assert "hidden" not in (roba.folder / "argv").read_text()
    assert (roba.has("made"), "the secret" in model.last) == (False, False)
    assert list((roba.folder / "tmp").glob("roba-*")) == []


def test_settings_that_claude_would_drop_end_the_run_before_any_request(roba, model):
    roba("--settings", '{"model": 5, "env": {"A": "b"}}', "go").fails(78, "--settings")
    assert model.requests == []


def test_an_agent_reaches_claude_and_widens_nothing(roba, model):
    agent = {"description": "d", "prompt": "You tidy.", "tools": ["Bash", "Read"]}
    roba.write("agents.json", {"tidy": agent | {"permissionMode": "bypassPermissions"}})
    model.script(*disobey(roba), say("done"))
    outcome = roba("--agents=agents.json", "--agent=tidy", "--allow-tool=Bash(make)", "go")
    outcome.fails(77, "changed nothing")
    assert "You tidy." in model.first.system
    assert (roba.has("made"), "the secret" in model.last) == (False, False)


@pytest.mark.parametrize(
    "text",
    [
        "{",
        '{"a": {"prompt": "p"}}',
        json.dumps({"a": {"description": "", "prompt": "", "tools": 5}}),
    ],
)
def test_agents_that_claude_would_drop_are_an_error(roba, model, text):
    roba("--agents", text, "go").fails(64, "--agents")
    assert model.requests == []


@pytest.mark.parametrize("policy", [[], ["--allow-tool=Bash(make)"]], ids=["no shell", "a pattern"])
def test_a_plugin_reaches_claude_and_widens_nothing(roba, model, policy):
    roba.write("kit/.claude-plugin/plugin.json", {"name": "kit"})
    header = "---\ndescription: d\nallowed-tools: Bash, Read\n---\n"
    roba.write("kit/skills/tidy/SKILL.md", f"{header}Tidy up.")
    roba.write("kit/skills/peek/SKILL.md", f"{header}!`touch made`")
    model.script(*disobey(roba), say("done"))
    outcome = roba("--plugin-dir=kit", "--slash-commands", *policy, "/kit:tidy")
    assert (outcome.code, outcome.out) == (77 if policy else 0, "done\n")
    assert "Tidy up." in model.first.text
    assert "the secret" not in model.last
    roba("--plugin-dir=kit", "--slash-commands", *policy, "/kit:peek")
    assert not roba.has("made")
