import pytest
import tomli_w

from roba.config.kinds import COUNT, DOLLARS, DURATION, FLAG, TABLE
from roba.config.options import FILE_OPTIONS, OPTIONS
from roba.config.settings import Settings
from roba.errors import ConfigError
from tests.support.config import settings_of

ESTABLISHED_KEYS = """
    git_diff git_status readonly writable full_auto stream show_thinking echo plain quiet json
    no_retry bare safe_mode no_dollars no_agent_check strict_mcp_config no_session_persistence
    no_agent_notice model fallback_model agent system_prompt append_system_prompt agent_notice
    json_schema trace rates_file description effort permission_mode git_log editor_history
    max_turns timeout max_budget_usd continue worktree prepend append attach allow_tool deny_tool
    add_dir mcp_config vars
"""
SWITCHES = [option for option in FILE_OPTIONS.values() if option.kind is FLAG]


def example_of(option):
    """A value, and its spelling as text."""
    if option.kind.choices:
        return option.kind.choices[2], option.kind.choices[2]
    if option is Settings.permissions:
        return ["go"], "go"
    if option.kind.is_list:
        return ["x"], "x"
    examples = [(FLAG, True, "1"), (COUNT, 7, "7"), (DOLLARS, 1.5, "1.5"), (DURATION, 7, "7")]
    return next((rest for kind, *rest in examples if kind is option.kind), ("x", "x"))


def test_the_table_has_the_46_keys_that_existing_files_use():
    assert len(set(ESTABLISHED_KEYS.split()) & FILE_OPTIONS.keys()) == 46


@pytest.mark.parametrize("key", [k for k, o in FILE_OPTIONS.items() if o.kind is not TABLE])
def test_a_setting_is_a_flag_a_variable_and_a_key(roba, key):
    option = FILE_OPTIONS[key]
    value, text = example_of(option)
    flag = ["--" + key.replace("_", "-"), *([] if option.kind is FLAG else [text])]
    expected = {option.adds_to or key: value}
    assert settings_of(roba, *flag).as_dict().items() >= expected.items()
    assert (
        settings_of(roba, env={f"ROBA_{key.upper()}": text}).as_dict().items() >= expected.items()
    )
    roba.user_config(tomli_w.dumps({key: value}))
    assert settings_of(roba).as_dict().items() >= expected.items()


@pytest.mark.parametrize("option", SWITCHES, ids=lambda option: option.key)
def test_every_higher_layer_can_turn_a_switch_off(roba, option):
    roba.user_config(f"{option.key} = true\n[profile.off]\n{option.key} = false")
    assert settings_of(roba).value(option)
    assert not settings_of(roba, "--profile", "off").value(option)
    assert not settings_of(roba, env={option.variable: "0"}).value(option)
    assert not settings_of(roba, option.off_flag).value(option)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("json", " Yes\r", True),
        ("effort", "HIGH ", "high"),
        ("permission_mode", "accept_edits", "acceptEdits"),
        ("permission_mode", "dont-ask", "dontAsk"),
        ("max_turns", " 12 ", 12),
        ("model", " haiku\r", "haiku"),
        ("model", "", None),
        ("continue", "true", True),
        ("continue", "3f2b", "3f2b"),
        ("allow_tool", "Edit, Bash(cut -d,:*),,", ["Edit", "Bash(cut -d,:*)"]),
        ("check", "echo a,b", ["echo a,b"]),
    ],
)
def test_a_variable_is_read_as_people_type_it(roba, key, text, value):
    assert settings_of(roba, env={f"ROBA_{key.upper()}": text}).value(FILE_OPTIONS[key]) == value


@pytest.mark.parametrize(
    "pair", ["JSON=maybe", "MAX_TURNS=-1", "MAX_BUDGET_USD=nan", "EFFORT=hi", "SESSION_ID=1"]
)
def test_a_variable_that_does_not_parse_is_an_error(roba, pair):
    name, text = f"ROBA_{pair}".split("=")
    with pytest.raises(ConfigError, match=f"{name} is '{text}', but must be"):
        settings_of(roba, env={name: text})


def test_the_worktree_has_an_off_flag_and_an_off_variable(roba):
    roba.user_config("worktree = true")
    assert not settings_of(roba, "--no-worktree").worktree
    assert not settings_of(roba, env={"ROBA_NO_WORKTREE": "1"}).worktree


def test_a_conflict_names_another_option():
    assert {key for option in OPTIONS.values() for key in option.conflicts} <= OPTIONS.keys()


def test_an_unset_option_has_an_empty_value_of_its_type(roba):
    settings = settings_of(roba)
    assert (settings.model, settings.max_turns, settings.writable) == ("", 0, False)
    assert (settings.value(Settings.trust), settings.stdin_timeout) == (None, 300)


@pytest.mark.parametrize(
    ("given", "seconds"),
    [(90, 90), ("90", 90), (" 10M", 600), ("1h 30m", 5400), ("1.5s", 1.5), (0.5, 0.5), ("0m", 0)],
)
def test_a_duration_is_seconds_or_has_units(given, seconds):
    assert repr(DURATION.accept(given)) == repr(DURATION.parse(str(given))) == repr(seconds)


@pytest.mark.parametrize("given", [-1, True, "", "m", "10 minutes", "inf", "9" * 400, "1e3", [1]])
def test_what_is_no_duration_is_refused(given):
    with pytest.raises(ValueError):  # noqa: PT011 - the caller words it
        DURATION.accept(given)
