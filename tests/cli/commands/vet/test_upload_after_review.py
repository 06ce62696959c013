"""The automatic upload."""

import json
import os

import pytest

from roba.vet.upload.state import upload_status
from tests.support.records import store_of
from tests.support.reviews import AFTER, cast, claim, found, make_change, submit
from tests.support.sandbox import finish, wait_until
from tests.support.storage import KEYS, upload_to

REVIEW = ("vet", "--quick", "--json", "--max-severity", "HIGH")


@pytest.fixture(autouse=True)
def change(roba, model):
    make_change(roba)
    cast(model, finder=submit(found(claim())))


def test_the_report_is_out_before_the_upload_ends(roba, site):
    site.answer = site.stall
    upload_to(roba, site.url)
    process = roba.start(*REVIEW)
    wait_until(lambda: site.visits)
    os.set_blocking(process.stdout.fileno(), False)
    report = json.loads(process.stdout.read())["result"]
    site.closed.set()
    assert finish(process).code == 3
    (record,) = store_of(roba).records()
    assert upload_status(record)[:2] == (report["run_id"], "uploaded")
    assert site.visits[0].body == record.bundle.read_bytes()


@pytest.mark.parametrize("changes", [{"timeout": "300ms"}, {"bucket": None}], ids=["slow", "gap"])
def test_a_failed_upload_changes_neither_report_nor_exit(roba, site, changes):
    site.answer = site.stall
    upload_to(roba, site.url, **changes)
    outcome = roba("vet", "--quick", "--json").ok
    assert len(outcome.result["findings"]) == 1
    assert "pending for `roba vet runs sync`" in outcome.err
    assert upload_status(store_of(roba).records()[0]).state == "pending"


def test_a_destination_alone_uploads_nothing(roba, site):
    upload_to(roba, site.url, enabled=None)
    roba(*REVIEW).fails(3)
    assert (site.visits, upload_status(store_of(roba).records()[0]).state) == ([], "local")


def test_no_upload_secret_reaches_a_record(roba, site):
    upload_to(roba, site.url, token="a-literal-token")
    secrets = [*KEYS.values(), "a-literal-token"]
    roba.write("stats.py", f"{AFTER}# pasted: {' '.join(secrets)}\n")
    roba(*REVIEW).fails(3)
    files = store_of(roba).folder.rglob("*.*")
    kept = b"".join(file.read_bytes() for file in files if file.is_file())
    assert b"# pasted: " in kept
    assert [secret for secret in secrets if secret.encode() in kept] == []


def test_a_commit_does_not_wait_for_its_upload(roba, model, site):
    cast(model, finder=submit(found()))
    site.answer = site.stall
    upload_to(roba, site.url, timeout="10m")
    assert roba("vet", "gate", "enable").ok
    roba.write("roba/__init__.py", "raise SystemExit('the checkout was imported')\n")
    roba.commit()
    (record,) = store_of(roba).records()
    wait_until(lambda: site.visits)
    assert upload_status(record).state == "pending"
    site.closed.set()
    wait_until(lambda: upload_status(record).state == "uploaded" and not roba.processes())
