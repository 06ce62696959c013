"""Which model sits in which role."""

import pytest

from roba.errors import ConfigError
from roba.vet.config.roles import family
from tests.support.seating import Resolved

PROFILES = """
[inference.a]
model = "model-a"
effort = "low"
max_output_tokens = 1000
[inference.b]
model = "model-b"
[inference.c]
model = "model-c"
"""
ROUTES = (
    PROFILES
    + """
[vet.roles.finder]
profile = "a"
author_routes = { openai = "b", "GPT-Special" = "c" }
"""
)


def test_with_no_config_claude_has_two_models(roba):
    resolved = Resolved(roba, ROBA_MODEL="haiku", ROBA_PROFILE="quick")
    assert resolved.all("model") == ["opus", "sonnet"]
    assert (resolved.all("protocol"), resolved.warnings) == (["claude"] * 2, [])
    assert resolved.finder.max_output_tokens == 32_768


def test_the_second_role_gives_way_or_shared_blind_spots_are_told(roba):
    assert Resolved(roba, "", "--finder-model=sonnet").all("model") == ["sonnet", "opus"]
    assert "blind spots" in Resolved(roba, "", "--model=haiku").warnings[0]


def test_flags_beat_variables_which_beat_the_role_which_beats_its_profile(roba):
    def finder(lines, *arguments, **variables):
        config = f'{PROFILES}[vet.roles.finder]\nprofile = "a"\n{lines}'
        seat = Resolved(roba, config, *arguments, **variables).finder
        return seat.model, seat.max_output_tokens, seat.effort

    written = 'model = "role"\nmax_output_tokens = 2000'
    variables = {"ROBA_FINDER_MODEL": "variable", "ROBA_FINDER_MAX_OUTPUT_TOKENS": "3000"}
    typed = ["--finder-model=flag", "--model=wider", "--finder-max-output-tokens=4000"]
    assert finder("") == ("model-a", 1000, "low")
    assert finder(written) == ("role", 2000, "low")
    assert finder(written, **variables) == ("variable", 3000, "low")
    assert finder(written, *typed, **variables) == ("flag", 4000, "low")
    assert finder(written, "--finder-profile=b") == ("model-b", 32_768, None)


def test_a_roles_profile_replaces_what_a_wider_group_says(roba):
    config = PROFILES + '[vet.roles.default]\nmodel = "wide"\n[vet.roles.verifier]\nprofile = "b"'
    assert Resolved(roba, config).all("model") == ["wide", "model-b"]


def test_each_role_of_the_panel_has_its_model_and_effort(roba):
    models = "--role-models=panel=p, Security_Contracts = s1 + s2,coordinator=c"
    efforts = ["--effort=high", "--role-efforts=judge=LOW", "--role-models=judge=j"]
    resolved = Resolved(roba, "", "--panel", models, *efforts)
    assert resolved.all("model") == ["p", "p", "s1", "s2", "c", "j"]
    assert resolved.all("effort") == ["high"] * 5 + ["low"]


def test_a_lens_may_have_several_profiles_and_the_panel_has_variables(roba):
    config = PROFILES + '[vet.roles.panel]\nprofile = ["a", "b"]'
    resolved = Resolved(roba, config, "--panel", ROBA_PANEL_EFFORT="max", ROBA_JUDGE_PROFILE="c")
    assert resolved.all("model") == ["model-a", "model-b"] * 3 + ["opus", "model-c"]
    assert resolved.all("effort") == ["max"] * 6 + [None] * 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--finder-model=a+b"], "only a lens may"),
        (["--verifier-profile=bb"], "Did you mean `b`"),
        (["--protocol=chat"], "set ROBA_FINDER_MODEL"),
    ],
)
def test_a_role_that_cannot_be_seated_says_why(roba, arguments, words):
    with pytest.raises(ConfigError, match=words):
        Resolved(roba, PROFILES, *arguments)


@pytest.mark.parametrize(
    ("author", "finder"),
    [
        ("gpt-5.6-sol", "model-b"),
        ("router/o3-mini", "model-b"),
        ("gpt-special", "model-c"),
        ("router/gpt-special", "model-c"),
        ("gemini-3", "model-a"),
    ],
)
def test_an_author_is_routed_by_name_and_then_by_family(roba, author, finder):
    assert Resolved(roba, ROUTES, "--author-model", author).finder.model == finder
    assert Resolved(roba, ROUTES, ROBA_AUTHOR_MODEL=author).finder.model == finder


def test_a_pin_or_a_named_profile_beats_a_route(roba):
    pinned = Resolved(roba, ROUTES + "pin = true", "--author-model=gpt-5")
    assert (pinned.finder.model, "pinned" in pinned.warnings[0]) == ("model-a", True)
    assert Resolved(roba, ROUTES, "--author-model=gpt-5", "--profile=c").finder.model == "model-c"


@pytest.mark.parametrize("author", ["claude-opus-5", "opus and sonnet"])
def test_the_default_finder_is_not_the_author(roba, author):
    resolved = Resolved(roba, "", "--author-model", author)
    assert resolved.all("model") == ["sonnet", "opus"]
    assert "same family" in resolved.warnings[0]


def test_families_see_through_prefixes():
    names = ("us.anthropic.claude-sonnet-5-v1:0", "azure/GPT-4o", "Qwen2.5-coder", "123")
    assert list(map(family, names)) == ["anthropic", "openai", "qwen", "123"]


@pytest.mark.parametrize(
    ("arguments", "variables", "protocol"),
    [
        (["--provider=openai", "--model=m"], {}, "responses"),
        (["--provider=openai", "--model=m"], {"OPENAI_HOST": "http://localhost:1"}, "goose"),
        (["--provider=openai"], {}, "goose"),
        (["--provider=ollama", "--model=m"], {}, "goose"),
        (["--base-url=http://localhost:1", "--model=m"], {}, "responses"),
        ([], {"ROBA_FINDER_MODEL": "m", "ANTHROPIC_BASE_URL": ""}, "responses"),
        ([], {"ROBA_FINDER_MODEL": "m", "ANTHROPIC_BASE_URL": "http://localhost:1"}, "claude"),
        ([], {"ROBA_FINDER_MODEL": "sonnet", "ANTHROPIC_BASE_URL": ""}, "claude"),
        (["--finder-model=m"], {"ANTHROPIC_BASE_URL": ""}, "claude"),
    ],
)
def test_a_role_that_names_no_protocol_gets_the_one_implied(roba, arguments, variables, protocol):
    resolved = Resolved(roba, "", *arguments, OPENAI_API_KEY="a-key", **variables)
    assert resolved.all("protocol")[0] == protocol
