"""What a review may spend, and what it is expected to."""

import pytest

from roba import BudgetError, UsageError, vet
from roba.vet import Tokens
from tests.support.reviews import claim, found, ruled

KEEP = {"decisions": [{"candidate": "C1", "action": "keep", "explanation": "I read it."}]}


def costing(usd, answer):
    def reply(task):
        task.meter.cost_usd = usd
        return answer

    return reply


def exploring(turn, turns):
    """A lens that takes its turns, unless it is told to stop."""

    def reply(task):
        for _ in range(turns):
            if task.limits.is_over_budget():
                task.meter.stop_reason = "token_budget"
                break
            task.meter.usage.add("any-model", turn)
        return found(claim()) if task.seat.role == "security_contracts" else found()

    return reply


def test_cache_reads_weigh_what_they_cost(roles):
    lens = exploring(Tokens(input=2000, output=200, cache_read=100_000), turns=40)
    review = roles.review({"panel": lens, "coordinator": KEEP}, panel=True)
    assert (review.usage["total"] > 12e6, review.stop_reason, review.verified) == (True, None, True)


@pytest.mark.parametrize("limit", [{}, {"max_total_tokens": 0, "max_budget_usd": 1}])
def test_greedy_lenses_leave_a_reserve_for_the_coordinator_and_the_judge(roles, roba, limit):
    prices = "{ input = 1, output = 1, cache_read = 1, cache_write = 1 }"
    rates = roba.write("../rates.toml", f"meta.as_of = 2026-01-01\nmodels.any-model = {prices}")
    drop = {"decisions": [KEEP["decisions"][0] | {"action": "drop", "reason": "speculative"}]}
    appeal = {"appeals": [{"candidate": "C1", "restore": True, "explanation": "It is real."}]}
    script = {"panel": exploring(Tokens(input=50_000), 100), "coordinator": drop, "judge": appeal}
    review = roles.review(script, panel=True, rates_file=rates, **limit)
    assert ([f.stage for f in review.findings], review.incomplete) == (["judge"], False)
    assert review.stop_reason == "token_budget"


def test_a_pass_stops_exploring_in_time_to_submit_within_the_cap(roles):
    def dear(task):
        is_last = False
        while not is_last:
            is_last = task.limits.is_over_budget()
            task.meter.turns += 1
            task.meter.cost_usd = 0.3 * task.meter.turns
        return found()

    assert 0.6 < roles.review({"finder": dear}, max_budget_usd=1).cost_usd < 1


def test_no_lens_begins_in_the_reserve(roles, roba):
    for number in range(8):
        roba.write(f"more{number}.py", "x = 1\n" * 30)
    script = {"panel": exploring(Tokens(input=9000), 1), "coordinator": KEEP}
    roles.review(script, panel=True, max_total_tokens=200_000, max_diff_bytes=300)
    assert roles.of("coordinator")


@pytest.mark.parametrize(("cap", "requests"), [(0.000001, 0), (0.3, 1), (1, 3)])
def test_the_cap_in_dollars_is_passed_by_one_pass_at_most(roles, cap, requests):
    several = found(*(claim(title=f"Defect {number}") for number in range(5)))
    script = {"finder": costing(0.4, several), "verifier": costing(0.4, ruled())}
    review = roles.review(script, max_budget_usd=cap)
    assert (len(roles.tasks), len(review.findings)) == (requests, 5 if requests else 0)
    with pytest.raises(BudgetError, match="--max-budget-usd"):
        review.raise_for_status()


def test_a_cap_that_cannot_be_kept_is_refused_and_the_estimate_is_unknown(roles, roba, model):
    local = vet.Role(protocol="chat", model="mine", base_url=model.url)
    options = vet.Options(max_budget_usd=1, roles={"default": local})
    with pytest.raises(UsageError, match="--rates-file"):
        vet.review(options, cwd=roba.project, environ=roba.env)
    assert vet.plan(options, cwd=roba.project, environ=roba.env).cost_usd is None
    assert model.requests == []


@pytest.mark.parametrize("options", [{"max_diff_bytes": 300}, {"panel": True}, {"scope": "repo"}])
def test_a_plan_has_the_requests_that_the_review_then_makes(roles, roba, options):
    roba.write("long.py", "x = 1\n" * 30)
    plan = vet.plan(vet.Options(**options), cwd=roba.project, environ=roba.env)
    roles.review({"panel": found()}, **options)
    sent = [(t.seat.role, len((t.instructions + t.prompt).encode()) // 4) for t in roles.tasks]
    assert sorted((each.role, each.input_tokens) for each in plan.passes) == sorted(sent)
    assert plan.cost_usd > 0
