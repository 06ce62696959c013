"""A serious finding is never lost in silence."""

import contextlib

import pytest

from roba import UnusableError
from roba.vet import Role, ToolError
from roba.vet.reports import FORMATS
from tests.support.reviews import FIX, GUARD, QUOTE, claim, found, ruled
from tests.support.roles import reasons, run_tool

CALL = 'charge(\n    user,\n    amount=total,\n    unit="cents",\n)\n'
INVENTED = claim(title="Lost money", code_quote="return invented()")


def twice(first, second):
    """A model that submits, is objected to, and submits again."""

    def answer(task):
        assert task.objection(task.output.model_validate(first))
        return second

    return answer


@pytest.mark.parametrize(
    "slip",
    [
        {"code_quote": 'charge(user, amount=total, unit="cents")'},
        {"code_quote": "charge(user, amount=total, unit='cents');"},
        {"code_quote": CALL, "file": "src/billing.py"},
    ],
)
def test_a_slip_in_a_quote_or_a_path_costs_no_finding(roles, roba, slip):
    roba.write("pay.py", f"import bank\n{CALL}")
    script = {"finder": found(claim(**{"file": "pay.py"} | slip))}
    (finding,) = roles.review(script, quick=True, max_severity="HIGH").blocking
    assert (finding.file, finding.start_line, finding.code_quote) == ("pay.py", 2, CALL.rstrip())
    assert roles.objections == []


@pytest.mark.parametrize("words", [{"title": "Lost money"}, {"title": "New", "description": "New"}])
def test_a_quote_that_is_mended_leaves_no_trace(roles, words):
    review = roles.review({"finder": twice(found(INVENTED), found(claim(**words)))}, quick=True)
    assert (len(review.findings), reasons(review), review.degraded) == (1, [], False)


@pytest.mark.parametrize(
    "answer",
    [
        found(INVENTED),
        twice(found(INVENTED), found()),
        twice(found(INVENTED), found(claim(title="Other", severity="LOW"))),
        found(claim(title="Lost money", confidence=90)),
        found(claim(title="Lost money", severity="blocker")),
    ],
)
def test_a_serious_claim_that_cannot_be_checked_fails_the_threshold(roles, answer):
    review = roles.review({"finder": answer}, quick=True, max_severity="HIGH")
    with pytest.raises(UnusableError, match="Lost money"):
        review.raise_for_status()
    assert all("Lost money" in report(review) for report in FORMATS.values())
    assert review.pieces_read == {}


def test_a_sound_finding_in_new_words_is_no_mend_of_its_neighbour(roles):
    lost = INVENTED | {"description": "The total is dropped."}
    script = {"finder": twice(found(lost, claim()), found(claim(reasoning="Once more.")))}
    assert "Lost money" in roles.review(script, quick=True).held_back[0]


def test_a_small_claim_that_cannot_be_checked_fails_nothing(roles):
    script = {"finder": found(INVENTED | {"severity": "LOW"})}
    review = roles.review(script, quick=True, max_severity="HIGH")
    assert (review.incomplete, review.degraded, review.held_back) == (False, False, [])


@pytest.mark.parametrize(
    ("second", "suggestion"),
    [
        (found(claim()), FIX),
        (found(claim(fixed_code=None)), None),
        (found(), None),
        (found(claim(code_quote="spoilt()")), None),
    ],
)
def test_a_missing_fix_is_asked_for_and_the_finding_delivered_either_way(roles, second, suggestion):
    script = {"finder": twice(found(claim(fixed_code=None)), second), "verifier": ruled()}
    review = roles.review(script, max_severity="HIGH")
    assert ([f.suggestion for f in review.blocking], reasons(review)) == ([suggestion], [])
    assert all("Empty input divides by zero" in report(review) for report in FORMATS.values())


def test_an_empty_fix_is_asked_for_too(roles):
    script = {"finder": twice(found(claim(fixed_code="")), found(claim()))}
    assert [f.suggestion for f in roles.review(script, quick=True).findings] == [FIX]


@pytest.mark.parametrize("evidence", [None, GUARD])
@pytest.mark.parametrize("role", ["verifier", "coordinator", "judge"])
def test_a_severity_falls_below_the_threshold_only_with_a_quote(roles, role, evidence):
    said = {"candidate": "C1", "explanation": "Rare."}
    lower = said | {"severity": "MEDIUM", "counter_evidence": evidence}
    drop = said | {"action": "drop", "reason": "speculative"}
    script = {
        "panel": found(),
        **dict.fromkeys(("finder", "security_contracts"), found(claim())),
        "verifier": ruled(recalibrated_severity="MEDIUM", evidence=evidence),
        "coordinator": {"decisions": [drop if role == "judge" else lower | {"action": "keep"}]},
        "judge": {"appeals": [lower | {"restore": True}]},
    }
    review = roles.review(script, panel=role != "verifier", max_severity="HIGH")
    assert len(review.blocking) == (not evidence)
    assert ("lowered from HIGH" in FORMATS["markdown"](review)) == bool(evidence)


@pytest.mark.parametrize(("severity", "limit"), [("CRITICAL", None), ("LOW", "LOW")])
def test_a_serious_claim_gets_a_verdict_however_unsure_it_is(roles, severity, limit):
    claims = found(claim(severity=severity, confidence=0.3), claim(severity="INFO", confidence=0.5))
    claims["findings"][1]["title"] = "A lesser one"
    review = roles.review({"finder": claims, "verifier": ruled()}, max_severity=limit)
    assert [(f.severity, f.verdict.status) for f in review.findings] == [(severity, "confirmed")]
    assert reasons(review) == ["below_confidence_floor"]


@pytest.mark.parametrize(
    ("ruling", "assessment"),
    [
        (ruled(evidence={"file": "stats.py", "code_quote": QUOTE}), "FINDINGS_PRESENT"),
        (ruled("refuted", evidence=GUARD), "NO_FINDINGS"),
        (ruled(), "CLAIMS_HELD_BACK"),
        (ruled("refuted"), "CLAIMS_HELD_BACK"),
    ],
)
def test_the_verifier_can_place_or_refute_a_serious_claim_that_misquotes(roles, ruling, assessment):
    review = roles.review({"finder": found(INVENTED | {"file": "x.py"}), "verifier": ruling})
    assert (review.assessment, review.degraded) == (assessment, assessment == "CLAIMS_HELD_BACK")
    assert [(f.file, f.start_line) for f in review.findings] in ([], [("stats.py", 3)])


def test_a_finding_without_a_fix_is_not_taken_for_another_of_its_title(roles):
    other = claim(file="report.py", code_quote="    assert rows")
    script = {"finder": twice(found(claim(fixed_code=None)), found(other))}
    assert len(roles.review(script, quick=True).findings) == 2


def test_a_flawed_claim_that_was_reported_on_the_way_is_kept(roles):
    def report_then_forget(task):
        with contextlib.suppress(ToolError):
            run_tool(task, "report_finding", INVENTED)
        return found()

    review = roles.review({"finder": report_then_forget}, interactive=True, interactive_min_files=0)
    assert (reasons(review), review.degraded) == (["ungrounded_code_quote"], True)


def test_a_claim_that_is_made_twice_counts_at_its_worst(roles):
    script = {"finder": found(claim(severity="CRITICAL"), claim(severity="LOW"))}
    assert [f.severity for f in roles.review(script, quick=True).findings] == ["CRITICAL"]


def test_the_coordinators_own_finding_outlives_its_second_submission(roles):
    first = {"decisions": [], "findings": [claim(title="Its own")]}
    keep = {"decisions": [{"candidate": "C1", "action": "keep", "explanation": "Read."}]}
    lens = {"security_contracts": found(claim()), "panel": found()}
    review = roles.review(lens | {"coordinator": twice(first, keep)}, panel=True)
    assert "Its own" in [finding.title for finding in review.findings]


@pytest.mark.parametrize("panel", [False, True])
def test_every_format_names_a_serious_finding_that_is_too_unsure(roles, panel):
    unsure, keep = found(claim(confidence=0.55)), {"action": "keep", "explanation": "Read."}
    script = {"panel": found(), "finder": unsure, "security_contracts": unsure}
    script["coordinator"] = {"decisions": [keep | {"candidate": "C1"}]}
    review = roles.review(script, panel=panel, quick=not panel, max_severity="HIGH")
    assert (review.findings, review.assessment) == ([], "CLAIMS_HELD_BACK")
    assert [n for n, report in FORMATS.items() if "divides by zero" not in report(review)] == []


@pytest.mark.parametrize(
    ("options", "delivered"),
    [({}, 1), ({"min_severity": "HIGH"}, 0), ({"min_severity": "P1", "max_severity": "LOW"}, 1)],
)
def test_min_severity_serves_any_review_but_hides_nothing_that_fails_it(roles, options, delivered):
    review = roles.review({"finder": found(claim(severity="LOW"))}, quick=True, **options)
    assert (len(review.findings), len(review.ungated_findings)) == (delivered, 1 - delivered)


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"min_confidence": 0.9}, "--min-confidence has no effect without --panel"),
        ({"quick": True, "max_verified": 3}, "--max-verified has no effect without a verifier"),
        ({"panel": True, "mode": "prose"}, "--mode has no effect with --panel"),
        ({"roles": {"judge": Role(model="haiku")}}, "this review has no judge"),
    ],
)
def test_an_option_that_has_no_effect_says_so(roles, options, note):
    (said,) = roles.review({"panel": found()}, **options).notes
    assert said.startswith(note)
