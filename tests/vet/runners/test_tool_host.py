"""The rules of a pass. They are shared, so claude and one provider stand for all."""

import pytest

from roba.errors import UnusableError
from roba.vet import Tool, ToolError
from tests.support.model import Failure, Reply, call, say, tool_use
from tests.support.passes import DONE, LOOK, OnePass
from tests.support.reviews import submit, use


@pytest.fixture(params=["chat", "claude"])
def each(roba, request):
    return OnePass(roba, request.param)


def test_a_model_that_answers_in_prose_is_reminded_in_the_same_conversation(each, model):
    model.script(say("all is well"), submit(DONE))
    assert each.run() == DONE
    assert "all is well" in model.last
    assert "Nothing has been received" in model.last
    assert each.meter.usage.tokens.total == 240


def test_reminders_are_bounded(each, model):
    model.script(say('Here it is: {"word": "prose is no submission"}'))
    error = each.failure(reminders=2)
    assert (type(error), sum(bool(sent.tools) for sent in model.requests)) == (UnusableError, 3)
    assert "did not submit" in str(error)


def test_a_bad_submission_is_explained_and_can_be_mended(each, model):
    model.script(submit({"ward": "x"}), submit(DONE))
    assert each.run() == DONE
    assert "word: Field required" in model.last


def test_bad_submissions_are_bounded(chat, model):
    model.script(submit({"word": 3}))
    assert "none of its 3 submissions" in str(chat.failure(attempts=3))
    assert len(model.requests) == 3


def test_an_objection_is_made_once(chat, model):
    chat.objection = lambda said: f"Not {said.word}."
    model.script(submit({"word": "first"}), submit(DONE))
    assert chat.run() == DONE
    assert "Not first." in model.last


def test_a_submission_stands_if_the_chance_to_mend_it_fails(chat, model):
    chat.objection = lambda _: "Think again."
    model.script(submit(DONE), Failure(400))
    assert chat.run() == DONE


def test_the_first_of_two_submissions_counts(chat, model):
    model.script(Reply([tool_use("submit", DONE), tool_use("submit", {"word": "x"})], "tool_use"))
    assert chat.run() == DONE


def test_a_failing_or_unknown_tool_is_told_to_the_model(chat, model):
    def refuse(_):
        raise ToolError("no such file")

    chat.tools = [Tool("look", "Look.", LOOK.schema, refuse)]
    model.script(use("look"), call("shell", command="ls"), submit(DONE))
    assert chat.run() == DONE
    assert "Error: no such file" in model.last
    assert "There is no tool shell" in model.last


def test_after_its_turns_a_model_can_only_submit(each, model):
    looks = []
    each.tools = [Tool("look", "Look.", LOOK.schema, lambda _: looks.append(1) or "seen")]
    model.script(use("look"), use("look"), use("look"), submit(DONE))
    assert each.run(turns=2) == DONE
    assert (len(looks), each.meter.stop_reason) == (2, "budget_exhausted")
    assert "Stop exploring" in model.last


def test_a_model_that_never_stops_exploring_fails(chat, model):
    model.script(use("look"))
    assert "--max-turns" in str(chat.failure(turns=2))
    assert len(model.requests) == 6


def test_the_token_budget_is_minded_while_a_pass_runs(each, model):
    model.script(use("look"), use("look"), submit(DONE))
    assert each.run(is_over_budget=lambda: each.meter.usage.tokens.total > 200) == DONE
    assert each.meter.stop_reason == "token_budget"
    assert "what was seen" in model.last
    assert "Stop exploring" in model.last


def test_past_3_mb_of_conversation_the_tools_close(chat, model):
    chat.prompt = "x" * 2_999_980
    model.script(use("look"), use("look"), submit(DONE))
    assert chat.run() == DONE
    assert ["Stop exploring" in request for request in model.requests] == [False, False, True]


def test_near_its_deadline_a_pass_is_asked_for_what_it_has(each, model):
    model.script(use("look"), each.stall_until("wrap_up_at"), submit(DONE))
    assert each.run() == DONE
    assert all(text in model.last for text in ("the prompt", "what was seen", "Stop exploring"))
    assert each.meter.stop_reason == "deadline"


def test_a_wrap_up_before_any_reply_keeps_the_prompt(each, model):
    model.script(each.stall_until("wrap_up_at"), submit(DONE))
    assert each.run() == DONE
    assert "the prompt" in model.last


def test_at_its_deadline_a_pass_fails_and_is_still_accounted_for(each, model, roba):
    model.script(use("look"), each.stall_until("ends_at"))
    assert "--deadline" in str(each.failure())
    assert each.meter.usage.tokens.total == 120
    assert not roba.processes()


def test_half_a_character_in_a_submission_is_replaced(chat, model):
    model.script(submit({"word": "a\ud83d"}), submit(DONE))
    assert chat.run()["word"].encode()


def test_a_count_of_tokens_that_is_no_number_costs_no_answer(roba, model):
    model.script(submit(DONE, usage={"input_tokens": "x"}))
    assert OnePass(roba, "claude").run() == DONE
