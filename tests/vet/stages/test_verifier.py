import threading

import pytest

from roba import AuthError, UnusableError
from tests.support.reviews import GUARD, claim, found, ruled
from tests.support.roles import reasons


def verified(roles, ruling, **options):
    return roles.review({"finder": found(claim()), "verifier": ruling}, **options)


def several(count):
    return found(*(claim(title=f"Defect {number}") for number in range(count)))


def test_the_verifier_is_another_model_and_does_not_see_the_reasoning(roles):
    verified(roles, ruled())
    finder, verifier = roles.tasks
    assert finder.seat.model != verifier.seat.model
    assert "Empty input divides by zero" in verifier.prompt
    assert "-    if not values:" in verifier.prompt
    assert "private train of thought" not in verifier.instructions + verifier.prompt


def test_a_refutation_that_cites_code_drops_the_finding(roles):
    review = verified(roles, ruled("refuted", evidence=GUARD))
    assert (review.assessment, reasons(review)) == ("NO_FINDINGS", ["refuted_by_verifier"])
    assert review.dropped_findings[0].counter_evidence.start_line == 2


@pytest.mark.parametrize(
    "evidence",
    [
        None,
        "trust me",
        {"file": "report.py", "code_quote": "if rows is None: return"},
        {"file": "report.py", "code_quote": ")"},
        {"file": "report.py", "code_quote": "return"},
        {"file": "stats.py", "code_quote": "    if not values:"},  # the change took it out
    ],
)
def test_a_refutation_without_such_code_leaves_the_finding_gating(roles, evidence):
    ruling = ruled("refuted", evidence=evidence)
    review = verified(roles, ruling, max_severity="high")
    assert review.blocking[0].verdict.undecided
    assert "needs `evidence`" in roles.objections[0]


@pytest.mark.parametrize(
    ("status", "offered", "severity"),
    [
        ("confirmed", "low", "LOW"),
        ("confirmed", "CRITICAL", "HIGH"),
        ("insufficient_context", "LOW", "HIGH"),
    ],
)
def test_severity_only_falls_and_only_on_confirmation(roles, status, offered, severity):
    review = verified(roles, ruled(status, recalibrated_severity=offered))
    assert review.findings[0].severity == severity


def test_a_failed_verifier_keeps_the_finding_and_the_review_is_incomplete(roles):
    review = verified(roles, UnusableError("it did not submit"))
    assert (review.findings[0].verdict.undecided, review.incomplete) == (True, True)
    assert not review.verified


def test_findings_are_verified_at_once(roles):
    together = threading.Barrier(3, timeout=60)

    def meet(_):
        together.wait()
        return ruled()

    assert len(roles.review({"finder": several(3), "verifier": meet}).findings) == 3


def test_past_the_cap_the_worst_are_verified_and_the_rest_stay(roles):
    claims = found(claim(title="Small", severity="LOW"), claim(title="Large"))
    review = roles.review({"finder": claims, "verifier": ruled()}, max_verified=1)
    assert [(f.title, f.verdict.undecided) for f in review.findings] == [
        ("Large", False),
        ("Small", True),
    ]
    assert (review.verified, review.incomplete) == (False, False)


def test_a_rejected_key_is_not_tried_for_every_finding(roles):
    review = roles.review({"finder": several(5), "verifier": AuthError("401")}, jobs=1)
    assert (len(roles.of("verifier")), len(review.findings)) == (1, 5)


def test_the_roles_share_one_token_budget(roles):
    def costly(task):
        task.meter.usage.add("m", task.meter.usage.tokens._replace(input=50_000))
        return found(claim())

    review = roles.review({"finder": costly, "verifier": ruled()}, max_total_tokens=50_000)
    assert (roles.of("verifier"), review.stop_reason, review.incomplete) == (
        [],
        "token_budget",
        True,
    )


def test_usage_and_cost_add_up_over_the_passes(roles):
    review = verified(roles, ruled())
    assert (review.usage["input"], review.usage["output"]) == (2000, 200)
    assert (review.cost_usd, review.cost_is_partial) == (pytest.approx(0.003), False)


def test_a_line_of_single_letters_refutes_nothing(roles, roba):
    roba.write("letters.py", "x = 1\n")
    ruling = ruled("refuted", evidence={"file": "letters.py", "code_quote": "x = 1"})
    assert verified(roles, ruling).findings[0].verdict.undecided
