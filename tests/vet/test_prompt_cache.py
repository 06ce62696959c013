"""What a review is billed for its input, by a server that keeps a prompt cache."""

import pytest

from tests.support import bills
from tests.support.billing import BillingModel, ratio
from tests.support.reviews import role_of

AN_HOUR = {"ENABLE_PROMPT_CACHING_1H": "1"}


@pytest.fixture
def model():
    with BillingModel(latency=0.3) as billing:
        yield billing


@pytest.mark.parametrize(
    ("protocol", "flags"),
    [("claude", ()), ("claude", ("--role-models", "panel=claude-sonnet-4-5")), ("anthropic", ())],
)
def test_the_lenses_pay_once_for_the_diff(roba, model, protocol, flags):
    claims = bills.make_reviewed_change(roba)
    bills.on_protocol(roba, protocol)
    done, by_role = bills.review(roba, claims, "--panel", *flags, env=AN_HOUR)
    assert ratio(by_role["finder"]) <= 0.52
    assert model.refusals == []
    assert "of input read from the cache" in done.out
    told = {role_of(bill.request): "own words" in bill.request for bill in by_role["finder"]}
    assert [lens for lens, has_intent in told.items() if not has_intent] == ["security_contracts"]
    assert len(told) == 3
    for request in model.requests:
        assert claims[0]["code_quote"] in request.text
        assert claims[0]["code_quote"] not in request.system


@pytest.mark.parametrize("protocol", ["claude", "anthropic"])
def test_the_verifiers_pay_once_for_their_instructions_and_a_files_diff(roba, model, protocol):
    claims = bills.make_reviewed_change(roba)[:2]
    line = (roba.project / claims[0]["file"]).read_text().splitlines()[1]
    claims.append(claims[0] | {"title": "Another", "lines": [2, 2], "code_quote": line})
    bills.on_protocol(roba, protocol)
    verifiers = bills.review(roba, claims)[1]["verifier"]
    nothing, instructions, diff = sorted(bill.read for bill in verifiers)
    assert nothing == 0 < instructions < diff - 1000


def test_an_override_keeps_the_lens_in_its_instructions(roles, roba):
    roba.write("~/.config/mine.j2", 'Mine. {% include "panelist.md.j2" %}')
    roba.user_config('[vet.prompts]\npanelist = "mine.j2"')
    roles.review({"panel": {"findings": []}}, panel=True)
    [task] = roles.of("security_contracts")
    assert "### Security" in task.instructions
    assert "Your lens" not in task.prompt
