import jsonschema
import pytest

from roba.config import document
from roba.config.inheritance import DEPTH_LIMIT
from roba.config.settings import Settings
from roba.errors import ConfigError, UsageError
from roba.run.policy import dropped_items
from tests.support.config import settings_of

SETS = """
    [permission_set.base]
    allow = ["Bash(make:*)"]
    deny = ["Read(.env)"]

    [permission_set.left]
    extends = ["base"]
    allow = ["WebSearch"]

    [permission_set.both]
    extends = ["left", "base"]
    allow = ["Edit(docs/**)"]
"""


def test_a_set_brings_what_it_extends_once_and_each_rule_keeps_its_chain(roba):
    file = roba.user_config(SETS)
    settings = settings_of(roba, "--permissions", "both", "--permissions", "base")
    assert settings.allow_tool == ["Bash(make:*)", "WebSearch", "Edit(docs/**)"]
    [(_, source)] = settings.entries(Settings.deny_tool)
    chain = "[permission_set.base] via [permission_set.left] via [permission_set.both]"
    assert str(source) == f"{chain} {file} via [CLI]"
    assert source.as_json()["via"]["layer"] == "permission_set.left"


def test_files_add_to_a_set_and_each_rule_starts_at_its_own_file(roba):
    roba.user_config(SETS)
    roba.write("sub/roba.toml", '[permission_set.base]\nallow = ["Edit(src/**)"]')
    entries = settings_of(roba, "--permissions", "base", cwd="sub").entries(Settings.allow_tool)
    bases = [(rule, source.base) for rule, source in entries]
    assert bases == [("Bash(make:*)", None), ("Edit(src/**)", roba.project / "sub")]


def test_a_set_replaces_the_shipped_one_of_its_name_unless_it_extends_it(roba):
    roba.user_config('[permission_set.git-commit]\nallow = ["Edit"]')
    assert settings_of(roba, "--permissions", "git-commit").allow_tool == ["Edit"]
    roba.user_config('[permission_set.git-commit]\nextends = "git-commit"\nallow = ["Edit"]')
    entries = settings_of(roba, "--permissions", "git-commit").entries(Settings.allow_tool)
    guarded = {rule: source.safe_flags_only for rule, source in entries}
    assert (guarded["Bash(git log:*)"], guarded["Bash(git add:*)"]) == (True, True)
    assert not guarded["Edit"]


def test_sets_add_up_across_layers(roba):
    roba.user_config('permissions = ["secrets", "go"]')
    settings = settings_of(roba, "--permissions", "rust", env={"ROBA_PERMISSIONS": "node"})
    assert {"Bash(go test:*)", "Bash(npm test:*)", "Bash(cargo test:*)"} < set(settings.allow_tool)
    assert "Read(<secrets>)" in settings.deny_tool
    assert not list(dropped_items(settings))


def test_allow_tool_drops_what_a_set_allows_but_no_denial_and_says_so(roba):
    roba.user_config('permissions = ["base"]\nallow_tool = ["Edit", "Write"]\n' + SETS)
    settings = settings_of(roba, "--allow-tool", "Write")
    assert (settings.allow_tool, settings.deny_tool) == (["Write"], ["Read(.env)"])
    assert list(dropped_items(settings)) == [
        "--allow-tool starts the list afresh, and drops `Edit` [config], what the set `base` "
        "allows; to keep them, use --also-allow"
    ]
    again = settings_of(roba, "--allow-tool", "Write", "--permissions", "base")
    assert again.allow_tool == ["Write", "Bash(make:*)"]


def test_an_aliass_sets_and_the_typed_rules_make_one_command_line(roba):
    roba.user_config(SETS + '[alias.go]\nflags = ["--permissions", "base"]')
    assert settings_of(roba, "go", "--allow-tool", "Edit").allow_tool == ["Bash(make:*)", "Edit"]


def test_a_run_says_which_check_a_flag_dropped(roba):
    roba.user_config('check = ["make test", "true"]')
    err = roba("--check", "true", "--dry-run", "go").ok.err
    assert "--check starts the list afresh, and drops `make test` [config];" in err


def test_a_profile_lies_over_those_that_it_extends_in_order(roba):
    roba.user_config("""
        profile.base = {model = "haiku", effort = "low", writable = true, check = ["a"]}
        profile.left = {extends = "base", model = "sonnet", check = ["b"]}
        profile.right = {extends = ["base"], effort = "high", permissions = ["go"]}
        profile.top = {extends = ["left", "right"], readonly = true}
    """)
    settings = settings_of(roba, "--profile", "top")
    assert (settings.model, settings.effort, settings.check) == ("sonnet", "high", ["a", "b"])
    assert not settings.writable
    chain = [link.layer for link in settings.source(Settings.allow_tool).chain]
    assert chain == ["permission_set.go", "profile.right", "profile.top"]


def test_a_profile_extends_the_starter_of_its_own_name(roba):
    roba.user_config('[profile.review]\nextends = ["review"]\nmodel = "opus"')
    roba.write("roba.toml", '[profile.review]\nextends = ["review"]')
    settings = settings_of(roba, "--profile", "review")
    assert (settings.git_diff, settings.model) == (True, "opus")
    shown = roba("profile", "show", "review", "--json").ok.result
    assert (shown["git_diff"], shown["model"], shown["extends"]) == (True, "opus", ["review"])


@pytest.mark.parametrize(
    ("table", "flag"), [("profile", "--profile"), ("permission_set", "--permissions")]
)
def test_a_cycle_an_unknown_name_and_a_long_chain_are_errors(roba, table, flag):
    links = {"a": "b", "b": "c", "c": "b", "me": "me", "lost": "gone"}
    links |= {f"n{n}": f"n{n + 1}" for n in range(DEPTH_LIMIT + 5)}
    file = roba.user_config("".join(f'{table}.{a}.extends = ["{b}"]\n' for a, b in links.items()))
    problems = {
        "a": "cycle, b -> c -> b",
        "me": "me -> me",
        "lost": "unknown .*`gone`",
        "n0": "deep",
    }
    for name, problem in problems.items():
        with pytest.raises(ConfigError, match=f"{file}: `extends` in .*{problem}"):
            settings_of(roba, flag, name)
    with pytest.raises(UsageError, match="Did you mean `lost`"):
        settings_of(roba, flag, "lots")


def test_a_ladder_of_diamonds_is_walked_once(roba):
    rungs = [
        f'permission_set.{side}{n}.extends = ["a{n + 1}", "b{n + 1}"]'
        for n in range(30)
        for side in "ab"
    ]
    roba.user_config(
        "\n".join([*rungs, 'permission_set.a30.allow = ["Edit"]\npermission_set.b30 = {}'])
    )
    assert settings_of(roba, "--permissions", "a0").allow_tool == ["Edit"]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('must_deny = ["Bash"]', r"belongs in \[permission_set.NAME\] or \[profile.NAME\]"),
        ('[permission_set.a]\nallow_tool = ["Bash"]', "Did you mean `allow`"),
        ('[permission_set.a]\nallow = "Bash"', "must be a list"),
    ],
)
def test_a_misplaced_key_is_refused_by_the_parser_and_by_an_editor(text, advice):
    data = document.parse(text, "the file")
    with pytest.raises(ConfigError, match=advice):
        document.validate(data, "the file")
    assert not jsonschema.Draft7Validator(document.json_schema()).is_valid(data)
