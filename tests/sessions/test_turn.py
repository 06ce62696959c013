import pytest

from roba.errors import TimeLimitError
from roba.sessions.store import Log
from roba.sessions.turn import LatestTurn, await_turn, last_blocks
from tests.support.logs import SessionLog

READ = {"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {"file_path": "a"}}
THINKING = {"type": "thinking", "thinking": "hm"}


def text(words):
    return {"type": "text", "text": words}


def read(log, store):
    turn = LatestTurn(Log(log.save(store)))
    turn.catch_up()
    return turn.state, turn.text


def test_the_answer_is_the_text_after_the_last_tool(log, store):
    log.prompt("go").response([text("let me look"), READ], "tool_use")
    assert read(log, store) == ("running", "let me look")
    log.tool_result("x").response([THINKING, text("one "), text("two")])
    assert read(log, store) == ("finished", "one two")


def test_thinking_alone_finishes_nothing(log, store):
    assert read(log.prompt("go").response([THINKING]), store) == ("running", "")


def test_an_answer_that_was_cut_is_joined(log, store):
    log.prompt("go").answer("half ", stop_reason="max_tokens")
    assert read(log, store)[0] == "running"
    assert read(log.response([THINKING, text("rest")]), store) == ("finished", "half rest")


def test_a_remark_that_a_stop_hook_drew_out_follows_the_answer(log, store):
    log.prompt("go").answer("done").entry("system", subtype="stop_hook_summary").answer("no more")
    assert read(log, store) == ("finished", "done\n\nno more")


def test_the_rest_of_a_cut_thought_is_not_joined_to_the_turn_before(log, store):
    log.prompt("one").answer("old").prompt("two").response([THINKING], "max_tokens")
    log.entry("user", message={"content": "Output token limit hit."}, isMeta=True).answer("new")
    assert last_blocks(Log(log.save(store)), ["text"], 2) == [text("old"), text("new")]


def test_a_queued_prompt_hides_the_turn_before(log, store):
    log.prompt("one").answer("old").enqueue("two")
    assert read(log, store) == ("running", "")
    assert read(log.note("cost-state"), store) == ("stopped", "")


def test_the_turns_that_a_fork_copies_are_not_its_answer(log, store):
    log.prompt("one").answer("old")
    fork = SessionLog(log.cwd, start=log.clock).enqueue("two")
    fork.lines += log.lines[2:]
    assert read(fork, store) == ("running", "")
    assert read(fork.prompt("two").answer("new"), store) == ("finished", "new")


def test_claudes_own_filler_is_no_answer(log, store):
    log.prompt("one").enqueue("two").answer("No response requested.", model="<synthetic>")
    assert read(log, store) == ("running", "")
    assert last_blocks(Log(log.save(store)), ["text"], 1) == []


def test_a_local_command_begins_no_turn(log, store):
    log.prompt("one").answer("done")
    log.entry("user", message={"content": "<command-name>/exit</command-name>"})
    assert read(log, store) == ("finished", "done")


def test_without_stop_reasons_a_turn_ends_when_claude_exits(log, store):
    assert read(log.prompt("go").answer("done", stop_reason=None), store)[0] == "running"
    assert read(log.note("cost-state"), store) == ("finished", "done")


def test_a_subagents_answer_is_not_the_sessions(log, store):
    log.prompt("go").lines += SessionLog(log.cwd, sidechain=True).answer("inner").lines
    assert read(log, store) == ("running", "")


def test_a_half_written_line_is_read_once_it_is_whole(log, store):
    path = log.prompt("go").answer("é done").save(store)
    whole, turn = path.read_bytes(), LatestTurn(Log(path))
    for length in range(len(whole) - 900, len(whole) + 1):
        path.write_bytes(whole[:length])
        turn.catch_up()
    assert (turn.state, turn.text, turn.turns) == ("finished", "é done", 1)


def wait(log, store, *steps, timeout=30):
    """Takes a step, and saves the log, at each pause."""
    remaining = list(steps)

    def tick():
        if remaining:
            remaining.pop(0)().save(store)

    return await_turn({"CLAUDE_CONFIG_DIR": str(store)}, log.id[:8], log.cwd, tick, timeout)


def test_waiting_outlasts_a_missing_log(log, store):
    assert wait(log, store, lambda: log.prompt("go"), lambda: log.answer("done")).text == "done"


def test_waiting_passes_over_the_turn_before_a_run_that_is_starting(log, store):
    log.prompt("one").answer("old").save(store)
    steps = lambda: log, lambda: log.prompt("two"), lambda: log.answer("new")
    assert wait(log, store, *steps).text == "new"


def test_waiting_gives_a_turn_that_stays_the_latest(log, store):
    log.prompt("one").answer("old").save(store)
    assert wait(log, store, timeout=1).text == "old"


def test_waiting_ends_at_the_time_limit(log, store):
    log.prompt("one").answer("old").prompt("two").save(store)
    with pytest.raises(TimeLimitError, match="raise --timeout"):
        wait(log, store, timeout=1)
