"""`--since`: what is read again, and what becomes of the earlier findings."""

import pytest

from roba import UnusableError, UsageError
from roba.vet.reports.wording import headline
from tests.support.reviews import AFTER, FIX, GUARD, QUOTE, claim, found, ruled
from tests.support.roles import reasons

NOTHING = {"finder": found(), "verifier": ruled()}
RENAMED = {"file": "stats.py", "code_quote": "    return total / len(numbers)"}


@pytest.fixture
def earlier(roles, roba):
    """Makes a report, and gives the review that goes on from it."""

    def make(script=None, **options):
        first = roles.review(script or {"finder": found(claim()), "verifier": ruled()}, **options)
        path = roba.write("../earlier.json", first.model_dump_json())

        def go_on(script=NOTHING, **options):
            roles.tasks.clear()
            return roles.review(script, since=str(path), max_severity="HIGH", **options)

        return go_on

    return make


def states(review):
    return [f.status for f in review.findings] + ["fixed"] * len(review.fixed_findings)


def added(roles):
    lines = (line for task in roles.of("finder") for line in task.prompt.splitlines())
    return [line[1:] for line in lines if line.startswith("+")]


def test_only_what_is_new_is_read_and_an_open_finding_still_fails(earlier, roles, roba):
    go_on = earlier()
    roba.write("new.py", "x = eval(text)\n")
    fresh = claim(title="Runs its input", file="new.py", code_quote="x = eval(text)")
    review = go_on({"finder": found(fresh), "verifier": ruled()})
    assert (added(roles), len(roles.of("verifier"))) == (["x = eval(text)"], 2)
    assert headline(review) == "2 findings (1 new, 1 open, 0 fixed), 2 of 2 files read"
    assert (len(review.blocking), review.since.unchanged) == (2, ["stats.py"])


def test_a_commit_and_a_rebase_make_nothing_new(earlier, roles, roba):
    roba.write("draft.py", "x = 1\n")
    go_on = earlier()
    roba.commit()
    roba.git("switch", "--quiet", "main")
    roba.write("theirs.py", "y = 2\n")
    roba.commit()
    roba.git("rebase", "--quiet", "main", "feature")
    assert (states(go_on()), roles.of("finder")) == (["open"], [])


def test_what_a_failed_review_did_not_read_is_read(earlier, roles):
    go_on = earlier({"finder": UnusableError("cut off")})
    assert not go_on().incomplete
    assert QUOTE in added(roles)


def test_an_open_finding_follows_its_code_to_another_line_and_file(earlier, roba):
    go_on = earlier()
    roba.git("mv", "stats.py", "maths.py")
    roba.write("maths.py", "import os\n\n" + AFTER)
    (finding,) = go_on(quick=True).findings
    assert (finding.status, finding.file, finding.start_line) == ("open", "maths.py", 5)


@pytest.mark.parametrize(
    ("line", "verifier", "state"),
    [
        (FIX, ruled("refuted"), "fixed"),
        (FIX, ruled(), "fixed"),  # it can show no code that has the defect
        ("    raise NotImplementedError", ruled(), "fixed"),
        (RENAMED["code_quote"], ruled(), "open"),
        (FIX, ruled("insufficient_context"), "open"),
        (FIX, UnusableError("no answer"), "open"),
        (FIX, None, "fixed"),
        (RENAMED["code_quote"], ruled(evidence=RENAMED), "open"),
        (f"{QUOTE}  # fine", None, "open"),
        (f"    assert values\n{QUOTE}", ruled("refuted", evidence=GUARD), "fixed"),
        (f"    assert values\n{QUOTE}", ruled("refuted"), "open"),
    ],
)
def test_after_an_edit_a_finding_is_open_or_fixed(earlier, roba, line, verifier, state):
    go_on = earlier()
    roba.write("stats.py", AFTER.replace(QUOTE, line))
    review = go_on({"finder": found(), "verifier": verifier}, quick=not verifier)
    assert (states(review), bool(review.blocking)) == ([state], state == "open")
    assert bool(review.held_back) == (verifier == ruled() and state == "fixed")


def test_a_claim_that_was_held_back_is_named_until_it_gets_a_verdict_or_an_edit(earlier, roba):
    unsure = {"finder": found(claim(confidence=0.5))}
    go_on = earlier(unsure, quick=True)
    assert "divides by zero" in go_on(quick=True).held_back[0]
    roba.write("stats.py", AFTER + "x = 1\n")
    assert reasons(go_on(unsure, quick=True)) == ["below_confidence_floor"]
    assert ((verified := go_on()).held_back, len(verified.blocking)) == ([], 1)
    roba.write("stats.py", AFTER.replace(QUOTE, FIX))
    assert go_on(quick=True).held_back == []


@pytest.mark.parametrize(
    ("first", "second", "is_read_again"),
    [
        ({"quick": True}, {}, True),
        ({"no_verify": True}, {}, True),
        ({}, {"interactive": True}, True),
        ({}, {"panel": True}, True),
        ({}, {"instructions": [__file__]}, True),
        ({}, {"quick": True}, False),
        ({"panel": True}, {"interactive": True}, False),
    ],
)
def test_a_shallower_review_does_not_count_as_read(earlier, roles, first, second, is_read_again):
    review = earlier({"panel": found()}, **first)({"panel": found()}, **second)
    assert (bool(roles.tasks), "all is read again" in str(review.notes)) == (is_read_again,) * 2


def test_another_defect_on_the_line_of_an_open_finding_is_new(earlier, roba):
    go_on = earlier()
    roba.write("stats.py", AFTER + "x = 1\n")
    other = claim(title="Loses precision", description="Large sums are rounded.")
    assert sorted(states(go_on({"finder": found(other), "verifier": ruled()}))) == ["new", "open"]


def test_edited_code_that_nobody_read_is_not_called_fixed(earlier, roba):
    go_on = earlier()
    roba.write("stats.py", AFTER.replace(QUOTE, FIX))
    assert states(go_on({"finder": UnusableError("cut off")}, quick=True)) == ["open"]


def test_a_finding_in_a_deleted_file_is_fixed(earlier, roles, roba):
    go_on = earlier()
    roba.git("rm", "--quiet", "stats.py")
    assert (states(go_on()), roles.of("verifier")) == (["fixed"], [])


def test_a_finding_that_is_refuted_in_the_same_code_was_false_and_not_fixed(earlier):
    review = earlier()({"verifier": ruled("refuted", evidence=GUARD)})
    assert (states(review), reasons(review)) == ([], ["refuted_by_verifier"])


@pytest.mark.parametrize(("severity", "expected"), [("LOW", ["open"]), ("P0", ["new", "open"])])
def test_a_finding_made_again_is_the_open_one_unless_worse(earlier, roba, severity, expected):
    go_on = earlier()
    roba.write("stats.py", AFTER + "\n\nx = 1\n")
    again = claim(title="Reworded", severity=severity, code_quote=AFTER)
    assert states(go_on({"finder": found(again), "verifier": ruled()})) == expected


def test_a_sure_finding_does_not_yield_to_an_open_one_that_is_too_unsure(earlier, roba):
    keep = {"decisions": [{"candidate": "C1", "action": "keep", "explanation": "Read."}]}
    script = {"panel": found(), "coordinator": keep, "judge": ruled()}
    go_on = earlier(script | {"security_contracts": found(claim(confidence=0.6))}, panel=True)
    roba.write("stats.py", AFTER + "x = 1\n")
    assert go_on(script | {"security_contracts": found(claim())}, panel=True).blocking


def test_the_panels_judge_rechecks(earlier, roles):
    keep = {"decisions": [{"candidate": "C1", "action": "keep", "explanation": "Read."}]}
    script = {"panel": found(), "security_contracts": found(claim()), "coordinator": keep}
    assert states(earlier(script, panel=True)({"judge": ruled()}, panel=True)) == ["open"]
    assert [task.seat.role for task in roles.tasks] == ["judge"]


def test_last_is_the_latest_review_of_this_branch_but_not_the_hooks_or_a_failed_one(record, roba):
    first, _ = record(since="last")
    assert "no earlier review" in first.notes[0]
    roba.git("switch", "--quiet", "--create", "other", "main")
    roba.write("other.py", "x = 1\n")
    roba.commit()
    record(lambda _: found())
    roba.git("switch", "--quiet", "feature")
    roba.write("more.py", "x = 1\n")
    roba.git("add", "more.py")
    record(lambda _: found(), staged=True)
    assert record(lambda _: "no submission")[0].incomplete
    second, _ = record(lambda _: found(), since="last")
    assert (second.since.run_id, states(second)) == (first.run_id, ["open"])
    assert states(record(since=second.run_id[-8:])[0]) == ["open"]


@pytest.mark.parametrize("name", ["absent.json", "nothing"])
def test_an_earlier_review_that_is_not_there_is_refused(record, name):
    with pytest.raises(UsageError, match=name):
        record(since=name)
