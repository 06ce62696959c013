import httpx2 as httpx
import pytest
from itsdangerous import URLSafeSerializer

from roba.vet.broker.grants import Grant, GrantSigner
from roba.vet.upload.protocol import Declaration
from tests.support.sandbox import wait_until
from tests.support.storage import ACCESS_KEY, SECRET_KEY, Broker, Site, add_record, upload_to

pytestmark = pytest.mark.s3

BUNDLE = b"the bundle's bytes"
OTHER = BUNDLE.upper()
DECLARED = Declaration.of("run-1", BUNDLE)


@pytest.fixture
def bucket(minio):
    return minio.new_bucket()


@pytest.fixture
def broker(roba, minio, bucket):
    with Broker(roba, minio.url, s3_bucket=bucket, s3_prefix="team") as started:
        yield started


def put(offer, content=BUNDLE, **changes):
    headers = {name: v for name, v in (offer["headers"] | changes).items() if v is not None}
    return httpx.put(offer["url"], content=content, headers=headers, trust_env=False)


def grant_in(offer):
    return Grant(**URLSafeSerializer("").loads_unsafe(offer["completion_token"])[1])


def test_a_client_with_a_token_alone_uploads_through_the_proxy(roba, minio, bucket, broker):
    with Site(broker.as_proxy) as proxy:
        upload_to(roba, proxy.url, backend="presigned")
        roba.env |= {"STORE_ID": None, "STORE_KEY": None}
        record = add_record(roba)
        roba("vet", "runs", "sync", env={"BROKER_PASS": "another"}).fails(2, "BROKER_PASS")
        (run,) = roba("vet", "runs", "sync", "--json").ok.result["runs"]
    ((key, content),) = minio.objects(bucket).items()
    assert (run["location"], content) == (f"s3://{bucket}/{key}", record.bundle.read_bytes())
    assert key.startswith(f"team/runs/{record.run.run_id}/")
    assert f"ada@example.com uploaded {run['location']}" in broker.log.read_text()


def test_each_grant_has_its_own_object_which_names_the_principal(minio, bucket, broker):
    for principal in ("ada@example.com", "zoë"):
        put(offer := broker.declare(DECLARED, principal=principal)).raise_for_status()
        assert broker.complete(offer["completion_token"], principal=principal).status_code == 200
    heads = (minio.client.head_object(Bucket=bucket, Key=key) for key in minio.objects(bucket))
    assert {head["Metadata"]["principal"] for head in heads} == {"ada@example.com", "zo%C3%AB"}


def test_another_instance_completes_what_one_began(roba, minio, bucket, broker):
    put(offer := broker.declare(DECLARED))
    identity = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    unset = {"s3_access_key": None, "s3_secret_key": None}
    with Broker(roba, minio.url, env=identity, s3_bucket=bucket, **unset) as second:
        assert second.complete(offer["completion_token"]).json()["sha256"] == DECLARED.sha256


def test_a_forged_token_is_refused(broker):
    put(offer := broker.declare(DECLARED))
    genuine = offer["completion_token"]
    claimed = GrantSigner("x" * 64).sign(grant_in(offer).model_copy(update={"principal": "bob"}))
    spliced = f"{claimed.rpartition('.')[0]}.{genuine.rpartition('.')[2]}"
    for forged in (claimed, spliced, claimed.rpartition(".")[0], "", "é.é"):
        answer = broker.complete(forged, principal="bob")
        assert (answer.status_code, answer.json()["error"]) == (
            403,
            "the token is not this broker's",
        )
    assert broker.complete(genuine).status_code == 200


def test_a_token_serves_only_its_principal_and_its_run(broker):
    put(offer := broker.declare(DECLARED))
    token = offer["completion_token"]
    assert broker.complete(token, principal="bob@example.com").status_code == 403
    assert broker.complete(token, run_id="run-2").status_code == 403
    assert broker.complete(token).status_code == 200


def test_the_token_and_the_url_expire(roba, minio, bucket):
    with Broker(roba, minio.url, s3_bucket=bucket, grant_lifetime="1s") as broker:
        offer = broker.declare(DECLARED)
        wait_until(lambda: "expired" in put(offer).text)
        wait_until(lambda: broker.complete(offer["completion_token"]).status_code == 410)


def test_the_store_takes_nothing_but_the_declared_bundle(minio, bucket, broker):
    offer = broker.declare(DECLARED)
    refused = [
        put(offer, OTHER),
        put(offer, OTHER, **{"x-amz-checksum-sha256": Declaration.of("a", OTHER).checksum}),
        put(offer, OTHER, **{"x-amz-checksum-sha256": None}),
        put(offer, BUNDLE * 2, **{"content-length": None}),
        put(offer, **{"x-amz-meta-principal": "bob"}),
    ]
    assert [answer.is_client_error for answer in refused] == [True] * 5
    assert minio.objects(bucket) == {}
    assert "PUT it first" in broker.complete(offer["completion_token"]).text


@pytest.mark.parametrize("kept", [{}, {"ChecksumAlgorithm": "SHA256"}], ids=["bare", "summed"])
def test_an_object_of_another_checksum_or_size_is_not_confirmed(minio, bucket, broker, kept):
    offer = broker.declare(DECLARED)
    for content, status, word in ((OTHER, 409, "checksum"), (b"x", 409, "size"), (BUNDLE, 200, "")):
        minio.client.put_object(Bucket=bucket, Key=grant_in(offer).key, Body=content, **kept)
        answer = broker.complete(offer["completion_token"])
        assert (answer.status_code, word in answer.json().get("error", "")) == (status, True)
