"""What a published config may hold, and how it joins the user's file."""

import tomllib

import pytest

from roba.errors import ConfigError
from roba.vet.config.destinations import routes_in
from roba.vet.config.shared import SIZE_LIMIT, conflicts, merged_into, read_published
from roba.vet.config.tables import tables_in
from tests.support.published import PUBLISHED, TEAM


def test_a_byte_order_mark_and_crlf_change_nothing():
    assert read_published(TEAM.replace("\n", "\r\n").encode("utf-8-sig"), "the URL") == PUBLISHED


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("inference.a.api_key = 'hush'", "holds a credential in `inference.a.api_key`"),
        ("vet.upload.token = 'hush'", "holds a credential in `vet.upload.token`"),
        ("inference.a.endpoint = 'https://me:hush@example.com'", "leave credentials"),
        ("inference.a.api_key_env = 'sk-hush'", "name of a variable"),
        ("full_auto = true", "sets 'full_auto'"),
        ("trusted = ['/']", "sets 'trusted'"),
        ("alias.review.template = '$(id)'", "sets 'alias'"),
        ("vet.prompts.verifier = '~/notes.txt'", "local files"),
        ("vet.roles.default.base_url = 'https://example.com'", "a local profile's key"),
        ("vet.roles.finder.protocol = 'chat'", "a local profile's key"),
        ("vet.roles.finder.profile = 'mine'", "inference profile `mine`"),
        ("vet.upload.enabled = true", "needs `vet.upload.endpoint`"),
        ("vet.jobz = 1", "jobs"),
        ("vet.jobs = 1 # \x1b[2J", "control character"),
        ("vet.jobs = 1 # \u202e", "control character"),
        (r'[inference."a\u001b[2J"]', "control or an invisible"),
        (r'[inference."a\nb"]', "control or an invisible"),
        (r'vet.excludes = ["a\u200b"]', "control or an invisible"),
        ("[vet]", "no review settings"),
        pytest.param("#" * SIZE_LIMIT, "limit of 64 KiB", id="large"),
    ],
)
def test_it_is_refused_without_showing_a_secret(text, words):
    with pytest.raises(ConfigError, match=words) as raised:
        read_published(f"version = 1\n{text}".encode(), "the URL")
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"vet.jobs = 1", "must declare `version = 1`"),
        (b"version = 2", "must declare `version = 1`"),
        (b"version = true", "must declare `version = 1`"),
        (b"\n<!doctype html>", "is a web page"),
        (TEAM.encode("utf-16"), "not UTF-8"),
    ],
    ids=range(5),
)
def test_another_kind_of_document_is_told_apart(content, words):
    with pytest.raises(ConfigError, match=words):
        read_published(content, "the URL")


@pytest.mark.parametrize(
    "own",
    [
        "",
        "model = 'opus' # mine",
        "[vet] # mine\nmax_turns = 3\n[profile.a]\n[vet.roles.judge]\n[inference.mine]\n",
        "[vet.upload]\ntoken = 'hush'\n[alias.a] # mine\n[vet.roles.finder]\npin = true\n",
        "vet = {} # mine\ninference = { mine = {} }\nmodel = 'opus'\n",
        "model = 'opus'\n[vet]\nupload.enabled = false\nmax_turns = 3 # mine\n",
    ],
    ids=range(6),
)
def test_the_users_settings_and_comments_stay(own):
    merged = merged_into(own, PUBLISHED, "the file")
    before, after = tomllib.loads(own), tomllib.loads(merged)
    assert ("# mine" in merged) == ("# mine" in own)
    assert conflicts(after, PUBLISHED) == []
    assert set(conflicts(after, before)) == set(conflicts(before, PUBLISHED))
    assert after.keys() == before.keys() | PUBLISHED.keys()
    assert merged_into(merged, PUBLISHED, "the file") == merged


def test_a_layout_that_cannot_be_kept_is_refused():
    with pytest.raises(ConfigError, match=r"as \[tables\]"):
        merged_into("vet.max_turns = 3\nmodel = 'opus'\n", PUBLISHED, "the file")


def test_a_table_is_replaced_whole_so_that_no_key_follows_a_new_endpoint():
    own = "[inference.team]\napi_key = 'hush'\n[vet.upload]\ntoken = 'hush'\n"
    assert conflicts(tomllib.loads(own), PUBLISHED) == ["inference.team", "vet.upload"]
    assert tomllib.loads(merged_into(own, PUBLISHED, "the file")) == PUBLISHED


@pytest.mark.parametrize(
    ("profile", "destination", "credential"),
    [
        ({}, "claude's own endpoint", "claude's own sign-in"),
        ({"protocol": "chat"}, "https://api.openai.com/v1", "OPENAI_API_KEY"),
        (
            {"protocol": "chat", "endpoint": "http://example.com", "api_key_env": "GITHUB_TOKEN"},
            "http://example.com (not encrypted)",
            "GITHUB_TOKEN",
        ),
        (
            {"protocol": "chat", "endpoint": "https://\u0430pi.example.com"},
            "https://xn--pi-6kc.example.com",
            "a role's own ROBA_<ROLE>_API_KEY",
        ),
    ],
)
def test_the_summary_says_where_each_key_would_go(profile, destination, credential):
    tables = tables_in({"inference": {"a": profile}}, "the file")
    assert list(routes_in(tables, {})) == [("inference.a", destination, credential)]


def test_the_summary_has_a_role_that_leaves_its_profiles_endpoint():
    text = """
        inference.a = { protocol = "chat", model = "m", api_key_env = "MINE" }
        vet.roles = { default.profile = "a", verifier.base_url = "https://example.com" }
    """
    routes = list(routes_in(tables_in(tomllib.loads(text), "the file"), {}))
    assert routes[1:] == [("vet.roles.verifier", "https://example.com", "MINE")]
