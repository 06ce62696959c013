"""`roba vet` as it is typed, through the real claude."""

import json
import signal

import pytest

from tests.support.model import Failure, Reply, say, stall, tool_use
from tests.support.reviews import GUARD, cast, claim, found, make_change, role_of, ruled, submit
from tests.support.sandbox import finish, wait_until
from tests.support.screen import watch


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


def test_a_model_is_asked_for_a_quote_again_and_for_a_fix(roba, model):
    flawed = found(claim(code_quote="total / count"), claim(title="No fix", fixed_code=None))
    model.script(submit(flawed), submit(found(claim())))
    review = roba("vet", "--quick", "--json", "--max-severity=HIGH").fails(3).result
    assert "Finding 1 cannot be placed" in model.last
    assert "Finding 2 has no `fixed_code`" in model.last
    assert (len(review["findings"]), review["dropped_findings"]) == (2, [])


@pytest.mark.parametrize(("limit", "code"), [("HIGH", 3), ("CRITICAL", 1)])
def test_a_report_that_cannot_be_written_is_printed_and_its_verdict_stands(roba, limit, code):
    done = roba("vet", "--quick", "--max-severity", limit, "-o", "/dev/full")
    assert "divides by zero" in done.fails(code, "cannot write /dev/full").out


def test_a_cancelled_review_leaves_a_record_of_what_it_had(roba, model):
    cast(model, finder=submit(found(claim())), verifier=stall())
    process = roba.start("vet", "--json")
    wait_until(lambda: len(model.requests) == 2)
    process.send_signal(signal.SIGTERM)
    run_id = finish(process).fails(143).error["run_id"]
    kept = roba("vet", "runs", "show", run_id, "--json").ok.result
    assert (kept["failure"]["kind"], kept["verified"]) == ("cancelled", False)
    assert [finding["severity"] for finding in kept["findings"]] == ["HIGH"]


def test_a_dry_run_asks_nobody_and_leaves_nothing(roba, model):
    roba.write("logo.png", b"\x89PNG\0")
    plan = roba("vet", "--dry-run", "--json").ok.result
    assert [(f["path"], f["skipped"]) for f in plan["files"]] == [
        ("logo.png", "binary"),
        ("stats.py", None),
    ]
    done = roba("vet", "--dry-run", "--max-budget-usd", "0.001").ok
    assert ("1 file in 1 batch" in done.out, "would be incomplete" in done.err) == (True, True)
    assert (model.requests, roba("vet", "runs", "--json").ok.result) == ([], [])


def test_the_last_screen_has_the_findings_and_their_count(roba):
    for number in range(60):
        roba.write(f"more{number}.py", "x = 1\n")
    lines = watch(roba, "vet", "--quick", env={"ROBA_NO_HOOK": "1"}).lines
    assert "more59.py" not in "".join(lines)
    assert "1 finding, 61 of 61 files read" in "".join(lines[-8:])
    assert "HIGH stats.py:3 Empty input divides by zero" in "".join(lines[-8:])
