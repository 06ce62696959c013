import hashlib

import pytest

from tests.support.records import store_of
from tests.support.reviews import cast, found, make_change, submit
from tests.support.storage import add_record, upload_to

pytestmark = pytest.mark.s3


def test_a_review_ends_up_in_the_bucket_under_its_digest(roba, model, minio):
    make_change(roba)
    cast(model, finder=submit(found()))
    upload_to(roba, minio.url, bucket=(bucket := minio.new_bucket()), prefix="équipe a+b")
    assert "not uploaded" not in roba("vet", "--quick").ok.err
    bundle = store_of(roba).records()[0].bundle.read_bytes()
    key = f"équipe a+b/sha256/{hashlib.sha256(bundle).hexdigest()}.tar.zst"
    assert minio.objects(bucket) == {key: bundle}


def test_a_run_stays_pending_until_the_key_is_right(roba, minio):
    upload_to(roba, minio.url, bucket=(bucket := minio.new_bucket()))
    record = add_record(roba)
    roba("vet", "runs", "sync", env={"STORE_KEY": "another-key"}).fails(2, "SignatureDoesNotMatch")
    assert minio.objects(bucket) == {}
    assert roba("vet", "runs", "sync").ok
    assert list(minio.objects(bucket).values()) == [record.bundle.read_bytes()]
    assert roba("vet", "runs", "status", "--json").result["runs"][0]["error"] is None


def test_a_missing_bucket_is_named_as_such(roba, minio):
    upload_to(roba, minio.url, bucket="absent")
    add_record(roba)
    roba("vet", "runs", "sync").fails(1, "NoSuchBucket")
