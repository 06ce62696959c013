"""What a batch is billed for its input, by a server that keeps a prompt cache."""

import pytest

from roba import AuthError
from tests.batch.support import ask_many, item_of, lines_of
from tests.batch.test_inputs import prompts
from tests.support import bills
from tests.support.billing import BillingModel, ratio
from tests.support.bills import FIX, GUIDE, ITEMS
from tests.support.model import Failure, Request, call, say
from tests.support.sandbox import hook

AN_HOUR = {"ENABLE_PROMPT_CACHING_1H": "1"}
PREPEND = ("--prepend", "guide.md")


@pytest.fixture
def model():
    with BillingModel() as billing:
        yield billing


@pytest.fixture
def project(roba):
    bills.make_project(roba)
    return roba


@pytest.mark.parametrize(
    ("flags", "count", "most"), [((), 12, 0.22), (("--writable", "-w"), 4, 0.56)]
)
def test_the_inputs_pay_once_for_the_guide(project, model, flags, count, most):
    done, paid, runs = bills.batch(project, *PREPEND, *flags, items=ITEMS[:count])
    assert ratio(paid, runs) <= most
    assert (len(paid), len(project.logs()), model.refusals) == (count + 1, count, [])
    for request in (bill.request for bill in runs):
        assert GUIDE in request.text
        assert "A note on how this project works" in request.text
        assert "A rule of the guide" not in request.system
        assert [item for item in ITEMS if f"<{item}>" in request] == [item_of(request)]
    usages = [line["result"]["roba"]["usage"] for line in lines_of(done.out)]
    assert sum(each["cache_write"] for each in usages) == sum(bill.written for bill in paid)
    share = sum(bill.read for bill in paid) / sum(bill.whole for bill in paid)
    assert f"{count} done · {share:.0%} of input read from the cache" in done.err


@pytest.mark.parametrize(
    ("flags", "first", "later"), [((), AN_HOUR, {}), (("--writable", "-w"), {}, AN_HOUR)]
)
def test_no_request_is_invalid_under_either_lifetime(project, model, flags, first, later):
    model.script(lambda request: say("done") if request.tool_results else call("Glob", pattern="*"))
    done, paid, runs = bills.batch(project, *PREPEND, *flags, items=ITEMS[:2], env=first)
    assert min(bill.read for bill in runs) >= paid[0].written > len(GUIDE) / 4
    session = lines_of(done.out)[0]["result"]["session_id"]
    assert project("show", session).ok.out.startswith("done")
    assert project("-c", session, "Go on", env=later).ok
    assert GUIDE in model.last.text
    assert model.refusals == []
    assert not any('"cache_control"' in line for line in logged_prompts(project))


def logged_prompts(roba):
    lines = (line for log in roba.logs() for line in log.read_text().splitlines())
    return [line for line in lines if '"promptId"' in line]


def test_filling_the_cache_runs_nothing_and_is_counted(project, model):
    model.script(call("Bash", command="touch made"), say("done"))
    settings = {"full_auto": True, "setup": ["echo >> set-up"], "check": ["echo >> checked"]}
    first, second = ask_many(project, FIX, ["a", "b"], prepend=["guide.md"], jobs=1, **settings)
    assert not project.has("made")
    assert [(project.project / name).read_text() for name in ("set-up", "checked")] == ["\n\n"] * 2
    assert first.cost_usd > 3 * second.cost_usd


def test_a_failed_or_expired_entry_costs_no_result(project, model, monkeypatch):
    monkeypatch.setattr("roba.batch.prompt_cache.LIFETIME_SECONDS", 1e-6)
    model.script(Failure(529, "overloaded_error"), say("done"))
    results = ask_many(project, FIX, ["a", "b"], prepend=["guide.md"], jobs=1)
    assert all(result.ok for result in results)
    assert [bills.is_priming(bill) for bill in model.bills] == [False, True, False]


def test_an_interrupted_run_goes_on_although_its_prompt_was_in_two_turns(project, model):
    model.script(say("OK"), call("Glob", pattern="*"), Failure(401, "authentication_error"))
    settings = {"prepend": ["guide.md"], "worktree": True, "out": "r.jsonl", "no_retry": True}
    with pytest.raises(AuthError):
        list(ask_many(project, FIX, ["a", "b"], jobs=1, **settings))
    model.script(say("done"))
    [result] = ask_many(project, FIX, ["a"], **settings)
    assert (result.answer.text, len(model.last.tool_results)) == ("done", 1)


def test_a_prompt_hook_still_sees_the_whole_prompt(project, model):
    project.write("~/.claude/settings.json", hook("UserPromptSubmit", "cat >> ~/seen"))
    _, paid, runs = bills.batch(project, *PREPEND, "--writable", items=ITEMS[:2])
    assert (project.home / "seen").read_text().count("1124 A rule") == len(paid) == len(runs)


def test_large_shared_text_comes_first_and_a_short_question_last(roba):
    roba.write("a.py", "the file")
    roba.write("guide.md", GUIDE)
    attached = "File: a.py\n```\nthe file\n```"
    assert prompts(roba, "*.py", file="guide.md")["a.py"] == f"{GUIDE}\n{attached}"
    assert prompts(roba, b"line", "judge", attach=["guide.md"])["line"].endswith("\nline\n\njudge")
    assert prompts(roba, b"line", "judge", append=["guide.md"])["line"].startswith("line\n\njudge")


def test_the_server_bills_and_refuses_as_the_api_does(model):
    def send(*lifetimes, last="x"):
        marks = [{"cache_control": {"ttl": each}} if each else {} for each in lifetimes]
        blocks = [{"type": "text", "text": "x" * 8000} | mark for mark in marks]
        blocks[-1]["text"] += last
        body = {"model": "m", "messages": [{"role": "user", "content": blocks}]}
        reply = model.answer(Request(body, {}, 0, ""))
        return reply.status if isinstance(reply, Failure) else round(ratio(model.bills[-1:]), 2)

    assert [send("5m", None), send(None, "5m", last="y"), send(None, None)] == [1.12, 0.67, 1]
    model.seconds_skipped = 301
    assert [send("1h", "5m"), send("5m", "1h"), send(*["5m"] * 5)] == [1.62, 400, 400]
