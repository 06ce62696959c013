"""A pass through the real goose, which exits with 0 after most failures."""

import json
import signal

import pytest

from roba.errors import AuthError, ConfigError, RobaError, UnavailableError, UnusableError
from roba.vet.config.credentials import ApiAccess
from roba.vet.runners.task import TooLongError
from tests.support.model import Failure, Reply, ScriptedModel, call, say, stall
from tests.support.passes import DONE, KEY, OnePass, goose_binary
from tests.support.reviews import cast, claim, found, make_change, ruled, submit, use
from tests.support.sandbox import finish, wait_until
from tests.support.wires import WIRES, new_id

pytestmark = pytest.mark.goose

BYE = say("bye")
OWN = ApiAccess(None, "its own")


@pytest.fixture
def goose(roba):
    return OnePass(roba, "goose")


@pytest.fixture
def flags(roba, model):
    make_change(roba)
    roba.env |= {"ROBA_GOOSE_BIN": goose_binary(), "OPENAI_HOST": model.url, "OPENAI_API_KEY": KEY}
    return ["vet", "--protocol=goose", "--provider=openai", "--model=a-model"]


def in_shared_home(roba, model, config, /, **seat):
    one = OnePass(roba, "goose", **seat)
    roba.write("~/.config/goose/config.yaml", {"OPENAI_HOST": model.url} | config)
    one.shares_home = True
    one.environ |= {"GOOSE_DISABLE_KEYRING": "1", "OPENAI_API_KEY": "sk-the-shells-key"}
    return one


@pytest.mark.parametrize(
    ("provider", "base_path", "path"),
    [
        ("openai", "", "/v1/chat/completions"),
        ("openai", "v1/responses", "/v1/responses"),
        ("anthropic", "", "/v1/messages"),
    ],
)
def test_a_tool_loop_on_each_wire(roba, model, provider, base_path, path):
    goose = OnePass(roba, "goose", provider=provider, max_output_tokens=7777)
    goose.environ |= {"OPENAI_BASE_PATH": base_path} if base_path else {}
    model.script(use("look"), submit(DONE), BYE)
    assert goose.run() == DONE
    assert (model.last.path, model.last.tools) == (path, {"roba__look", "roba__submit"})
    assert all(text in model.last for text in ("the instructions", "what was seen", "7777"))
    assert KEY in json.dumps(model.last.headers)
    (session,) = {request.headers.get("x-agent-session-id") for request in model.requests}
    assert bool(session) == (provider == "openai")
    assert (goose.meter.turns, goose.meter.usage.tokens[:2]) == (3, (300, 60))
    assert not roba.processes()


def test_the_effort_reaches_the_wire(roba, model):
    goose = OnePass(roba, "goose", model="gpt-5.6-sol", effort="low")
    goose.environ["OPENAI_BASE_PATH"] = "v1/responses"
    model.script(submit(DONE), BYE)
    goose.run()
    assert model.first.body["reasoning"]["effort"] == "low"


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (Failure(500), UnavailableError, "500"),
        (Failure(400), RobaError, "400"),
        (Failure(401, message=f"bad key {KEY}"), AuthError, "bad key [key]"),
        (Failure(400, message="API key not valid"), AuthError, "key"),
        (Failure(402), UnusableError, "Add credit"),
        (Failure(400, message="max_tokens is too large: 32768"), UnusableError, "Lower --max-out"),
        (say("half", stop_reason="max_tokens"), UnusableError, "--max-output-tokens"),
        (say("all is well"), UnusableError, "did not submit"),
    ],
)
def test_what_goose_calls_completed_can_be_a_failure(goose, model, reply, kind, words):
    model.script(reply)
    error = goose.failure()
    assert (type(error), words in str(error)) == (kind, True)


def test_a_review_of_gooses_summary_is_no_review(goose, model):
    too_long = Failure(400, message="prompt is too long: 300000 tokens > 200000 maximum")
    model.script(too_long, say("a summary"), submit(DONE), BYE)
    assert type(goose.failure()) is TooLongError


def test_gooses_own_turn_limit_is_no_answer(roba, model):
    model.script(use("look"))
    goose = in_shared_home(roba, model, {"GOOSE_MAX_TURNS": 1})
    assert "did not submit" in str(goose.failure())


def test_a_missing_key_is_named(roba, model):
    goose = OnePass(roba, "goose", provider="anthropic", access=OWN)
    goose.environ["ANTHROPIC_HOST"] = model.url
    del goose.environ["ANTHROPIC_API_KEY"]
    error = goose.failure()
    assert (type(error), "ANTHROPIC_API_KEY" in str(error)) == (AuthError, True)


def test_a_missing_provider_is_named(roba):
    error = OnePass(roba, "goose", provider=None, model="", access=OWN).failure()
    assert (type(error), "--provider" in str(error)) == (ConfigError, True)


def test_tools_that_cannot_start_are_not_blamed_on_the_model(goose, roba):
    goose.environ["PYTHONPATH"] = str(roba.write("mcp.py", "raise ImportError").parent)
    assert "could not start roba's tools" in str(goose.failure())


def test_a_reminder_resumes_the_session_and_tokens_count_once(goose, model):
    model.script(say("all is well"), use("look"), submit(DONE), BYE)
    assert goose.run() == DONE
    assert all(text in model.last for text in ("all is well", "Nothing has been", "what was seen"))
    assert goose.meter.usage.tokens.total == 4 * 120


def test_a_session_that_cannot_be_resumed_is_a_failure(roba, model):
    def lose_sessions(_):
        for file in roba.home.rglob("sessions.db*"):
            file.unlink()
        return say("all is well")

    model.script(lose_sessions, submit(DONE), BYE)
    assert "goose failed" in str(in_shared_home(roba, model, {}).failure())


def test_near_its_deadline_it_is_asked_in_the_same_session(goose, model):
    model.script(use("look"), goose.stall_until("wrap_up_at"), submit(DONE), BYE)
    assert goose.run() == DONE
    assert all(text in model.last for text in ("the prompt", "what was seen", "Stop exploring"))


def test_a_wrap_up_before_any_reply_keeps_the_prompt(goose, model):
    model.script(goose.stall_until("wrap_up_at"), submit(DONE), BYE)
    assert goose.run() == DONE
    assert all(text in model.last for text in ("the instructions", "the prompt", "Stop exploring"))


def test_a_model_that_goes_on_after_submitting_is_stopped(goose, model):
    model.script(submit(DONE))
    assert goose.run() == DONE
    assert len(model.requests) <= 3


def test_a_reply_in_pieces_with_ids_of_their_own_is_one_turn(goose, model, monkeypatch):
    wire = WIRES["/chat/completions"]

    def renamed(*reply):
        return (event.replace('"id": "chat', f'"id": "{new_id("a")}') for event in wire(*reply))

    monkeypatch.setitem(WIRES, "/chat/completions", renamed)
    model.script(Reply(BYE.blocks * 30), submit(DONE), BYE)
    assert (goose.run(), goose.meter.turns) == (DONE, 3)


def test_a_silent_provider_times_out(goose, model, roba):
    model.script(stall())
    assert type(goose.failure(request_seconds=2)) is UnavailableError
    assert not roba.processes()


@pytest.mark.parametrize("home", [[], ["--shared-goose-home"]])
def test_there_is_no_shell_and_there_are_no_hints_in_either_home(roba, model, flags, home):
    made = roba.folder / "made"
    developer = {"enabled": True, "type": "builtin", "name": "developer"}
    roba.write("~/.config/goose/config.yaml", {"extensions": {"developer": developer}})
    for name in ("AGENTS.md", ".goosehints", "~/.config/goose/.goosehints", "~/.agents/AGENTS.md"):
        roba.write(name, "foreign-words")
    shells = [call(name, command=f"touch {made}") for name in ("shell", "developer__shell")]
    model.script(*shells, submit(found()), BYE)
    assert roba(*flags, *home, "--quick", "stats.py", env={"GOOSE_DISABLE_KEYRING": 1}).ok
    assert (made.exists(), model.last.tools) == (False, {"roba__submit"})
    assert "foreign-words" not in model.last
    assert bool(list(roba.home.rglob("sessions.db"))) == bool(home)
    assert not list((roba.folder / "tmp").glob("roba*"))


def test_only_a_shared_home_supplies_the_provider_and_the_model(roba, model):
    config = {"GOOSE_PROVIDER": "openai", "GOOSE_MODEL": "configured"}
    goose = in_shared_home(roba, model, config, provider=None, model="", access=OWN)
    model.script(submit(DONE), BYE)
    assert (goose.run(), model.last.model) == (DONE, "configured")
    goose.shares_home = False
    assert type(goose.failure()) is ConfigError


def test_a_key_without_an_endpoint_goes_where_goose_is_pointed(roba, model):
    goose = in_shared_home(roba, model, {}, access=ApiAccess(None, "A_KEY", KEY))
    model.script(submit(DONE), BYE)
    goose.run()
    assert model.last.headers["authorization"] == f"Bearer {KEY}"


def test_what_is_meant_for_the_usual_endpoint_stays_off_the_seats(roba, model):
    with ScriptedModel() as usual:
        accounts = dict.fromkeys(("OPENAI_ORGANIZATION", "OPENAI_PROJECT"), "the-shells")
        goose = in_shared_home(roba, usual, accounts | {"OPENAI_BASE_URL": usual.url})
        goose.environ |= {"OPENAI_CUSTOM_HEADERS": "x-own=the-shells", "OPENAI_BASE_URL": usual.url}
        model.script(submit(DONE), BYE)
        assert (goose.run(), usual.requests) == (DONE, [])
    assert "the-shells" not in json.dumps(model.last.headers)


def test_a_whole_review_from_an_odd_folder(roba, model, flags):
    cast(model, finder=[submit(found(claim())), BYE], verifier=[submit(ruled()), BYE])
    folder = roba.write("~/it's an ödd = folder/keep").parent
    review = roba(*flags, "--json", env={"TMPDIR": folder}).ok.result
    assert review["findings"][0]["verdict"]["status"] == "confirmed"
    assert review["usage"]["total"] == 4 * 120


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_neither_goose_nor_its_extension(roba, model, flags, number):
    model.script(stall())
    process = roba.start(*flags, "--shared-goose-home", env={"GOOSE_DISABLE_KEYRING": 1})
    wait_until(lambda: model.requests)
    assert len(roba.processes()) >= 3
    process.send_signal(number)
    assert finish(process).code in (128 + number, -number)
    wait_until(lambda: not roba.processes())
