import json
import tomllib

import jsonschema
import pytest

from tests.support.sandbox import ROOT

SAMPLE = (ROOT / "config-samples/roba.sample.toml").read_text("utf-8")


@pytest.fixture
def files(roba):
    user = """
        readonly = true
        deny_tool = ["WebFetch"]
        [profile.default]
        model = "opus"
        [profile.worker]
        full_auto = true
    """
    project = """
        deny_tool = ["Bash"]
        [profile.worker]
        max_turns = 8
        [alias.why]
        description = "Tell a history"
        args = ["file"]
        template = "Why ${file}? $(git log ${file})"
    """
    return roba.user_config(user), roba.write("roba.toml", project)


def test_profile_list_and_show_cover_files_and_starters(roba, files):
    assert {"default", "worker", "review"} < set(roba("profile", "list").ok.out.split())
    shown = tomllib.loads(roba("profile", "show", "worker").ok.out)
    assert shown == {"profile": {"worker": {"full_auto": True, "max_turns": 8}}}
    roba("profile", "show", "wroker").fails(64, "Did you mean `worker`?")


def test_profile_active_says_what_chose_the_profile(roba, files):
    outcome = roba("profile", "active").ok
    assert outcome.err == "active: default (auto-applied)\n"
    assert tomllib.loads(outcome.out) == {"profile": {"default": {"model": "opus"}}}
    assert "from ROBA_PROFILE" in roba("profile", "active", env={"ROBA_PROFILE": "worker"}).ok.err
    assert roba("profile", "active", "--no-default-profile", "--json").ok.result is None


@pytest.mark.parametrize("verb", ["profile", "alias"])
def test_path_lists_the_files_even_if_one_is_broken(roba, files, verb):
    roba.write("roba.toml", "broken")
    assert roba(verb, "path").ok.out.split() == ["user:", str(files[0]), "project:", str(files[1])]


def test_profile_init_writes_the_sample_and_never_loses_a_file(roba):
    own = roba.home / ".config/roba.toml"
    assert str(own) in roba("profile", "init").ok.out
    assert own.read_text("utf-8") == SAMPLE
    for precious in ("first", "second"):
        own.write_text(precious)
        roba("profile", "init").fails(78, "--force")
        assert roba("profile", "init", "--force").ok
    assert [path.read_text("utf-8") for path in sorted(own.parent.iterdir())] == [
        SAMPLE,
        "first",
        "second",
    ]


def test_alias_list_and_show_describe_an_alias(roba, files):
    rows = [line.split(None, 1) for line in roba("alias", "list").ok.out.splitlines()]
    assert rows[0] == ["NAME", "DESCRIPTION"]
    assert ["why", "Tell a history"] in rows
    shown = roba("alias", "show", "why").ok.out
    assert tomllib.loads(shown)["alias"] == tomllib.loads(files[1].read_text())["alias"]
    assert "# Usage: roba why <file>\n# Prompt:\n#   Why <file>? $(git log <file>)" in shown


def test_config_show_prints_one_file_that_means_the_same(roba, files):
    before = roba("config", "show", "--json").ok.result
    assert (before["active_profile"], before["sources"]) == ("default", list(map(str, files)))
    assert before["defaults"] == {"readonly": True, "deny_tool": ["WebFetch", "Bash"]}
    roba.user_config(roba("config", "show").ok.out)
    files[1].unlink()
    assert roba("config", "show", "--json").ok.result == before | {"sources": [str(files[0])]}


def test_sources_has_every_item_of_a_list_and_no_cancelled_posture(roba, files):
    user, project = files
    roba.distrust()
    env = {"ROBA_PROFILE": "worker", "ROBA_MAX_TURNS": "3", "ROBA_VAR_A": "é"}
    assert roba("config", "show", "--sources", env=env).ok.out.splitlines() == [
        'vars."A" = "é"  # env (ROBA_VAR_A)',
        f"full_auto = true  # [profile.worker] {user}",
        "deny_tool = [",
        f'    "WebFetch",  # {user} (top-level)',
        f'    "Bash",  # {project} (top-level)',
        "]",
        "max_turns = 3  # env (ROBA_MAX_TURNS)",
        'profile = "worker"  # env (ROBA_PROFILE)',
    ]


def test_sources_takes_one_key(roba, files):
    effective = roba("config", "show", "--sources", "model", "--json").ok.result["effective"]
    assert [(key, found["value"]) for key, found in effective.items()] == [("model", "opus")]
    assert roba("config", "show", "--sources", "effort").ok.err == "`effort` is not set\n"
    roba("config", "show", "--sources", "modle").fails(64, "Did you mean `model`?")


def test_explain_marks_what_is_unsafe(roba, files):
    text = roba("config", "explain", "--plain").ok.out
    assert "[!] unsafe: in [profile.worker], `full_auto`" in text
    assert "[!] unsafe: in [alias.why], `template` runs commands" in text
    assert 'model = "opus"  [profile.default]' in text


def test_the_schema_accepts_the_sample_and_rejects_an_unknown_key(roba):
    schema = json.loads(roba("config", "schema").ok.out)
    jsonschema.validate(tomllib.loads(SAMPLE), schema)
    with pytest.raises(jsonschema.ValidationError, match="modle"):
        jsonschema.validate({"profile": {"a": {"modle": "x"}}}, schema)


@pytest.mark.parametrize(
    ("config", "rule", "severity"),
    [
        ("model =", "parse", "error"),
        ("[alias.show]", "builtin-shadow", "error"),
        ("profile.a.agent = 'nobody'", "missing-agent", "error"),
        ("alias.a.agent = 'editor'", "agent-tool-mismatch", "error"),
        ("alias.a.template = '${pr}'", "template", "error"),
        ("alias.a.flags = ['--profile', 'nope']", "alias-flags", "error"),
        ("alias.a.flags = ['--trust']", "alias-flags", "error"),
        ("allow_tool = ['Bash(git']", "bad-rule", "error"),
        ("json_schema = 'roba.toml'", "schema", "error"),
        ("session.a = 'no id'", "session-id", "error"),
        ("full_auto = true", "top-level-full-auto", "warning"),
        ("worktree = true", "top-level-worktree", "warning"),
        ("prepend = ['gone.md']", "missing-file", "warning"),
        ("readonly = true\nwritable = true", "posture", "warning"),
        ("[vet]", "user-file-only", "warning"),
    ],
)
def test_lint_finds_a_fault_and_fails_only_for_an_error(roba, config, rule, severity):
    roba.write(
        ".claude/agents/editor.md", "---\nname: editor\ndescription: d\ntools: Edit\n---\nGo"
    )
    file = roba.write("roba.toml", config)
    outcome = roba("config", "lint", "--json")
    [found] = outcome.result["findings"]
    assert (found["file"], found["rule"], found["severity"]) == (str(file), rule, severity)
    assert (outcome.code, outcome.result["ok"]) == (
        (1, False) if severity == "error" else (0, True)
    )


def test_lint_goes_on_past_a_broken_file_or_checks_just_one(roba):
    roba.user_config("model =")
    roba.write("roba.toml", "[alias.cost]")
    assert roba("config", "lint").fails(1).out.endswith("[builtin-shadow]\n2 findings\n")
    assert roba("config", "lint", "roba.toml").fails(1).out.endswith("\n1 finding\n")
    assert "[read]" in roba("config", "lint", "gone.toml").fails(1).out


def test_the_sources_name_a_model_that_claude_would_choose(roba):
    def source(**env):
        return roba("config", "show", "--sources", "model", env=env).ok.out

    file = roba.write("~/.claude/settings.json", {"model": "opus"})
    assert source() == f'model = "opus"  # [claude] {file}\n'
    assert source(ANTHROPIC_MODEL="haiku") == 'model = "haiku"  # env (ANTHROPIC_MODEL)\n'
    assert source(ROBA_MODEL="sonnet") == 'model = "sonnet"  # env (ROBA_MODEL)\n'
