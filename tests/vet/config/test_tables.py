"""The reviewer's limits, where they come from, and what a wrong one is told."""

import time

import pytest

from roba.errors import ConfigError, UsageError
from roba.vet import Options, review
from roba.vet.config.options import flag_of
from roba.vet.stages.build_review import budgets_of
from tests.support.reviews import found, make_change
from tests.support.seating import Resolved

LIMITS = {
    "request_timeout": 600,
    "deadline": None,
    "time_budget": 0,
    "max_attempts": 4,
    "max_total_tokens": 3_000_000,
    "max_verified": 25,
    "max_diff_bytes": 1_000_000,
    "max_file_ctx_bytes": 400_000,
    "max_prompt_bytes": 8_000_000,
    "interactive_min_diff_lines": 80,
    "interactive_min_files": 4,
    "jobs": 4,
}


@pytest.fixture
def budgets(roba):
    return lambda *given, **variables: budgets_of(Resolved(roba, *given, **variables).options)


@pytest.mark.parametrize(("key", "default"), LIMITS.items())
def test_a_limit_has_a_default_a_key_a_variable_and_a_flag(budgets, key, default):
    config, variable = f"[vet]\n{key} = 11", {f"ROBA_{key.upper()}": " 12 "}
    assert budgets()[key] == default
    assert budgets(config)[key] == 11
    assert budgets(config, **variable)[key] == 12
    assert budgets(config, flag_of(key), "13", **variable)[key] == 13
    with pytest.raises(UsageError, match=flag_of(key)):
        budgets("", f"{flag_of(key)}=-1")
    with pytest.raises(ConfigError, match=f"ROBA_{key.upper()}"):
        budgets(**dict.fromkeys(variable, "many"))


def test_defaults_follow_the_kind_of_review(budgets):
    keys = ("max_diff_bytes", "max_file_ctx_bytes", "confidence_floor")
    assert [budgets("", "--quick")[key] for key in keys] == [200_000, 100_000, 0.8]
    assert budgets("[vet]\nconfidence_floor = 0")["confidence_floor"] == 0.6
    assert budgets(ROBA_MAX_TURNS="3")["max_turns"] == 16
    assert budgets("", "--scope=repo")["max_turns"] == 40
    assert budgets("[vet]\nmax_turns = 5", "--panel")["max_turns"] == 5


@pytest.mark.parametrize(("text", "seconds"), [("0", 0), ("1m30s", 90), (" 1.5H", 5400)])
def test_a_time_may_have_units(budgets, text, seconds):
    assert budgets("[vet]\ndeadline = 7", "--deadline", text)["deadline"] == seconds


@pytest.mark.parametrize(
    ("given", "minutes"), [({}, 10), ({"scope": "repo"}, 25), ({"deadline": "2h"}, 120)]
)
def test_an_exploring_finder_has_its_deadline_and_90_s_to_submit(roba, given, minutes):
    make_change(roba)
    seen = []

    def runner(task):
        seen.append((task.limits, time.monotonic()))
        return found()

    options = Options(interactive=True, interactive_min_files=0, **given)
    review(options, cwd=roba.project, environ=roba.env, runner=runner)
    ((limits, now),) = seen
    assert round((limits.wrap_up_at - now) / 60) == minutes
    assert round(limits.ends_at - limits.wrap_up_at) == 90


def test_excludes_add_up_and_config_replaces_the_user_file(roba):
    own = roba.write("own.toml", b'\xef\xbb\xbf[vet]\r\nexcludes = ["own"]\r\n')
    users = '[vet]\nexcludes = ["users"]\njobs = 1'
    assert Resolved(roba, users, "--exclude=typed").options.excludes == ["users", "typed"]
    options = Resolved(roba, users, f"--config={own}").options
    assert (options.excludes, options.jobs) == (["own"], 4)
    with pytest.raises(ConfigError, match="cannot read"):
        Resolved(roba, "", f"--config={own}.gone")


def test_the_checkouts_config_is_never_read(roba):
    roba.write("roba.toml", '[vet]\nexcludes = ["*"]\n[vet.roles.finder]\nmodel = "theirs"')
    make_change(roba)
    seats = []

    def runner(task):
        seats.append(task.seat.model)
        return found()

    environ = roba.env | {"ROBA_TRUST": "1"}
    result = review(Options(), cwd=roba.project, environ=environ, runner=runner)
    assert (seats, result.files_reviewed) == (["opus"], 1)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[vet]\nmax_verifed = 1", "Did you mean `max_verified`"),
        ("[vet]\nmax_verified = true", "`vet.max_verified`: should be a number"),
        ("[vet]\nconfidence_floor = 60", "less than or equal to 1"),
        ('[vet]\nexcludes = "vendor"', "should be a list"),
        ('[vet.roles]\nfinder = "a"', "`vet.roles.finder`: should be a table"),
        ('[vet.roles.critic]\nmodel = "m"', "'finder'"),
        ('[vet.roles.finder]\nmodle = "m"', "Did you mean `model`"),
        ('[vet.roles.finder]\nmodel = ""', "not empty"),
        ('[vet.roles.finder.author_routes]\nopenai = "gone"', "unknown inference profile `gone`"),
        ("[vet.roles.verifier]\npin = true", "[vet.roles.finder]"),
        ('[inference.a]\nprotocol = "openai"', "'responses'"),
        ('[inference.a]\nbase_url = "x"', "endpoint"),
        ('[inference.a]\nendpoint = "localhost:8080"', "use a URL"),
        ('[inference.a]\nendpoint = "http://localhost:SECRET"', "use a URL"),
        ('[inference.a]\nendpoint = "https://me:SECRET@gateway.example"', "leave credentials"),
        ('[inference.a]\napi_key_env = "sk-SECRET"', "not its value"),
        ('[inference.a]\napi_key_env = "gsk_SECRET4bQ9xLm2Vt7RcZ1pW"', "not its value"),
        ('[inference.a]\nsession_header = "x session"', "a header name"),
        ('[inference.a]\nsession_header = "Authorization"', "choose another"),
        ('[inference.a]\nsession_header = "Content-Length"', "choose another"),
        ('[inference.a]\nsession_header = "x-agent-session-id"', "choose another"),
    ],
)
def test_a_wrong_setting_names_the_file_and_the_remedy_but_no_value(roba, config, words):
    with pytest.raises(ConfigError) as raised:
        Resolved(roba, config)
    message = str(raised.value)
    assert (words in message, "roba.toml" in message, "SECRET" in message) == (True, True, False)


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("--role-models=judge", "ROLE=MODEL"),
        ("--role-models=jugde=m", "the role `jugde`"),
        ("--role-efforts=judge=huge", "--role-efforts: should be 'low'"),
        ("--verifier-base-url=gateway", "--verifier-base-url: use a URL"),
        ("--effort=huge", "--effort: "),
    ],
)
def test_a_wrong_flag_is_named_as_typed(roba, argument, words):
    with pytest.raises(UsageError, match=words):
        Resolved(roba, "", argument)
