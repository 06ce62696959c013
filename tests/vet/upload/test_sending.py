"""One upload, against scripted servers that can misbehave."""

import hashlib
import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from roba.errors import AuthError, ConfigError, RobaError, UnavailableError
from roba.vet.config.tables import load_config
from roba.vet.config.upload import Upload
from roba.vet.upload.presigned import require_safe_store
from roba.vet.upload.sending import require_ready, send
from roba.vet.upload.state import upload_status
from tests.support.storage import SECRET_KEY, TOKEN, Site, add_record, upload_to


def sent(roba, record=None):
    record = record or add_record(roba)
    send(record, load_config(None, roba.env), roba.env)
    return record


@pytest.fixture
def broker(roba, site):
    """It sends the bundle to `site`."""

    def answer(visit):
        if visit.path.endswith("/complete"):
            return 200, json.loads(scripted.visits[0].body) | {"location": "s3://runs/a"}
        offer = {"url": f"{site.url}/a?signature=hush", "headers": {"x-amz-meta-a": "b"}}
        return 201, offer | {"completion_token": "opaque", "expires_at": 0}

    with Site(answer) as scripted:
        upload_to(roba, scripted.url, backend="presigned")
        yield scripted


def test_an_object_is_named_by_its_content(roba, site):
    upload_to(roba, site.url, prefix=" /équipe//a/ ", session_token_env="STORE_SESSION")
    roba.env["STORE_SESSION"] = " temporary\r\n"
    record = sent(roba)
    (put,), bundle = site.visits, record.bundle.read_bytes()
    name = f"a/sha256/{hashlib.sha256(bundle).hexdigest()}.tar.zst"
    assert (put.method, put.path, put.body) == ("PUT", f"/runs/%C3%A9quipe/{name}", bundle)
    assert put.headers["x-amz-security-token"] == "temporary"
    assert upload_status(record)[1:3] == ("uploaded", f"s3://runs/équipe/{name}")
    assert stat.S_IMODE((record.folder / "upload.json").stat().st_mode) == 0o600


def test_the_token_goes_to_the_broker_and_the_bundle_to_the_store(roba, site, broker):
    record = sent(roba)
    paths = ["/api/v1/roba/runs", f"/api/v1/roba/runs/{record.run.run_id}/complete"]
    assert [visit.path for visit in broker.visits] == paths
    assert {visit.headers["authorization"] for visit in broker.visits} == {f"Bearer {TOKEN}"}
    assert json.loads(broker.visits[1].body) == {"completion_token": "opaque"}
    (put,) = site.visits
    assert (put.body, put.headers["x-amz-meta-a"]) == (record.bundle.read_bytes(), "b")
    assert TOKEN not in str(put)
    assert upload_status(record)[1:3] == ("uploaded", "s3://runs/a")


@pytest.mark.parametrize(("variable", "token"), [(None, "literal-token"), ("BROKER_PASS", TOKEN)])
def test_a_literal_token_serves_unless_a_variable_is_named(roba, broker, variable, token):
    upload_to(roba, broker.url, backend=" Presigned", token="literal-token", token_env=variable)
    sent(roba)
    assert broker.visits[0].headers["authorization"] == f"Bearer {token}"


def test_uploads_of_one_run_at_once_make_one_copy(roba, site, broker):
    record = add_record(roba)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: sent(roba, record), range(4)))
    assert len(site.visits) == 1


@pytest.mark.parametrize(
    ("answer", "error", "words"),
    [
        ((401, f"{'.' * 350} {TOKEN} is unknown"), AuthError, "check BROKER_PASS"),
        ((503, "down\x1b[2J"), UnavailableError, r"answered 503: down\x1b[2J"),
        ((413, "too large"), RobaError, "answered 413: too large"),
        ((200, "<html>Sign in</html>"), RobaError, "did not answer as a broker does"),
        ((200, "x" * 70_000), RobaError, "more than 64 KiB"),
    ],
    ids=["auth", "down", "large", "page", "flood"],
)
def test_a_refusal_leaves_the_run_pending_with_its_reason(roba, broker, answer, error, words):
    broker.answer, record = lambda _: answer, add_record(roba, uploads_were_on=False)
    with pytest.raises(RobaError) as raised:
        sent(roba, record)
    assert (raised.type, upload_status(record).state) == (error, "pending")
    assert words in upload_status(record).error == str(raised.value)
    assert TOKEN[:8] not in str(raised.value)


@pytest.mark.parametrize(
    ("code", "error"),
    [("ExpiredToken", AuthError), ("InvalidToken", AuthError), ("InvalidDigest", RobaError)],
)
def test_a_400_from_a_store_may_be_about_the_key(roba, site, code, error):
    upload_to(roba, site.url)
    site.answer = lambda _: (400, f"<Error><Code>{code}</Code><Message>No.</Message></Error>")
    with pytest.raises(RobaError) as raised:
        sent(roba)
    assert (raised.type, "STORE_KEY" in str(raised.value)) == (error, error is AuthError)


def test_a_redirect_takes_the_token_nowhere(roba, site, broker):
    broker.answer = lambda _: (307, "", {"location": site.url})
    with pytest.raises(RobaError, match="does not follow"):
        sent(roba)
    assert site.visits == []


def test_a_refused_put_is_not_completed_and_its_signature_is_not_told(roba, site, broker):
    site.answer = lambda _: (403, "expired")
    with pytest.raises(RobaError, match="403: expired") as raised:
        sent(roba)
    assert (len(broker.visits), "hush" in str(raised.value)) == (1, False)


def test_a_confirmation_of_other_content_is_no_success(roba, broker):
    honest, other = broker.answer, {"sha256": "0" * 64}
    broker.answer = lambda visit: (200, honest(visit)[1] | other)
    with pytest.raises(RobaError, match="another bundle"):
        sent(roba)


def test_a_stalled_store_is_given_up_on(roba, site):
    site.answer = site.stall
    upload_to(roba, site.url, timeout="200ms")
    with pytest.raises(UnavailableError, match=r"more than 0.2 s"):
        sent(roba)


def test_a_store_that_echoes_the_key_does_not_get_it_into_the_record(roba, site):
    site.answer = lambda _: (403, f"<Error><Code>No</Code><Message>{SECRET_KEY}</Message></Error>")
    upload_to(roba, site.url)
    with pytest.raises(AuthError, match="check STORE_ID and STORE_KEY"):
        sent(roba, record := add_record(roba))
    assert upload_status(record).error.endswith("No [redacted]")


def test_a_store_over_tls_needs_a_trusted_certificate(roba):
    authority = trustme.CA()
    with Site(authority=authority) as store:
        upload_to(roba, store.url)
        with pytest.raises(RobaError, match="is not trusted"):
            sent(roba)
        assert store.visits == []
        roba.env["SSL_CERT_FILE"] = str(roba.write("ca.pem", authority.cert_pem.bytes()))
        assert upload_status(sent(roba)).state == "uploaded"


@pytest.mark.parametrize("backend", ["s3", "presigned"])
def test_a_proxy_is_not_told_of_an_upload_on_loopback(roba, site, broker, backend, monkeypatch):
    upload_to(roba, site.url if backend == "s3" else broker.url, backend=backend)
    with Site() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        sent(roba)
    assert (len(site.visits), proxy.visits) == (1, [])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"bucket": None}, "needs `vet.upload.bucket`"),
        ({"endpoint": None}, "needs `vet.upload.endpoint`"),
        ({"endpoint": "http://store.example.com"}, "is not encrypted"),
        ({"endpoint": "https://me:pass@store.example.com"}, "leave credentials"),
        ({"secret_key_env": "UNSET"}, "UNSET is empty or unset"),
        ({"secret_key_env": "PASTED"}, "PASTED has characters that no key has"),
        ({"backend": "presigned", "token_env": None}, "ROBA_UPLOAD_TOKEN is empty or unset"),
        ({"bucket": "s3://runs"}, "bare name"),
        ({"prefix": "a/../b"}, "without `.` or `..`"),
        ({"timeout": 0}, "greater than 0"),
    ],
)
def test_a_fault_in_the_settings_is_named_without_a_request(roba, changes, words):
    upload_to(roba, **{"endpoint": "https://store.example.com"} | changes)
    with pytest.raises(ConfigError, match=words):
        require_ready(load_config(None, roba.env), roba.env | {"PASTED": "“key”"})


def test_plain_http_beyond_loopback_takes_the_setting():
    assert not Upload(endpoint="http://nas.example", bucket="runs", allow_insecure_http=True).fault


@pytest.mark.parametrize("store", ["http://store.example.com/a", "http://127.0.0.1:9000/a"])
def test_a_distant_broker_cannot_name_a_plain_store(store):
    with pytest.raises(RobaError, match="not encrypted"):
        require_safe_store(store, Upload(endpoint="https://broker.example.com"))
