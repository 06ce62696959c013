"""Where a role's requests would go, and with which key."""

import pytest

from roba.errors import AuthError, ConfigError
from tests.support.seating import Resolved

OPENAI, ANTHROPIC = "https://api.openai.com/v1", "https://api.anthropic.com/v1"
GATEWAY, OTHER = "https://gateway.example/v1", "https://other.example/v1"
SHELL = {"OPENAI_API_KEY": "openai's", "ANTHROPIC_API_KEY": "anthropic's", "OWN": "named"}


@pytest.fixture
def access(roba):
    def resolve(profile, *arguments, **variables):
        lines = "".join(f'{key} = "{value}"\n' for key, value in profile.items())
        config = f'[vet.roles.finder]\nprofile = "p"\n[inference.p]\nmodel = "m"\n{lines}'
        found = Resolved(roba, config, "--quick", *arguments, **SHELL | variables).finder.access
        return found.url, found.key

    return resolve


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("chat", (OPENAI, "openai's")),
        ("responses", (OPENAI, "openai's")),
        ("anthropic", (ANTHROPIC, "anthropic's")),
        ("claude", (None, "")),
        ("goose", (None, "")),
    ],
)
def test_each_protocol_has_its_default_endpoint_and_key(access, protocol, expected):
    assert access({"protocol": protocol}) == expected


def test_the_roles_variable_beats_the_profiles_key_which_beats_the_providers(access):
    literal = {"protocol": "chat", "api_key": "literal"}
    assert access(literal)[1] == "literal"
    assert access(literal | {"api_key_env": "OWN"})[1] == "named"
    assert access(literal | {"api_key_env": "OWN"}, ROBA_FINDER_API_KEY=" role\r\n")[1] == "role"
    assert access(literal, ROBA_FINDER_API_KEY="", ROBA_VERIFIER_API_KEY="x")[1] == "literal"


def test_a_providers_url_serves_only_its_protocols_and_a_profile_with_no_endpoint(access):
    moved = {"OPENAI_BASE_URL": GATEWAY + "/"}
    assert access({"protocol": "chat"}, **moved) == (GATEWAY, "openai's")
    assert access({"protocol": "chat", "endpoint": GATEWAY}, **moved) == (GATEWAY, "openai's")
    assert access({"protocol": "chat", "endpoint": OPENAI}, **moved) == (OPENAI, "openai's")
    assert access({"protocol": "anthropic"}, **moved) == (ANTHROPIC, "anthropic's")


@pytest.mark.parametrize(
    "url",
    [GATEWAY, ANTHROPIC, "http://api.openai.com/v1", "https://api.openai.com.gateway.example/v1"],
)
def test_a_providers_key_goes_to_no_other_endpoint_unasked(access, url):
    named = {"protocol": "chat", "api_key_env": "OPENAI_API_KEY"}
    for attempt in (
        lambda: access({"protocol": "chat", "endpoint": url}),
        lambda: access({"protocol": "goose", "provider": "OpenAI", "endpoint": url}),
        lambda: access({"protocol": "chat"}, "--finder-base-url", url),
        lambda: access({"protocol": "chat"}, ROBA_FINDER_BASE_URL=url),
        lambda: access(named, "--base-url", url),
    ):
        with pytest.raises(ConfigError, match="OPENAI_API_KEY is not sent there unasked"):
            attempt()
    assert access(named | {"endpoint": url}) == (url, "openai's")


def test_another_spelling_of_the_providers_endpoint_is_the_same(access):
    profile = {"protocol": "anthropic", "endpoint": "HTTPS://API.Anthropic.com/"}
    assert access(profile)[1] == "anthropic's"


def test_a_local_server_needs_no_key_and_gets_none(access):
    assert access({"protocol": "chat", "endpoint": "http://localhost:11434/v1"})[1] == ""


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ({"protocol": "chat"}, (ANTHROPIC, "anthropic's")),
        ({"protocol": "claude"}, (ANTHROPIC, "anthropic's")),
        ({"protocol": "chat", "endpoint": OPENAI}, (ANTHROPIC, "anthropic's")),
        ({"protocol": "chat", "endpoint": GATEWAY}, (GATEWAY, "named")),
    ],
)
def test_a_profiles_key_does_not_follow_to_another_provider(access, profile, expected):
    assert access(profile | {"api_key_env": "OWN"}, "--protocol=anthropic") == expected


def test_a_profiles_own_key_follows_within_its_provider(access):
    profile = {"protocol": "chat", "endpoint": GATEWAY, "api_key_env": "OWN"}
    assert access(profile, "--protocol=responses", "--base-url", OTHER) == (OTHER, "named")
    assert access(profile, "--protocol=claude") == (None, "")


def test_a_missing_or_mangled_key_is_named(access):
    with pytest.raises(AuthError, match="set OPENAI_API_KEY or ROBA_FINDER_API_KEY"):
        access({"protocol": "chat"}, OPENAI_API_KEY=" ")
    with pytest.raises(ConfigError, match="UNSET is empty or unset"):
        access({"protocol": "chat", "api_key_env": "UNSET"})
    with pytest.raises(ConfigError, match="OPENAI_API_KEY has characters"):
        access({"protocol": "chat"}, OPENAI_API_KEY="sk-\u200bkey")


def test_a_key_alone_does_not_move_goose_from_its_own_endpoint(access):
    assert access({"protocol": "goose", "provider": "openai", "api_key_env": "OWN"}) == (
        None,
        "named",
    )


def test_claude_refuses_an_endpoint_that_it_would_ignore(access):
    with pytest.raises(ConfigError, match="Set its protocol"):
        access({"endpoint": GATEWAY})


def test_an_unselected_profile_needs_no_key_and_a_seat_shows_none(roba):
    config = '[inference.idle]\napi_key_env = "UNSET"'
    seat = Resolved(roba, config, "--protocol=chat", "--model=m", OPENAI_API_KEY="sk-x9").finder
    assert "sk-x9" not in f"{seat} {seat.as_json()}"
    assert seat.as_json()["credential"] == "OPENAI_API_KEY"
