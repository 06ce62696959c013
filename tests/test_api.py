import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import roba as package
from tests.support.model import call, say, stall
from tests.support.sandbox import finish, wait_until


@pytest.fixture
def ask(roba):
    return partial(package.ask, cwd=roba.project, environ=roba.env)


def test_it_returns_the_answer_under_the_commands_config_and_prints_nothing(
    ask, roba, model, capfd
):
    roba.write("roba.toml", "stream = true\n[profile.terse]\nappend_system_prompt = 'Be terse.'")
    notes = roba.write("notes.txt", "some notes")
    answer = ask("Hello {{WHO}}", profile="terse", vars={"WHO": "there"}, attach=[notes])
    assert isinstance(answer, package.Answer)
    assert (answer.text, answer.refusal) == ("scripted answer", False)
    assert answer.session_id == roba.logs()[0].stem
    assert answer.cost_usd > 0
    assert all(words in model.first for words in ("Be terse.", "Hello there", "some notes"))
    assert capfd.readouterr() == ("", "")


def test_it_is_read_only_unless_told_otherwise(ask, roba, model):
    model.script(call("Write", file_path="x", content=""), say("refused"))
    assert [denial.call.tool for denial in ask("hi").denials] == ["Write"]
    assert not roba.has("x")
    model.script(call("Write", file_path="x", content=""), say("written"))
    assert ask("again", writable=True, resume=True).denials == []
    assert roba.has("x")
    assert "refused" in model.last


def test_a_schema_gives_a_python_value(ask, roba, model):
    model.script(call("StructuredOutput", value=[1, 2]))
    assert ask("hi", json_schema=roba.write("s.json", {"type": "array"})).structured == [1, 2]


def test_a_failure_is_a_typed_error_that_keeps_what_was_made(ask):
    with pytest.raises(package.CheckError) as failure:
        ask("{{GAP}}", check=["exit 4"])
    error = failure.value
    assert (error.exit_code, error.kind, error.partial) == (3, "check", "scripted answer")
    assert error.details["checks"][0]["exit_code"] == 4
    assert "GAP" in error.details["warnings"][0]


def test_a_clones_config_needs_trust_here_too(ask, roba, model):
    roba.write("roba.toml", "writable = true")
    roba.become_clone()
    with pytest.raises(package.PolicyError, match="roba trust"):
        ask("hi")
    assert not model.requests


@pytest.mark.parametrize(
    ("prompt", "settings", "words"),
    [
        (" ", {}, "empty"),
        ("hi", {"max_turn": 3}, "max_turns"),
        ("hi", {"max_turns": "three"}, "max_turns"),
        ("hi", {"readonly": True, "full_auto": True}, "conflict"),
        ("hi", {"profile": "missing"}, "missing"),
        ("hi", {"cwd": "/no/such/folder"}, "no folder"),
    ],
)
def test_a_bad_argument_is_a_usage_error(ask, prompt, settings, words):
    with pytest.raises(package.UsageError, match=words):
        ask(prompt, **settings)


def test_threads_can_ask_at_once(ask, model):
    model.script(lambda request: say(request.text.partition("echo:")[2].split()[0]))
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(ask, ["echo:a", "echo:b", "echo:c"]))
    assert [answer.text for answer in answers] == ["a", "b", "c"]


def test_a_keyboard_interrupt_reaches_the_caller_and_leaves_nothing_running(roba, model):
    model.script(stall())
    script = """if True:
        import roba, signal
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            roba.ask("hi")
        except KeyboardInterrupt:
            print("interrupted")
    """
    process = roba._start([sys.executable, "-c", script], stdin=subprocess.DEVNULL)
    wait_until(lambda: model.requests)
    process.terminate()
    assert finish(process).ok.out == "interrupted\n"
    assert roba.processes() == []
