"""All of the broker that needs no real store."""

import json
import re
import signal
import tomllib

import pytest
from starlette.exceptions import HTTPException

from roba.errors import ConfigError
from roba.vet.broker.grants import Grant, GrantSigner
from roba.vet.broker.settings import read_settings
from roba.vet.upload.protocol import RUNS_PATH, Declaration
from tests.support.sandbox import PATIENCE, ROOT
from tests.support.storage import PRINCIPAL_HEADER, SIGNING_KEY, Broker, broker_variables

DECLARED = Declaration.of("run-1", b"a bundle")
PUBLISHED = "version = 1\n# Größe\n[vet]\njobs = 2\n"
STORE = "https://store.example.com"


def test_health_and_the_config_need_no_principal_and_a_signal_ends_it(roba, site):
    file = roba.write("team.toml", PUBLISHED)
    with Broker(roba, site.url, client_config_file=file) as broker:
        assert broker.http.get("/healthz").json() == {"status": "ok"}
        assert broker.http.get("/config/v1").text == PUBLISHED
        broker.process.terminate()
        assert broker.process.wait(PATIENCE) == 128 + signal.SIGTERM
    assert broker.log.read_text().splitlines()[1:] == ["error: cancelled by SIGTERM"]


def test_the_images_broker_target_installs_its_extra_and_listens_on_its_port(roba):
    stage = (ROOT / "Dockerfile").read_text().partition(" AS broker\n")[2].partition("FROM")[0]
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert "starlette" in str(extras[re.search(r"/src\[(\w+)\]", stage)[1]])
    variables = broker_variables(STORE) | dict(re.findall(r"ENV (\w+)=(.*)", stage))
    port = int(re.search(r"EXPOSE (\d+)", stage)[1])
    assert read_settings(variables).service.listen_address == ("", port)
    entry_point = json.loads(re.search("ENTRYPOINT (.*)", stage)[1])
    roba(*entry_point[1:]).fails(78, "the broker needs ROBA_BROKER_PRINCIPAL_HEADER")


def test_a_bad_request_is_told_why_and_never_reaches_the_store(roba, site):
    named, sound = (PRINCIPAL_HEADER, "ada"), DECLARED.model_dump()
    with Broker(roba, site.url, max_bundle_bytes=100) as broker:
        for headers in ([], [(PRINCIPAL_HEADER, "")], [named, named]):
            for path in (RUNS_PATH, f"{RUNS_PATH}/run-1/complete"):
                assert broker.http.post(path, json=sound, headers=headers).status_code == 401
        for key, values in {
            "run_id": ("../a", "a/b", "", "a\n", 1),
            "size": (0, -1, "8", 1.5, True),
            "sha256": ("abc", "G" * 64, None),
        }.items():
            for value in values:
                answer = broker.post("", sound | {key: value})
                assert (answer.status_code, answer.json()["error"].split(":")[0]) == (400, key)
        for body, status in ((b"", 400), (b"\xff", 400), (b"[" * 9999, 400), (b" " * 70_000, 413)):
            assert broker.http.post(RUNS_PATH, content=body, headers=[named]).status_code == status
        assert broker.post("", sound | {"size": 101}).status_code == 413
        assert broker.post("", sound | {"size": 100}).status_code == 201
        assert broker.complete("not a token").status_code == 403
        assert broker.http.get("/config/v1").status_code == 404
    assert (site.visits, "Traceback" in broker.log.read_text()) == ([], False)


def test_a_failure_of_the_store_is_logged_and_not_told_to_the_client(roba, site):
    site.answer = lambda _: (403, "")
    with Broker(roba, site.url) as broker:
        answer = broker.complete(broker.declare(DECLARED)["completion_token"])
    assert (answer.status_code, site.url in answer.text) == (502, False)
    assert "check the broker's storage keys" in broker.log.read_text()


@pytest.mark.parametrize(
    ("key", "principal", "run_id", "now", "status"),
    [
        ("x" * 64, "ada", "run-1", 99, 403),
        (SIGNING_KEY, "bob", "run-1", 99, 403),
        (SIGNING_KEY, "ada", "run-2", 99, 403),
        (SIGNING_KEY, "ada", "run-1", 100, 410),
    ],
    ids=["key", "principal", "run", "time"],
)
def test_a_token_is_bound_to_its(key, principal, run_id, now, status):
    grant = Grant(**DECLARED.model_dump(), principal="ada", key="a", expires_at=100)
    token = GrantSigner(SIGNING_KEY).sign(grant)
    assert GrantSigner(SIGNING_KEY).verify(token, "ada", "run-1", 99) == grant
    with pytest.raises(HTTPException) as raised:
        GrantSigner(key).verify(token, principal, run_id, now)
    assert raised.value.status_code == status


@pytest.mark.parametrize(
    ("text", "address"),
    [(None, ("127.0.0.1", 8080)), (" :80 ", ("", 80)), ("[::1]:9", ("::1", 9))],
)
def test_it_listens_on_loopback_unless_told_otherwise(text, address):
    settings = read_settings(broker_variables(STORE, listen_address=text))
    assert settings.service.listen_address == address


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"principal_header": None, "s3_bucket": " "}, "PRINCIPAL_HEADER, ROBA_BROKER_S3_BUCKET"),
        ({"principal_header": "Authorization"}, "only the proxy sets"),
        ({"signing_key": "x" * 31}, "at least 32"),
        ({"s3_secret_key": None}, "needs ROBA_BROKER_S3_SECRET_KEY"),
        ({"s3_endpoint": "http://store.example.com"}, "ROBA_BROKER_S3_ALLOW_INSECURE_HTTP"),
        ({"listen_address": "8080"}, "LISTEN_ADDRESS: use HOST:PORT"),
        ({"listen_address": ":65536"}, "LISTEN_ADDRESS: use HOST:PORT"),
        ({"max_bundle_bytes": "1MB"}, "ROBA_BROKER_MAX_BUNDLE_BYTES"),
    ],
)
def test_a_wrong_variable_is_named(changes, words):
    with pytest.raises(ConfigError, match=words):
        read_settings(broker_variables(STORE, **changes))


def test_it_does_not_start_on_a_secret_a_taken_port_or_no_identity(roba, site):
    def start(**changes):
        return roba("vet", "broker", env=broker_variables(site.url, **changes))

    file = roba.write("team.toml", PUBLISHED + "upload.token = 'hush-hush'")
    assert "hush" not in start(client_config_file=file).fails(78, "holds a credential").err
    start(listen_address=f"127.0.0.1:{site.server_port}").fails(78, "cannot listen")
    start(s3_access_key=None, s3_secret_key=None).fails(78, "no AWS identity")
