"""`roba vet runs status` and `sync`."""

import json

from roba.vet.upload.state import upload_status
from tests.support.storage import ACCESS_KEY, add_record, upload_to


def states(*records):
    return [upload_status(record).state for record in records]


def test_runs_from_before_the_opt_in_go_only_when_asked_for(roba, site):
    upload_to(roba, site.url, enabled=False)
    old, new = add_record(roba, uploads_were_on=False), add_record(roba)
    assert "1 recorded with uploads off" in roba("vet", "runs", "sync").ok.out
    status = roba("vet", "runs", "status", "--json").ok.result
    assert [(run["run_id"], run["state"]) for run in status["runs"]] == [
        (new.run.run_id, "uploaded"),
        (old.run.run_id, "local"),
    ]
    assert (status["enabled"], status["destination"]) == (False, f"s3://runs at {site.url}")
    result = roba("vet", "runs", "sync", "--include-existing", "--json").ok.result
    assert (result["uploaded"], len(result["runs"])) == (2, 1)
    assert [visit.body for visit in site.visits] == [r.bundle.read_bytes() for r in (new, old)]


def test_a_named_run_goes_alone_to_the_named_configs_store(roba, site):
    config = upload_to(roba, site.url).rename(roba.project / "team.toml")
    named, other = add_record(roba, uploads_were_on=False), add_record(roba)
    assert roba("vet", "runs", "sync", named.run.run_id[-8:], "--config", config).ok
    assert states(named, other) == ["uploaded", "pending"]


def test_one_damaged_run_does_not_hold_back_the_others(roba, site):
    upload_to(roba, site.url)
    damaged, sound = add_record(roba), add_record(roba)
    damaged.bundle.unlink()
    roba("vet", "runs", "sync").fails(1, "1 of 2 not uploaded", damaged.bundle)
    assert states(damaged, sound) == ["pending", "uploaded"]
    assert str(damaged.bundle) in roba("vet", "runs", "status").ok.out


def test_a_rejected_key_ends_the_sync_at_once(roba, site):
    upload_to(roba, site.url, backend="presigned")
    site.answer = lambda _: (401, "who?")
    add_record(roba)
    add_record(roba)
    error = roba("vet", "runs", "sync", "--json").fails(2).error
    assert ([run["state"] for run in error["runs"]], len(site.visits)) == (["pending"] * 2, 1)


def test_a_checkout_cannot_name_the_destination(roba, site):
    upload_to(roba, site.url).rename(roba.project / "roba.toml")
    add_record(roba)
    roba("vet", "runs", "sync").fails(78, "roba config init --from URL")
    assert site.visits == []


def test_nothing_of_the_users_aws_set_up_is_used(roba, site):
    upload_to(roba, site.url)
    add_record(roba)
    roba.write("~/.aws/config", "this does not parse")
    roba.write("~/.aws/credentials", "[default]\naws_access_key_id=a\naws_secret_access_key=b")
    aws = {
        "AWS_PROFILE": "absent",
        "AWS_ACCESS_KEY_ID": "ambient",
        "AWS_SECRET_ACCESS_KEY": "ambient",
        "AWS_SESSION_TOKEN": "ambient",
        "AWS_DEFAULT_REGION": "ambient",
        "AWS_USE_FIPS_ENDPOINT": "true",
        "AWS_ENDPOINT_URL": f"{site.url}/ambient",
    }
    roba("vet", "runs", "sync", env=aws | {"STORE_ID": None}).fails(78, "STORE_ID is empty")
    assert roba("vet", "runs", "sync", env=aws).ok
    (put,) = site.visits
    assert f"Credential={ACCESS_KEY}/" in put.headers["authorization"]
    assert "ambient" not in json.dumps([put.path, put.headers])
