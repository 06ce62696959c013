"""`roba config init --from`, over real TLS."""

import stat
import tomllib

import pytest
import trustme

from roba.cli.app import App
from roba.cli.config_tools.from_url import install_from
from roba.errors import RobaError
from tests.support.published import PUBLISHED, TEAM
from tests.support.screen import Screen
from tests.support.storage import Site, add_record


@pytest.fixture
def site(roba, monkeypatch):
    authority = trustme.CA()
    certificate = str(roba.write("~/ca.pem", authority.cert_pem.bytes()))
    roba.env |= {"SSL_CERT_FILE": certificate}
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    with Site(lambda _: (200, TEAM), authority) as started:
        yield started


@pytest.fixture
def own(roba):
    return roba.home / ".config/roba.toml"


def test_it_installs_and_says_where_each_key_would_go(roba, site, own):
    outcome = roba("config", "init", "--from", f"{site.url}/config/v1").ok
    assert tomllib.loads(own.read_text()) == tomllib.loads(outcome.out) == PUBLISHED
    lines = [" ".join(line.split()) for line in outcome.err.splitlines()]
    assert "inference.team https://gateway.example.com/v1 OPENAI_API_KEY" in lines
    assert "the broker at https://broker.example.com ROBA_UPLOAD_TOKEN" in " ".join(lines)
    assert roba("config", "lint").ok.out == "0 findings\n"


def test_what_differs_is_replaced_only_by_force_and_a_private_copy_stays(roba, site, own):
    roba.user_config(old := "model = 'opus' # mine\n[vet.upload]\ntoken = 'hush'\n").chmod(0o600)
    refused = roba("config", "init", "--from", site.url).fails(78, "vet.upload", "--force")
    tried = roba("config", "init", "--from", site.url, "--force", "--dry-run").ok
    assert (own.read_text(), list(own.parent.iterdir())) == (old, [own])
    forced = roba("config", "init", "--from", site.url, "--force").ok
    assert tomllib.loads(own.read_text()) == PUBLISHED | {"model": "opus"}
    assert (copy := own.with_name("roba.toml.1.bak")).read_text() == old
    assert {stat.S_IMODE(file.stat().st_mode) for file in (own, copy)} == {0o600}
    assert "hush" not in str([refused, tried, forced])


def test_write_names_another_file_and_a_redirect_is_followed(roba, site, own):
    site.answer = lambda v: (200, TEAM) if v.path == "/b" else (302, "", {"location": "/b"})
    assert roba("config", "init", "--from", site.url, "--write", "team.toml").ok
    assert (roba.has("team.toml"), own.exists()) == (True, False)


def test_on_a_terminal_it_asks_first(roba, site, own):
    with Screen(roba, "config", "init", "--from", site.url) as screen:
        screen.expect(r"(?s)OPENAI_API_KEY.*\[y/N\]")
        screen.type("\n")
        assert (screen.wait(), own.exists()) == (0, False)


def test_a_sync_without_any_config_offers_to_fetch_one(roba, site, own):
    add_record(roba)
    site.answer = lambda _: (200, TEAM.replace("https://broker.example.com", site.url))
    with Screen(roba, "vet", "runs", "sync") as screen:
        screen.expect("config URL")
        screen.type(f"{site.url}\n")
        screen.expect(r"\[y/N\]")
        screen.type("y\n")
        assert screen.wait() == 78
    assert (own.exists(), "ROBA_UPLOAD_TOKEN is empty" in screen.raw) == (True, True)


def test_an_unknown_authority_is_refused(roba, site, own):
    outcome = roba("config", "init", "--from", site.url, env={"SSL_CERT_FILE": None})
    outcome.fails(1, "is not trusted", "SSL_CERT_FILE")
    assert (site.visits, own.exists()) == ([], False)


@pytest.mark.parametrize(
    ("answer", "code", "words"),
    [
        ((404, ""), 1, "answered 404"),
        ((503, ""), 75, "answered 503"),
        ((200, TEAM + "#" * 70_000), 1, "more than 64 KiB"),
        ((200, TEAM + "token = 'hush'"), 78, "holds a credential"),
        ((200, TEAM, {"content-length": 9999, "connection": "close"}), 75, "cannot reach"),
        ((302, "", {"location": "/again"}), 1, "more than 5 times"),
    ],
    ids=["absent", "down", "large", "secret", "cut", "loop"],
)
def test_a_bad_answer_writes_nothing(roba, site, own, answer, code, words):
    site.answer = lambda _: answer
    with pytest.raises(RobaError, match=words) as raised:
        install_from(App(roba.env), f"{site.url}/a?signature=hush", own)
    assert (raised.value.exit_code, own.exists(), "hush" in str(raised.value)) == (
        code,
        False,
        False,
    )


def test_nothing_is_fetched_without_tls_or_with_a_password(roba, site, own):
    with Site(lambda _: (200, TEAM)) as plain:
        site.answer = lambda _: (302, "", {"location": plain.url})
        with_password = site.url.replace("//", "//me:hush@")
        for url in (plain.url, site.url, with_password, "", "https://", "https://[", "team.toml"):
            with pytest.raises(RobaError, match="https") as raised:
                install_from(App(roba.env), url, own)
            assert "hush" not in str(raised.value)
    assert (plain.visits, len(site.visits), own.exists()) == ([], 1, False)


def test_the_flags_of_a_draft_and_of_a_url_do_not_mix(roba, site):
    roba("config", "init", "--force").fails(64, "need --from")
    roba("config", "init", "a shop", "--from", site.url).fails(64, "leave out TEXT")
