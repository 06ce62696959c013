"""Servers on loopback for uploads and config URLs, and records to send to them."""

import contextlib
import json
import os
import re
import secrets
import ssl
from datetime import UTC, datetime
from typing import NamedTuple

import httpx2 as httpx
import tomli_w

from roba.vet.config.upload import Storage
from roba.vet.records.store import RUN, RunInfo, new_run_id
from roba.vet.upload.s3 import client_of, session_with
from tests.support.loopback import LoopbackServer, QuietHandler
from tests.support.records import store_of
from tests.support.sandbox import NO_METADATA, PATIENCE, wait_until
from tests.support.servers import free_port, serving

ACCESS_KEY, SECRET_KEY, TOKEN = "team-access-key", "team-secret-key", "team-bearer-token"
PRINCIPAL_HEADER = "X-Forwarded-Email"
SIGNING_KEY = "0123456789abcdef" * 4
KEYS = {"STORE_ID": ACCESS_KEY, "STORE_KEY": SECRET_KEY, "BROKER_PASS": TOKEN}


class Visit(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class _Handler(QuietHandler):
    protocol_version = "HTTP/1.1"

    def _answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.visits.append(visit := Visit(self.command, self.path, headers, body))
        status, content, *more = self.server.answer(visit)
        content = json.dumps(content) if isinstance(content, dict) else content
        content = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        for name, value in ({"content-length": len(content)} | dict(*more)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content * (self.command != "HEAD"))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _answer


class Site(LoopbackServer):
    """`answer` turns a visit into a status, a body and maybe headers."""

    def __init__(self, answer=lambda visit: (200, ""), authority=None):
        super().__init__(_Handler)
        self.answer, self.visits = answer, []
        if authority:
            self.url = self.url.replace("http", "https")
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def stall(self, visit):
        self.closed.wait(PATIENCE)
        return 200, ""


def add_record(roba, uploads_were_on=True):
    now = datetime.now(UTC)
    run = RunInfo(
        run_id=new_run_id(now),
        created_at=now,
        roba_version="0",
        repository=str(roba.project),
        git_folder=str(roba.project / ".git"),
        snapshot=None,
        argv=[],
        roles=[],
        limits={},
        assessment="NO_FINDINGS",
        fingerprints=[],
        cost_usd=None,
        uploads_were_on=uploads_were_on,
    )
    return store_of(roba).add(run, {RUN: run.model_dump_json().encode()})


def upload_to(roba, endpoint, **changes):
    """Writes the user file, with the settings of both backends."""
    roba.env |= KEYS
    store_of(roba)
    table = {
        "enabled": True,
        "endpoint": endpoint,
        "bucket": "runs",
        "path_style": True,
        "access_key_env": "STORE_ID",
        "secret_key_env": "STORE_KEY",
        "token_env": "BROKER_PASS",
    } | changes
    upload = {key: value for key, value in table.items() if value is not None}
    return roba.user_config(tomli_w.dumps({"vet": {"upload": upload}}))


def broker_variables(endpoint, **changes):
    names = {
        "principal_header": PRINCIPAL_HEADER,
        "signing_key": SIGNING_KEY,
        "listen_address": "127.0.0.1:0",
        "s3_endpoint": endpoint,
        "s3_bucket": "runs",
        "s3_path_style": "true",
        "s3_access_key": ACCESS_KEY,
        "s3_secret_key": SECRET_KEY,
    } | changes
    given = {f"ROBA_BROKER_{name.upper()}": str(v) for name, v in names.items() if v is not None}
    return given | NO_METADATA


class Broker:
    """`roba vet broker`, and a client that stands where the proxy would."""

    def __init__(self, roba, endpoint, env=(), **changes):
        self.log = roba.folder / f"broker-{secrets.token_hex(4)}.log"
        variables = broker_variables(endpoint, **changes) | dict(env)
        with self.log.open("w") as log:
            self.process = roba.start("vet", "broker", env=variables, stdout=log, stderr=log)

    def __enter__(self):
        def address():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"listening on (\S+)\n", self.log.read_text())

        self.url = wait_until(address)[1]
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=PATIENCE)
        return self

    def __exit__(self, *exception):
        self.http.close()
        self.process.kill()
        self.process.wait()

    def post(self, path, message, principal="ada@example.com"):
        headers = {PRINCIPAL_HEADER: principal.encode()}
        return self.http.post(f"/api/v1/roba/runs{path}", json=message, headers=headers)

    def declare(self, declared, **details):
        answer = self.post("", declared.model_dump(), **details)
        assert answer.status_code == 201, answer.text
        return answer.json()

    def complete(self, token, run_id="run-1", **details):
        return self.post(f"/{run_id}/complete", {"completion_token": token}, **details)

    def as_proxy(self, visit):
        """For a `Site`: checks the bearer token, and names the principal."""
        if visit.headers.get("authorization") != f"Bearer {TOKEN}":
            return 401, "unknown token"
        headers = {PRINCIPAL_HEADER: "ada@example.com"}
        answer = self.http.post(visit.path, content=visit.body, headers=headers)
        return answer.status_code, answer.content


class Minio(NamedTuple):
    url: str
    client: object

    def new_bucket(self):
        self.client.create_bucket(Bucket=(name := f"runs-{secrets.token_hex(4)}"))
        return name

    def objects(self, bucket):
        listed = self.client.list_objects_v2(Bucket=bucket).get("Contents", [])
        keys = (each["Key"] for each in listed)
        return {key: self.client.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}


@contextlib.contextmanager
def running_minio(folder):
    binary = os.environ.get("TEST_MINIO")
    assert binary, "set TEST_MINIO to a minio binary"
    address = f"127.0.0.1:{free_port()}"
    variables = {
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    command, url = [binary, "server", "--quiet", "--address", address, "data"], f"http://{address}"
    with serving(command, f"{url}/minio/health/cluster", folder, **variables):
        storage = Storage(endpoint=url, path_style=True)
        yield Minio(url, client_of(session_with([ACCESS_KEY, SECRET_KEY]), storage, {}))
