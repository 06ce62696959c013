"""`roba vet doctor`."""

import json
import re

import pytest

from roba.vet.config.tables import load_config
from roba.vet.doctor import check_uploads
from tests.support.model import Failure, say
from tests.support.records import store_of
from tests.support.reviews import submit, use
from tests.support.storage import add_record, upload_to


def obedient(request):
    if "Received. End your turn." in request:
        return say("bye")
    word = re.search(r'"(?:content|output|text)": "([0-9a-f]{8})["\\]', json.dumps(request.body))
    return (submit({"word": word[1]}) if word else use("get_word"))(request)


def checks_of(outcome):
    return {
        check["name"]: (check["status"], check["message"]) for check in outcome.result["checks"]
    }


def test_with_no_config_it_tries_both_of_claudes_models(roba, model):
    model.script(obedient)
    out = roba("vet", "doctor").ok.out
    assert out.count("it called a tool, read the result and submitted") == 2
    assert "opus by claude" in out
    assert len({request.model for request in model.requests}) == 2


def test_it_shows_profiles_credentials_and_models_but_no_key(roba, model):
    roba.commit()
    roba.user_config(f"""
        [inference.gateway]
        protocol = "chat"
        endpoint = "{model.url}/v1"
        model = "alpha-1"
        api_key_env = "GATEWAY_KEY"
        [vet.roles.default]
        profile = "gateway"
    """)
    model.listed = ["alpha-1", "beta-2"]
    model.script(obedient, obedient, submit({"word": "a guess"}))
    outcome = roba(
        "vet", "doctor", "--json", "--verifier-model=beta2", env={"GATEWAY_KEY": "sk-x9"}
    )
    checks = checks_of(outcome)
    assert (outcome.code, outcome.err, "sk-x9" in outcome.out) == (1, "", False)
    assert "profiles: gateway" in checks["config"][1]
    assert "credential: GATEWAY_KEY" in checks["finder"][1]
    names = ("finder models", "finder tools", "verifier models", "verifier tools", "git", "gate")
    assert [checks[name][0] for name in names] == ["ok", "ok", "warn", "fail", "ok", "ok"]
    assert "Did you mean `beta-2`" in outcome.out
    assert outcome.result["roles"][0]["models"] == model.listed


def test_it_tries_each_seat_of_the_panel_and_reports_a_rejected_key(roba, model):
    model.script(lambda request: Failure(401) if request.model == "b" else obedient(request))
    models = "--role-models=default=a,security_contracts=a+b"
    checks = checks_of(roba("vet", "doctor", "--json", "--panel", "--protocol=anthropic", models))
    failed = {name: message for name, (status, message) in checks.items() if status == "fail"}
    assert list(failed) == ["security_contracts 2 tools"]
    assert "ANTHROPIC_API_KEY" in failed["security_contracts 2 tools"]
    assert sum(name.endswith(" tools") for name in checks) == 6


def test_a_broken_config_or_a_missing_program_is_a_failed_check(roba, model):
    outcome = roba("vet", "doctor", "--protocol=goose", env={"ROBA_GOOSE_BIN": "/no/goose"})
    assert (outcome.code, "ROBA_GOOSE_BIN" in outcome.out) == (1, True)
    roba.user_config("[vet]\njobs = 0")
    outcome = roba("vet", "doctor", "--json")
    assert (outcome.code, checks_of(outcome)["config"][0], model.requests) == (1, "fail", [])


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
    verdict = check_uploads(load_config(None, roba.env), store_of(roba), roba.env)
    assert (verdict.status, site.visits) == (status, [])
    assert remedy in (verdict.remedy or "")


def test_the_doctor_reports_uploads_and_the_skill(roba):
    roba.user_config("vet.roles.default.protocol = 'chat'")  # it names no model, so none is tried
    checks = {each["name"]: each for each in roba("vet", "doctor", "--json").result["checks"]}
    assert checks["uploads"]["message"].startswith("automatic uploads are off")
    assert checks["skill"]["message"].startswith("not installed")
