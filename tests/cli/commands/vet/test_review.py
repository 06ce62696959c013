"""`roba vet` as it is typed, through the real claude."""

import json

import pytest

from tests.support.model import Failure, Reply, say, tool_use
from tests.support.reviews import GUARD, cast, claim, found, make_change, role_of, ruled, submit


@pytest.fixture(autouse=True)
def _defect(roba, model):
    make_change(roba)
    cast(model, finder=submit(found(claim())), verifier=submit(ruled()))


def test_with_no_config_two_models_review_the_branch(roba, model):
    done = roba("vet").ok
    assert "## HIGH: Empty input divides by zero\n\n`stats.py:3`" in done.out
    assert done.err == ""
    assert [role_of(request) for request in model.requests] == ["finder", "verifier"]
    assert model.first.model != model.last.model
    assert (roba.git("status", "--porcelain"), roba.logs()) == ("", [])


def test_the_threshold_exits_3_with_the_report_on_stdout_and_one_error_on_stderr(roba):
    done = roba("vet", "--json", "--quick", "--max-severity", "high").fails(3)
    error = json.loads(done.err)["error"]
    assert (error["kind"], error["run_id"]) == ("findings", done.result["run_id"])
    assert done.result["findings"][0]["lines"] == [3]
    assert done.result["cost_usd"] > 0


def test_a_baseline_excuses_a_known_finding_once(roba, model):
    roba("vet", "--quick", "--format", "json", "-o", "../known.json").ok  # noqa: B018
    gated = ("vet", "--json", "--quick", "--max-severity=P1", "--baseline", "../known.json")
    assert roba(*gated).ok.result["findings"][0]["baselined"] is True
    model.script(submit(found(claim(), claim(title="Another defect there"))))
    assert [f["baselined"] for f in roba(*gated).fails(3).result["findings"]] == [True, False]


def test_a_model_that_only_talks_is_reminded_and_the_review_is_incomplete(roba, model):
    model.script(say("Looks good to me."))
    done = roba("vet", "--max-attempts", "2").fails(6, "incomplete", "did not submit")
    assert (done.out.startswith("# Incomplete"), len(model.requests)) == (True, 2)


def test_a_refused_key_is_no_verdict(roba, model):
    model.script(Failure(403, "permission_error"))
    assert roba("vet", "--json").fails(2).result["assessment"] == "INCOMPLETE_NO_SUBMISSION"


def test_the_panel_runs_from_the_lenses_to_the_judge(roba, model):
    drop = {"action": "drop", "reason": "disproved", "counter_evidence": GUARD}
    said = {"candidate": "C1", "explanation": "I read it."}
    cast(
        model,
        behavior_state_data=submit(found(claim())),
        failure_concurrency_lifecycle=submit(found()),
        security_contracts=submit(found()),
        coordinator=submit({"decisions": [said | drop]}),
        judge=submit({"appeals": [said | {"restore": True}]}),
    )
    assert "restored by the judge" in roba("vet", "--panel", "--role-models", "judge=haiku").ok.out
    assert (role_of(model.last), "haiku" in model.last.model) == ("judge", True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--quick", "--scope", "repo"], "--scope and --quick conflict"),
        (["--max-severity", "awful"], "--max-severity: use one of CRITICAL"),
        (["--max-verified", "-1"], "--max-verified"),
        (["--deadline", "soon"], "--deadline: use seconds"),
        (["--format", "sarif"], "conflict"),
        (["--baseline", "stats.py"], "is not a report"),
        (["--baseline", "absent.json"], "cannot read"),
        (["-o", "stats.py/report"], "cannot write"),
    ],
)
def test_a_wrong_command_is_refused_before_anything_is_spent(roba, model, arguments, words):
    assert words in roba("vet", "--json", *arguments).fails(64).error["message"]
    assert model.requests == []


@pytest.mark.parametrize(
    ("folder", "mode", "unread"),
    [("lib", 0o000, "lib/old.py"), ("lib", 0o600, "lib/old.py"), ("new", 0o000, "new")],
)
def test_a_folder_that_cannot_be_read_is_not_called_clean(roba, folder, mode, unread):
    roba.write("lib/old.py", "x = 1\n")
    roba.commit()
    roba.write(f"{folder}/old.py", "x = 2\n")
    (roba.project / folder).chmod(mode)
    line = ("vet", "--uncommitted-only", "--quick")
    refused, excused = roba.unprivileged(*line), roba.unprivileged(*line, "--exclude", folder)
    (roba.project / folder).chmod(0o700)
    refused.fails(6, f"{unread} was not read whole")
    assert f"`{unread}`: skipped (excluded)" in excused.ok.out


def test_a_malformed_finding_can_be_mended_and_costs_no_other(roba, model):
    first = found(claim(title="Sound"), claim(title="Mended", severity="major"))
    model.script(submit(first), submit(found(claim(title="Mended"))))
    review = roba("vet", "--quick", "--json").ok.result
    assert "Finding 2 does not meet the schema: severity" in model.last
    assert sorted(finding["title"] for finding in review["findings"]) == ["Mended", "Sound"]
    assert not review["degraded"]


def test_findings_that_are_submitted_one_by_one_all_count(roba, model):
    calls = [tool_use("mcp__roba__submit", found(claim(title=title))) for title in "AB"]
    model.script(Reply(calls, "tool_use"))
    findings = roba("vet", "--quick", "--json").ok.result["findings"]
    assert sorted(finding["title"] for finding in findings) == ["A", "B"]
