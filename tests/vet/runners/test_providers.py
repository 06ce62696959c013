"""Chat Completions, Responses and Messages, over real HTTP."""

import json
import socket
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from roba.errors import AuthError, ConfigError, RobaError, UnavailableError, UnusableError
from roba.system.http import asked_wait
from roba.vet.config.credentials import ApiAccess
from roba.vet.runners.endpoint import refusal
from roba.vet.runners.task import TooLongError
from tests.support.model import Failure, Reply, ScriptedModel, say, stall
from tests.support.passes import DONE, KEY, PATHS, PROVIDERS, OnePass
from tests.support.reviews import submit, use
from tests.support.sandbox import PATIENCE

pytestmark = pytest.mark.usefixtures("waits")


def test_a_tool_loop_is_metered_and_kept_byte_for_byte(each, model):
    each.prompt = "naïve 修正"
    model.script(use("look"), submit(DONE))
    assert each.run() == DONE
    assert model.first.path.startswith("/v1" + PATHS[each.seat.protocol])
    assert model.first.tools == {"look", "submit"}
    assert all(text in model.last for text in ("the instructions", "naïve 修正", "what was seen"))
    assert [body.decode() for body in each.meter.responses] == model.sent
    assert (each.meter.turns, each.meter.usage["a-model"][:2]) == (2, (200, 40))


def test_cached_tokens_are_counted_once(roba, model):
    one = OnePass(roba, "anthropic")
    usage = {"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 50}
    model.script(submit(DONE, usage=usage))
    one.run()
    assert one.meter.usage.tokens[:4] == (100, 20, 1000, 50)


@pytest.mark.parametrize(
    ("protocol", "name", "expected"),
    [
        ("chat", "gpt-5.6-sol", {"reasoning_effort": "high", "max_completion_tokens": 777}),
        ("responses", "gpt-5.6-sol", {"max_output_tokens": 777, "store": False}),
        ("responses", "gpt-5.6-sol", {"include": ["reasoning.encrypted_content"]}),
        ("anthropic", "claude-opus-5-5", {"max_tokens": 777, "output_config": {"effort": "high"}}),
    ],
)
def test_the_seats_settings_reach_the_wire(roba, model, protocol, name, expected):
    model.script(submit(DONE))
    OnePass(roba, protocol, model=name, effort="high", max_output_tokens=777).run()
    assert {key: model.last.body.get(key) for key in expected} == expected
    assert model.last.model == name
    assert "high" in model.last


@pytest.mark.parametrize("key", [KEY, ""])
@pytest.mark.parametrize("protocol", PROVIDERS)
def test_nothing_from_the_shell_goes_with_a_request(roba, model, monkeypatch, protocol, key):
    for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "CUSTOM_HEADERS"):
        value = "X-Own: ambient\nUser-Agent: ambient" if "HEADERS" in name else "ambient"
        monkeypatch.setenv(f"OPENAI_{name}", value)
        monkeypatch.setenv(f"ANTHROPIC_{name}", value)
    model.script(submit(DONE))
    OnePass(roba, protocol, access=ApiAccess(model.url + "/v1", "A_KEY", key)).run()
    headers = model.last.headers
    assert "ambient" not in json.dumps(headers)
    own = {"x-api-key": KEY} if protocol == "anthropic" else {"authorization": f"Bearer {KEY}"}
    sent = {name: headers[name] for name in ("x-api-key", "authorization") if name in headers}
    assert sent == (own if key else {})


def test_a_session_id_spans_turns_and_retries_but_not_conversations(roba, model):
    for _ in range(2):
        model.script(use("look"), Failure(500), submit(DONE))
        OnePass(roba, "responses", session_header="X-Gateway-Session").run()
    ids = [request.headers["x-agent-session-id"] for request in model.requests]
    assert ids == [request.headers["x-gateway-session"] for request in model.requests]
    assert ids == [ids[0]] * 3 + [ids[3]] * 3
    assert ids[0] != ids[3]


@pytest.mark.parametrize("cut", ["closed", "reset"])
def test_a_broken_stream_is_tried_again_and_kept(each, model, cut):
    model.script(submit({"word": "half"}, cut=cut), submit(DONE))
    assert each.run() == DONE
    assert [body.decode() for body in each.meter.responses] == model.sent
    assert model.first.body == model.last.body


def test_a_stream_that_always_breaks_is_no_answer(each, model):
    model.script(submit(DONE, cut="closed"))
    assert type(each.failure(attempts=3)) is UnavailableError
    assert len(model.requests) == 3


def test_a_rejected_key_is_not_tried_again_or_shown(each, model):
    model.script(Failure(401, "authentication_error", f"Incorrect key: {KEY}"))
    error = each.failure()
    assert (type(error), len(model.requests)) == (AuthError, 1)
    assert str(error).endswith("answered 401: Incorrect key: [key]. Check the credential (A_KEY).")


def test_a_rate_limit_is_waited_out_as_asked(each, model, waits):
    model.script(Failure(429, headers={"retry-after": "7"}), submit(DONE))
    assert (each.run(), waits) == (DONE, [7])


def test_retry_after_may_be_a_date_or_nonsense():
    def wait(value):
        return asked_wait({"retry-after": value})

    assert 900 < wait(formatdate(time.time() + 1000, usegmt=True)) <= 1000
    far = f"Mon, 01 Jan {'9' * 20} 00:00:00 GMT"
    assert [wait("soon"), wait(""), wait("1x"), wait(far)] == [None] * 4


def test_a_body_of_any_depth_is_a_refusal(chat):
    assert type(refusal(chat.seat, 500, b"[" * 100_000)) is UnavailableError


def test_a_long_wait_is_reported_and_not_taken(chat, model, waits):
    model.script(Failure(429, headers={"retry-after": "3600"}))
    assert "3600 s" in str(chat.failure())
    assert (len(model.requests), waits) == (1, [])


def test_server_errors_back_off_and_end_as_unavailable(each, model, waits):
    model.script(Failure(500), Failure(502), Failure(529), Failure(503, message="down"))
    error = each.failure(attempts=4)
    assert (type(error), waits, len(each.meter.responses)) == (UnavailableError, [0.5, 1, 2], 4)
    assert "503: down" in str(error)


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        (Failure(403), AuthError),
        (Failure(404, message="no such model"), RobaError),
        (Failure(413), TooLongError),
        (Failure(400, message="prompt is too long: 300000 tokens"), TooLongError),
        (Failure(400, "context_length_exceeded"), TooLongError),
        (Failure(429, message="Request too large for this model"), TooLongError),
    ],
)
def test_what_cannot_get_better_is_not_tried_again(chat, model, failure, kind):
    model.script(failure)
    assert (type(chat.failure()), len(model.requests)) == (kind, 1)


def test_a_redirect_does_not_carry_the_key_or_the_code_away(each, model):
    with ScriptedModel() as other:
        model.script(Failure(307, headers={"location": f"{other.url}/v1/messages"}))
        assert "redirect" in str(each.failure())
        assert not other.requests


@pytest.mark.parametrize(
    ("words", "kind"),
    [("Overloaded", UnavailableError), ("Your input exceeds the context window", TooLongError)],
)
def test_an_error_inside_a_stream_is_reported(each, rewrite, words, kind):
    event = json.dumps({"type": "error", "message": words, "error": {"message": words}})
    rewrite(each, lambda events: [events[0], f"event: error\ndata: {event}\n\n"])
    error = each.failure()
    assert (type(error), words in str(error)) == (kind, True)


def test_a_reply_cut_at_the_token_limit_is_no_submission(each, model):
    model.script(submit(DONE, stop_reason="max_tokens"))
    assert "--max-output-tokens" in str(each.failure())
    assert "keep it short" in model.last


def test_a_refusal_is_no_answer(each, model):
    model.script(say("No.", stop_reason="refusal"))
    error = each.failure()
    assert (type(error), "refused" in str(error)) == (UnusableError, True)


def test_an_empty_reply_gets_a_reminder(each, model):
    model.script(Reply([]), submit(DONE))
    assert each.run() == DONE


@pytest.mark.parametrize("arguments", [r"{\"word\": \"x", "[1]"])
def test_arguments_that_are_no_json_object_are_a_bad_submission(each, model, rewrite, arguments):
    rewrite(each, lambda events: [e.replace(r"{\"word\": \"x\"}", arguments) for e in events])
    model.script(submit({"word": "x"}), submit(DONE))
    assert each.run() == DONE
    assert "does not meet the schema" in model.last


def test_an_unknown_event_is_skipped_in_silence(roba, model, rewrite):
    one = OnePass(roba, "responses")
    rewrite(one, lambda events: [events[0], 'data: {"type": "novel"}\n\n', *events[1:]])
    model.script(submit(DONE))
    with warnings.catch_warnings(record=True) as shown:
        assert one.run() == DONE
    assert [each for each in shown if each.category is UserWarning] == []


def test_a_page_in_place_of_a_stream_names_the_endpoint(each, model):
    model.script(Failure(200))
    error = each.failure()
    assert (type(error), "not a stream" in str(error)) == (ConfigError, True)


def test_an_endless_response_is_cut_at_16_mib(chat, model):
    model.script(say("x" * (17 << 20)))
    assert "16 MiB" in str(chat.failure(attempts=1))
    assert len(chat.meter.responses[0]) == 16 << 20


def test_a_silent_server_times_out(each, model):
    model.script(stall())
    error = each.failure(request_seconds=0.1)
    assert (type(error), "--request-timeout" in str(error)) == (UnavailableError, True)


def test_a_server_that_is_down_is_unavailable(roba):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        error = OnePass(roba, "chat", access=ApiAccess(url, "no key")).failure()
    assert (type(error), url.removesuffix("/v1") in str(error)) == (UnavailableError, True)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_requests_go_through_the_proxy(each, model, variable):
    with ScriptedModel() as proxy:
        proxy.script(submit(DONE))
        each.environ[variable] = proxy.url.removeprefix("http://" * variable.islower())
        assert each.run() == DONE
    assert proxy.last.path.startswith(model.url)
    assert not model.requests


def test_https_asks_its_proxy_for_a_tunnel(roba, model):
    address = model.url.removeprefix("http://")
    one = OnePass(roba, "chat", access=ApiAccess(f"https://{address}/v1", "A_KEY", KEY))
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as threads:
        one.environ["HTTPS_PROXY"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        failure = threads.submit(one.failure, attempts=1)
        proxy.settimeout(PATIENCE)
        with proxy.accept()[0] as connection:
            asked = connection.recv(4096).decode()
    assert asked.startswith(f"CONNECT {address} ")
    assert KEY not in asked
    assert type(failure.result()) is UnavailableError


@pytest.mark.parametrize("exempt", ["*", "[::1], 127.0.0.1"])
def test_no_proxy_is_heeded(chat, model, exempt):
    model.script(submit(DONE))
    with ScriptedModel() as proxy:
        chat.environ |= {"HTTP_PROXY": proxy.url, "NO_PROXY": exempt}
        assert (chat.run(), proxy.requests) == (DONE, [])


def test_a_bad_proxy_variable_is_named_without_its_password(chat, model):
    chat.environ["HTTP_PROXY"] = model.url.replace("http://", "ftp://user:hunter2@")
    assert str(chat.failure()) == "HTTP_PROXY must be the URL of an HTTP or HTTPS proxy"


def test_odd_counts_of_tokens_cause_no_warning(roba, model):
    model.script(submit(DONE, usage={"input_tokens": None}))
    with warnings.catch_warnings(record=True) as shown:
        assert OnePass(roba, "anthropic").run() == DONE
    assert [str(each.message) for each in shown] == []
