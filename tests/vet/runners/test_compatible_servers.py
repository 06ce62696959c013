"""Servers that speak a protocol in their own way. Each case is as its maker describes it."""

import json
import re

import pytest

from roba.errors import AuthError, RobaError, UnavailableError, UnusableError
from roba.vet.config.credentials import OPENAI, ApiAccess
from roba.vet.config.roles import Seat
from roba.vet.doctor import Echo
from roba.vet.result.finding import Claim
from roba.vet.runners.endpoint import refusal
from roba.vet.runners.provider_errors import cap_that_may_fit
from roba.vet.runners.quirks import ServerQuirks
from roba.vet.runners.task import ToolError, TooLongError, parse_output, schema_of
from roba.vet.runners.tool_host import TruncationDetector
from roba.vet.stages.state import Proposal
from tests.support.model import Failure, say
from tests.support.passes import DONE, OnePass
from tests.support.reviews import claim, submit, use

pytestmark = pytest.mark.usefixtures("waits")

SEAT = Seat("finder", "a-model", "chat", ApiAccess("https://gateway.example/v1", "A_KEY"))
CODE = "    total = compute(values, limit=10)\n"


def replacing(old, new):
    return lambda events: [event.replace(old, new) for event in events]


def with_usage(tokens):
    return replacing('"prompt_tokens": 100', f'"prompt_tokens": {tokens}')


def test_no_schema_has_a_pattern_though_it_is_still_checked():
    assert '"pattern"' not in json.dumps([schema_of(each) for each in (Claim, Proposal, Echo)])
    probed, real = (schema_of(each)["properties"]["findings"] for each in (Echo, Proposal))
    assert probed["items"] == real["items"]
    with pytest.raises(ToolError, match="description"):
        parse_output(Claim, claim(description=" "))


def test_usage_that_every_chunk_repeats_counts_once(chat, model, rewrite):
    running = '"usage": {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}'
    rewrite(chat, replacing('"choices": [{', running + ', "choices": [{'))
    model.script(submit(DONE))
    chat.run()
    assert chat.meter.usage.tokens.total == 120


def test_a_prompt_that_the_server_cut_is_not_answered(chat, model, rewrite):
    chat.prompt = CODE * 5000
    rewrite(chat, with_usage(4096))
    model.script(submit(DONE))
    error = chat.failure()
    assert (type(error), "cut the prompt: it read 4096 tokens" in str(error)) == (
        TooLongError,
        True,
    )


def test_a_cut_is_noticed_behind_claude_too(roba, model):
    one = OnePass(roba, "claude")
    one.prompt = CODE * 5000
    model.script(submit(DONE, usage={"input_tokens": 4096}))
    assert type(one.failure()) is TooLongError


@pytest.mark.parametrize(
    ("text", "counts", "is_cut"),
    [
        (CODE * 500, [5500], False),
        (CODE * 500, [4096], True),
        (CODE * 350, [4096], True),
        (CODE * 500, [5500, 700], True),  # the message with the diff was dropped
        (CODE * 5000, [30_000], True),
        (CODE * 5000, [0, 100], False),
        (" " * 200_000, [1600], False),
        ("x = 1\n" * 5000, [7500], False),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_counts_as_a_cut(text, counts, is_cut):
    (gauge := TruncationDetector(object())).add(text)
    try:
        list(map(gauge.require_whole, counts))
    except TooLongError:
        assert is_cut
    else:
        assert not is_cut


def test_half_a_prompt_that_is_cut_at_the_same_count_is_noticed():
    model = object()
    for lines in (5000, 450):
        (gauge := TruncationDetector(model)).add(CODE * lines)
        with pytest.raises(TooLongError):
            gauge.require_whole(4000)


@pytest.mark.parametrize(
    ("complaint", "most"),
    [
        ("max_tokens is too large: {0}. This model supports at most 16384 tokens", 16384),
        ("max_tokens: {0} > 8192, which is the maximum allowed number of output tokens", 8192),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        ("This model's maximum context length is 8192 tokens. However, you requested {1} tokens "
         "(1200 in the messages, {0} in the completion).", 4096),
    ],
)  # fmt: skip
def test_a_cap_on_output_that_does_not_fit_is_lowered(each, model, complaint, most):
    def cap_of(request):
        return request.body.get("max_tokens") or request.body["max_output_tokens"]

    def reply(request):
        if (cap := cap_of(request)) > most:
            return Failure(400, message=complaint.format(cap, cap + 1200))
        return submit(DONE)(request)

    model.script(reply)
    assert (each.run(attempts=1), cap_of(model.last)) == (DONE, most)
    assert "--max-output-tokens" in each.meter.note


@pytest.mark.parametrize(
    ("complaint", "lower"),
    [
        ("The maximum context length is 32768 tokens. However, you requested 34442 tokens.", 16384),
        (
            "`max_tokens` must be less than or equal to `8192`, less than the `context_window`",
            16384,
        ),
        ("The maximum tokens you requested exceeds the model limit of 8192.", 8192),
        (
            '{"code": 400} context length is 32768 (43488 in messages, 32768 in the completion)',
            None,
        ),
    ],
)
def test_whether_a_complaint_is_of_the_cap(complaint, lower):
    assert cap_that_may_fit(complaint, 32768) == lower


def test_a_cap_that_never_fits_is_named_and_halves_no_batch(chat, model):
    model.script(Failure(400, message="max_tokens must be less than or equal to 512"))
    error = chat.failure()
    assert (type(error), "Lower --max-output-tokens" in str(error)) == (UnusableError, True)


def test_claude_names_the_cap_too(roba, model):
    model.script(Failure(400, message="max_tokens: 32768 > 8192, which is the maximum allowed"))
    assert "Lower --max-output-tokens" in str(OnePass(roba, "claude").failure())


@pytest.mark.parametrize(
    ("complaint", "left"),
    [
        (
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.",
            "max_completion_tokens",
        ),
        ("max_completion_tokens: Extra inputs are not permitted", "max_tokens"),
    ],
)
def test_the_cap_goes_by_both_names_until_one_is_refused(chat, model, complaint, left):
    model.script(Failure(400, message=complaint), submit(DONE))
    chat.run()
    first, second = (
        {key for key in each.body if key.startswith("max_")} for each in model.requests
    )
    assert (first, second) == ({"max_tokens", "max_completion_tokens"}, {left})


def test_openai_gets_only_its_own_name_for_the_cap():
    request = {"messages": [], "max_completion_tokens": 1}
    ServerQuirks(Seat("finder", "o3", "chat", ApiAccess(OPENAI.default_url, ""))).amend(request)
    assert request == {"messages": [], "max_completion_tokens": 32768}


def test_reasoning_details_go_back_whole(chat, model, rewrite):
    text, sealed = (
        {"type": "reasoning.text", "index": 0},
        {"type": "reasoning.encrypted", "data": "x"},
    )
    pieces = [text | {"text": "a"}, text | {"text": "b"}, text | {"signature": "s"}, sealed]

    def think(events):
        deltas = (json.dumps({"reasoning_details": [piece]}) for piece in pieces)
        return [events[0].replace('{"role": "assistant"}', delta) for delta in deltas] + events

    rewrite(chat, think)
    model.script(use("look"), say("prose"), use("look"), submit(DONE))
    chat.run()
    turns = [
        m["reasoning_details"] for m in model.last.body["messages"] if m["role"] == "assistant"
    ]
    assert turns == [[text | {"text": "ab", "signature": "s"}, sealed]] * 3


def test_responses_replays_reasoning_and_types_whatever_the_models_name(roba, model, rewrite):
    one = OnePass(roba, "responses", model="a-deployment")
    item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    done = {"type": "response.output_item.done", "output_index": 9, "item": item}
    rewrite(one, lambda events: [events[0], f"data: {json.dumps(done)}\n\n", *events[1:]])
    model.script(say("prose"), submit(DONE))
    one.run()
    replayed = model.last.body["input"]
    assert [each["type"] for each in replayed] == ["message", "reasoning", "message", "message"]
    assert replayed[1]["encrypted_content"] == "sealed"


def test_a_model_without_reasoning_is_not_asked_for_it_twice(roba, model):
    refused = Failure(400, message="Encrypted content is not supported with this model.")
    model.script(refused, submit(DONE))
    OnePass(roba, "responses").run()
    assert ["include" in request.body for request in model.requests] == [True, False]


def error(message, **more):
    return {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (429, error("Over quota", code="insufficient_quota"), UnusableError, "Add credit"),
        (403, error("Key limit exceeded (total limit)"), UnusableError, "Add credit"),
        (402, error("Top up"), UnusableError, "Add credit"),
        (400, error("Your credit balance is too low"), UnusableError, "Add credit"),
        (429, error("You exceeded your current quota"), UnavailableError, "Try later"),
        (429, error("Too many tokens, please wait before trying again"), UnavailableError, "later"),
        (403, error("Input was flagged", metadata={"reasons": ["x"]}), UnusableError, "refused"),
        (400, error("Provider returned error", metadata={"raw": json.dumps(error("the cause"))}),
         RobaError, "Provider returned error: the cause"),
        (400, [error("API key not valid.")], AuthError, "400: API key"),
        (400, {"error": "Incorrect API key provided: xa***"}, AuthError, "A_KEY"),
        (422, {"detail": "no such model"}, RobaError, "422: no such model"),
    ],
)  # fmt: skip
def test_a_refusal_is_read_by_its_words(status, body, kind, words):
    failure = refusal(SEAT, status, json.dumps(body).encode())
    assert (type(failure), words in str(failure)) == (kind, True)


@pytest.mark.parametrize(
    "words",
    [
        "input length and `max_tokens` exceed context limit: 188240 + 32768 > 200000",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
        "Please reduce the length of the messages or completion",
        "prompt token count of 99999 exceeds the limit of 64000",
        "Your request exceeded model token limit: 262144",
        "Range of input length should be [1, 129024]",
        "Input length 300000 exceeds the maximum allowed input length of 131040 tokens",
        "`inputs` tokens + `max_new_tokens` must be <= 131072",
        "Invalid 'messages[1].content': string too long.",
        "Input tokens exceed the configured limit of 272000 tokens",
    ],
)
def test_overflow_has_many_wordings(words):
    assert type(refusal(SEAT, 400, json.dumps(error(words)).encode())) is TooLongError


@pytest.mark.parametrize(
    ("inner", "kind"),
    [({"code": 401}, AuthError), ({"code": "insufficient_quota"}, UnusableError)],
)
def test_a_refusal_inside_a_stream_is_not_tried_again(chat, model, rewrite, inner, kind):
    rewrite(chat, lambda events: [events[0], f"data: {json.dumps(error('no', **inner))}\n\n"])
    assert (type(chat.failure()), len(model.requests)) == (kind, 1)


def test_a_refusal_in_place_of_a_stream_is_read(roba, site):
    site.answer = lambda _: (200, error("Top up", code=402), {"content-type": "application/json"})
    assert "Add credit" in str(
        OnePass(roba, "chat", access=ApiAccess(site.url, "no key")).failure()
    )


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ("eos", DONE),
        ("COMPLETE", DONE),
        ("model_length", "cannot take this much"),
        ("model_context_window_exceeded", "cannot take this much"),
        ("MAX_TOKENS", "raise --max-output-tokens"),
        ("SAFETY", "refused"),
        ("network_error", "ended early"),
    ],
)
@pytest.mark.parametrize("protocol", ["chat", "anthropic"])
def test_an_ending_is_read_by_its_name(roba, model, rewrite, protocol, ending, outcome):
    one = OnePass(roba, protocol)
    rewrite(one, lambda events: [re.sub(r'(?<=_reason": ")\w+', ending, each) for each in events])
    model.script(submit(DONE))
    assert one.run() == DONE if outcome == DONE else outcome in str(one.failure())


def test_a_model_that_never_submits_gets_a_last_try_in_a_format(each, model):
    model.script(say("prose"), say("prose"), say(json.dumps(DONE)))
    assert (each.run(), len(model.requests), model.last.tools) == (DONE, 3, set())
    body = model.last.body
    form = body.get("response_format") or (body.get("text") or body["output_config"])["format"]
    assert (form["type"], "code_quote" in json.dumps(form)) == ("json_schema", True)
    assert "never called `submit`" in each.meter.note


@pytest.mark.parametrize("last", [Failure(400), say("prose"), say('{"ward": 1}')])
def test_a_last_try_that_fails_leaves_the_first_complaint(chat, model, last):
    model.script(say("prose"), say("prose"), last)
    assert "did not submit" in str(chat.failure())
