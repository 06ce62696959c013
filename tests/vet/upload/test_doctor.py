import pytest

from roba.cli.app import App
from roba.cli.vet.doctor import check_uploads
from roba.vet.config import load_config
from tests.support.storage import add_record, upload_to


@pytest.mark.parametrize(
    ("changes", "is_pending", "status", "remedy"),
    [
        ({}, False, "ok", ""),
        ({}, True, "warn", "roba vet runs sync"),
        ({"secret_key_env": "UNSET"}, False, "warn", "UNSET is empty"),
        ({"secret_key_env": "UNSET", "enabled": False}, False, "ok", ""),
    ],
)
def test_uploads_are_judged_without_a_request(roba, site, changes, is_pending, status, remedy):
    upload_to(roba, site.url, **changes)
    add_record(roba, uploads_were_on=is_pending)
    verdict = check_uploads(App(roba.env), load_config(None, roba.env))
    assert (verdict.status, site.visits) == (status, [])
    assert remedy in (verdict.remedy or "")


def test_the_doctor_reports_uploads_and_the_skill(roba):
    roba.user_config("vet.roles.default.protocol = 'chat'")  # it names no model, so none is tried
    checks = {each["name"]: each for each in roba("vet", "doctor", "--json").result["checks"]}
    assert checks["uploads"]["message"].startswith("automatic uploads are off")
    assert checks["skill"]["message"].startswith("not installed")
