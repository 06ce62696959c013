import threading
import time

import pytest

from roba import UnavailableError, UnusableError
from roba.vet import Role
from roba.vet.config.options import LENSES
from roba.vet.runners.task import TooLongError
from tests.support.reviews import GUARD, claim, found
from tests.support.roles import reasons

BEHAVIOUR, RELIABILITY, SECURITY = LENSES


def decide(name, action, **more):
    return {"candidate": name, "action": action, "explanation": "I read it.", **more}


def disproved(name):
    return decide(name, "drop", reason="disproved", counter_evidence=GUARD)


def convened(roles, *decisions, script=None, **options):
    """C1 comes from the first lens, and C2 from the second."""
    usual = {
        BEHAVIOUR: found(claim(title="First")),
        RELIABILITY: found(claim(title="Second")),
        SECURITY: found(),
        "coordinator": {"decisions": list(decisions)},
        "judge": {"appeals": []},
    }
    return roles.review(usual | (script or {}), panel=True, **options)


def titles(findings):
    return sorted(finding.title for finding in findings)


def test_the_lenses_read_at_once_and_security_is_not_told_the_intent(roles):
    together = threading.Barrier(3, timeout=60)

    def meet(_):
        together.wait()
        return found()

    review = roles.review({"panel": meet}, panel=True, task="a harmless tidy-up", jobs=1)
    told = {t.seat.role: "harmless tidy-up" in t.instructions + t.prompt for t in roles.tasks}
    assert told == {BEHAVIOUR: True, RELIABILITY: True, SECURITY: False}
    assert len({task.prompt for task in roles.tasks}) == 3
    assert review.assessment == "NO_FINDINGS"


def test_no_pass_has_more_than_the_snapshots_tools(roles):
    convened(roles, decide("C1", "keep"), disproved("C2"))
    names = {tool.name for task in roles.tasks for tool in task.tools}
    assert names == {"read_file", "grep_repo", "list_files", "git_diff", "report_finding"}


def test_a_merge_keeps_one_finding_with_both_lenses_and_needs_no_judge(roles):
    review = convened(roles, decide("c1", "Keep", severity="P0"), decide("C2", "merge", into="C1"))
    (finding,) = review.findings
    assert (finding.personas, finding.severity) == ([BEHAVIOUR, RELIABILITY], "CRITICAL")
    assert [(d.drop_reason, d.merged_into) for d in review.dropped_findings] == [
        ("duplicate", finding.id)
    ]
    assert roles.of("judge") == []


def test_the_judge_sees_only_the_drops(roles):
    review = convened(roles, decide("C1", "keep"), disproved("C2"))
    (judge,) = roles.of("judge")
    assert ("Second" in judge.prompt, "assert rows" in judge.prompt) == (True, True)
    assert "First" not in judge.prompt
    assert judge.seat.model != roles.of("coordinator")[0].seat.model
    assert (titles(review.findings), reasons(review)) == (["First"], ["disproved"])


def test_the_judge_restores_a_drop_and_nothing_else(roles):
    appeals = [
        {"candidate": name, "restore": True, "explanation": "Another caller.", "confidence": 0.95}
        for name in ("C2", "C9")
    ]
    script = {"judge": {"appeals": [*appeals, "noise"]}}
    review = convened(roles, disproved("C1"), disproved("C2"), script=script)
    assert [(f.title, f.stage, f.confidence) for f in review.findings] == [
        ("Second", "judge", 0.95)
    ]
    assert reasons(review) == ["disproved"]


@pytest.mark.parametrize(
    "faulty",
    [
        [],
        ["noise"],
        [decide("C2", "drop")],
        [decide("C2", "drop", reason="disproved")],
        [decide("C2", "drop", reason="disproved", counter_evidence=GUARD | {"code_quote": "no"})],
        [decide("C2", "merge", into="C2")],
        [decide("C2", "merge", into="C7")],
    ],
)
def test_a_candidate_without_a_sound_decision_is_kept(roles, faulty):
    review = convened(roles, decide("C1", "keep"), *faulty)
    assert [(f.title, f.verdict.undecided) for f in review.findings] == [
        ("First", False),
        ("Second", True),
    ]
    assert roles.objections[0].startswith("The decision on C2")


def test_merges_in_a_circle_lose_nothing(roles):
    review = convened(roles, decide("C1", "merge", into="C2"), decide("C2", "merge", into="C1"))
    assert titles(review.findings) == ["First", "Second"]


def test_an_ungrounded_candidate_never_reaches_the_coordinator(roles):
    script = {
        BEHAVIOUR: found(claim(title="Invented", code_quote="nowhere()"), claim(title="First"))
    }
    review = convened(roles, decide("C1", "keep"), decide("C2", "keep"), script=script)
    assert "Invented" not in roles.of("coordinator")[0].prompt
    assert (len(review.findings), reasons(review)) == (2, ["ungrounded_code_quote"])


@pytest.mark.parametrize(
    ("options", "delivered"),
    [
        ({}, []),
        ({"min_severity": "P3"}, ["First"]),
        ({"min_confidence": 0.7}, ["Second"]),
        ({"all": True}, ["First", "Second"]),
    ],
)
def test_delivery_gates_on_priority_and_confidence(roles, options, delivered):
    small, unsure = decide("C1", "keep", severity="LOW"), decide("C2", "keep", confidence=0.7)
    review = convened(roles, small, unsure, **options)
    assert titles(review.findings) == delivered
    assert titles(review.findings + review.ungated_findings) == ["First", "Second"]


def test_delivery_merges_what_the_coordinator_kept_twice(roles):
    script = {RELIABILITY: found(claim(title="FIRST!"))}
    review = convened(roles, decide("C1", "keep"), decide("C2", "keep"), script=script)
    assert ([f.personas for f in review.findings], reasons(review)) == (
        [[BEHAVIOUR, RELIABILITY]],
        ["duplicate"],
    )


def test_the_coordinator_covers_a_failed_lens_and_the_review_is_degraded(roles):
    own = {"decisions": [], "findings": [claim(title="Its own")]}
    script = {"panel": found(), SECURITY: UnavailableError("overloaded"), "coordinator": own}
    review = roles.review(script, panel=True)
    instructions = roles.of("coordinator")[0].instructions
    assert ("### Security" in instructions, "### Behaviour" in instructions) == (True, False)
    assert (titles(review.findings), review.degraded, review.files_reviewed) == (
        ["Its own"],
        True,
        1,
    )
    review.raise_for_status()


def test_a_failed_judge_leaves_the_coordinators_findings_standing(roles):
    script = {"judge": UnusableError("no answer")}
    review = convened(roles, decide("C1", "keep"), disproved("C2"), script=script)
    assert (titles(review.findings), reasons(review)) == (["First"], ["disproved"])
    assert (review.degraded, review.incomplete) == (True, False)


def test_a_failed_coordinator_leaves_the_candidates_unverified(roles):
    review = convened(roles, script={"coordinator": UnusableError("no answer")})
    assert (titles(review.findings), review.verified) == (["First", "Second"], False)
    assert review.incomplete


def test_a_panel_of_which_nothing_worked_read_nothing(roles):
    review = roles.review({"panel": UnavailableError("spend limit")}, panel=True)
    assert (review.assessment, review.coverage[0].status) == ("INCOMPLETE_NO_SUBMISSION", "skipped")


def test_a_lens_with_two_models_is_covered_if_one_works(roles):
    def only_b(task):
        return found() if task.seat.model != "a" else UnusableError("no answer")

    review = roles.review({"panel": only_b}, panel=True, roles={SECURITY: Role(model="a+b")})
    assert sorted(task.seat.model for task in roles.of(SECURITY)) == ["a", "b"]
    assert (roles.of("coordinator"), review.degraded, review.incomplete) == ([], True, False)


@pytest.mark.parametrize(
    ("budget", "minutes"), [(0, (15, 10, 5)), ("14m", (7, 14 * 2 / 3, 5)), ("6m", (3, 4, 5))]
)
def test_time_is_shared_out_and_each_pass_is_warned_before_its_end(
    roles, monkeypatch, budget, minutes
):
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    convened(roles, disproved("C1"), disproved("C2"), time_budget=budget)
    limits = [roles.of(role)[0].limits for role in (SECURITY, "coordinator", "judge")]
    assert [each.ends_at / 60 for each in limits] == pytest.approx(minutes)
    warnings = [(each.ends_at - each.wrap_up_at) / 60 for each in limits]
    assert warnings == pytest.approx([min(2, m / 3) if m != 5 else 2 for m in minutes])
    assert {each.reminders for each in limits} == {1}


def test_a_finding_is_not_lost_to_a_worse_duplicate_that_is_too_unsure_to_deliver(roles):
    unsure = decide("C1", "keep", severity="CRITICAL", confidence=0.5)
    script = {RELIABILITY: found(claim(title="First"))}
    review = convened(roles, unsure, decide("C2", "keep"), script=script, max_severity="HIGH")
    assert ([f.severity for f in review.blocking], reasons(review)) == (["HIGH"], ["duplicate"])


def test_a_failure_on_a_batch_does_not_count_once_its_halves_are_read(roles):
    def once(error):
        answers = [error]
        return lambda _: answers.pop() if answers else found()

    script = {
        BEHAVIOUR: once(TooLongError("too long")),
        RELIABILITY: once(UnavailableError("overloaded")),
        SECURITY: found(),
    }
    review = roles.review(script, panel=True)
    assert (review.assessment, review.degraded) == ("NO_FINDINGS", False)


def test_a_merge_does_not_bury_the_worse_finding(roles):
    mild = {BEHAVIOUR: found(claim(title="First", severity="LOW", confidence=0.5))}
    review = convened(roles, decide("C1", "keep"), decide("C2", "merge", into="C1"), script=mild)
    assert [(f.title, f.severity, f.confidence) for f in review.findings] == [
        ("First", "HIGH", 0.9)
    ]
