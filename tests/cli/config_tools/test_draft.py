import tomllib

import pytest

from tests.support.model import say

ALIAS = '[alias.log]\ntemplate = "Sum up: $(touch ran)"'


def drafts(model, toml):
    model.script(say(f"Here it is.\n\n```toml\n{toml}\n```\n"))


def test_a_draft_is_one_read_only_run_that_prints_toml_and_writes_nothing(roba, model):
    before = "full_auto = true\njson = true\ncheck = ['touch ran']\nprepend = ['gone']"
    own = roba.user_config(before)
    drafts(model, ALIAS)
    outcome = roba("alias", "draft", "sum up the log", "--model", "claude-haiku-4-5").ok
    assert tomllib.loads(outcome.out) == tomllib.loads(ALIAS)
    assert "unsafe: in [alias.log], `template` runs commands" in outcome.err
    [request] = model.requests
    assert (request.tools, request.model) == ({"Read", "Glob", "Grep"}, "claude-haiku-4-5")
    assert "sum up the log" in request.text
    assert (own.read_text(), roba.has("ran")) == (before, False)


def test_write_appends_to_the_user_file_through_a_link_and_keeps_its_comments(roba, model):
    kept = roba.write("~/dotfiles/roba.toml", "# mine\nmodel = 'opus'")
    (roba.home / ".config").mkdir()
    (roba.home / ".config/roba.toml").symlink_to(kept)
    drafts(model, "[profile.slow]\neffort = 'max'")
    assert roba("profile", "draft", "think hard", "--write").ok
    assert kept.read_text() == "# mine\nmodel = 'opus'\n\n[profile.slow]\neffort = \"max\"\n"


def test_a_name_that_the_file_has_is_not_replaced_and_the_draft_is_still_shown(roba, model):
    file = roba.write("roba.toml", "[alias.log]\n")
    drafts(model, ALIAS)
    outcome = roba("alias", "draft", "x", "--write", "roba.toml").fails(78, "already has")
    assert "Sum up" in outcome.out
    assert file.read_text() == "[alias.log]\n"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[alias.a]\nprompt_text = 'x'", "unknown key `prompt_text`"),
        ("[alias.a]\ntemplate = '${pr}'", "not in `args`"),
        (f"full_auto = true\n{ALIAS}", "not exactly one [alias.NAME]"),
    ],
)
def test_a_draft_that_fails_the_parser_or_the_lint_is_not_offered(roba, model, toml, message):
    drafts(model, toml)
    assert roba("alias", "draft", "x", "--write", "new.toml").fails(6, message).out == ""
    assert not roba.has("new.toml")


def test_config_init_writes_a_project_file_once(roba, model):
    text = "# For the tests.\n[profile.test]\nmax_turns = 5"
    drafts(model, text)
    assert roba("config", "init", "--write").ok
    roba("config", "init", "--write").fails(78, "exists")
    assert (roba.project / "roba.toml").read_text() == f"{text}\n"
    assert len(model.requests) == 1


def test_a_file_that_appears_during_the_run_is_not_overwritten(roba, model):
    model.script(lambda _: roba.write("roba.toml", "# mine") and say("echo = true"))
    roba("config", "init", "--write").fails(78, "exists")
    assert (roba.project / "roba.toml").read_text() == "# mine"


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["config", "init", "--write", "a web shop"], "put TEXT before it"),
        (["alias", "draft", " "], "say what the alias should do"),
        (["profile", "draft", "x", "--write", "/dev/null/a.toml"], "cannot write"),
    ],
)
def test_a_draft_that_could_not_be_used_costs_nothing(roba, model, argv, message):
    roba(*argv).fails(64, message)
    assert not model.requests
