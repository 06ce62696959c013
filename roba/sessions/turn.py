"""Read a session's latest turn from its log, and wait for that turn to end."""

import json
import time
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from roba.claude.observer import Observer
from roba.claude.transcript import AnswerText, asks_to_resume
from roba.claude.wire import SYNTHETIC_MODEL, Event, blocks, decode, output_of, text_of
from roba.errors import TimeLimitError, UsageError
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.sessions.ending import DEFERRAL, pending_after
from roba.sessions.lock import is_inside_a_run, is_locked
from roba.sessions.store import HistoryError, Log, LogStore, ambiguity
from roba.system.json_data import dict_at
from roba.system.process import POLL_SECONDS, Deadline, Tick

_MORE_TO_COME = (None, "tool_use", "max_tokens", "pause_turn")
_INTERRUPTION = "[Request interrupted by user"
_NO_PROMPTS = (_INTERRUPTION, "<command-name>", "<local-command-")
_DENIALS = ("roba denied this call", "Permission to use ", "requested permissions")
_BLOCK_FIELDS = {"text": ("text",), "tool_use": ("name", "input")}
# A run that has just been launched needs a moment to log its prompt.
_SETTLE_SECONDS = 2


def is_users(record: Event) -> bool:
    """Return whether the user typed this record: a prompt, or one of claude's local commands."""
    if record.get("type") != "user" or record.get("isSidechain") or record.get("isMeta"):
        return False
    is_tool_result = any(block.get("type") == "tool_result" for block in blocks(record))
    return not (is_tool_result or record.get("isCompactSummary"))


def is_prompt(record: Event) -> bool:
    """Return whether the record is a prompt that the user sent to the model."""
    return is_users(record) and not text_of(record).startswith(_NO_PROMPTS)


def _is_the_models(record: Event) -> bool:
    """Return whether the main model wrote the record. Claude logs its errors in that role too."""
    return (
        record.get("type") == "assistant"
        and not record.get("isSidechain")
        and dict_at(record, "message").get("model") != SYNTHETIC_MODEL
    )


class LatestTurn:
    """The state and the answer of a session's last turn, following its log as it grows."""

    def __init__(self, log: Log) -> None:
        self.log, self._offset = log, 0
        self.turns = 0
        """How many responses the model has given in the whole session."""
        self.number = 0
        """Grows whenever a turn begins."""
        self._response_id: object = None
        self._queued_at = ""
        self.pending: ToolCall | None = None
        """The call that waits for a person's approval."""
        self.has_paused = False
        self._start_turn()

    def _start_turn(self) -> None:
        self.number += 1
        self.state = "running"
        """`running`, `finished`, or `stopped` if the turn ended with no answer."""
        self.structured: Any = None
        self.failure = ""
        self.denied: list[str] = []
        """The tools of the calls that were denied."""
        self._called: dict[str, str] = {}
        self._answer = AnswerText(Observer())

    @property
    def had_all_work_denied(self) -> bool:
        """Whether a write was denied, and nothing ran that could have changed a file."""
        has_only_read = set(self._called.values()) <= {*tools.READING, tools.ANSWER_TOOL}
        return has_only_read and not tools.WRITING.isdisjoint(self.denied)

    @property
    def text(self) -> str:
        if self.structured is not None:
            return json.dumps(self.structured, ensure_ascii=False)
        return self._answer.whole

    def catch_up(self) -> None:
        """Read the lines that were added to the log since the last call."""
        for line in self.log.lines(self._offset):
            if (record := decode(line)) and not record.get("isSidechain"):
                self._add(record)
            elif not line.endswith(b"\n"):
                return  # half written, so it is read again
            self._offset += len(line)

    def _add(self, record: Event) -> None:
        attachment = dict_at(record, "attachment")
        self._add_calls(record)
        if record.get("operation") == "enqueue":
            self._queued_at = str(record.get("timestamp") or "")
            self._start_turn()
        elif is_prompt(record):
            self._start_turn()
        elif _is_the_models(record):
            self._add_response(record)
        elif record.get("isApiErrorMessage"):
            self._stop(record, text_of(record))
        elif text_of(record).startswith(_INTERRUPTION):
            self._stop(record, "it was interrupted")
        elif attachment.get("type") == DEFERRAL:
            self.has_paused = True
            self._stop(record, "a call waits for approval")
        elif attachment.get("type") == "max_turns_reached":
            self._stop(record, "the turn cap was reached")
        elif attachment.get("type") == "structured_output" and not self._is_copied(record):
            self.structured, self.state = attachment.get("data"), "finished"
        elif record.get("type") == "cost-state" and self.state == "running":  # claude is exiting
            has_answer = self._answer.whole and not self._answer.used_tools_since
            self.state = "finished" if has_answer else "stopped"
        elif record.get("subtype") == "stop_hook_summary":
            self._answer.finish()
        elif record.get("type") == "user" and record.get("isMeta") and not self._is_copied(record):
            self._answer.interject(record)

    def _add_calls(self, record: Event) -> None:
        self.pending = pending_after(record, self.pending)
        for block in [] if self._is_copied(record) else blocks(record):
            if block.get("type") == "tool_use":
                self._called[str(block.get("id"))] = str(block.get("name"))
            elif block.get("is_error") and any(each in output_of(block)[:200] for each in _DENIALS):
                self.denied.append(self._called.pop(str(block.get("tool_use_id")), "a tool"))

    def _add_response(self, record: Event) -> None:
        message, text = dict_at(record, "message"), text_of(record)
        if message.get("id") is None or message["id"] != self._response_id:
            self.turns += 1
        self._response_id = message.get("id")
        if self._is_copied(record):
            return
        stop_reason = message.get("stop_reason")
        self._answer.begin(self.turns)
        if text:
            self._answer.add(text, is_cut=stop_reason == "max_tokens")
        if any(block.get("type") == "tool_use" for block in blocks(record)):
            self._answer.tool_used()
        # Each block has a line with the stop reason, so thinking alone finishes nothing.
        self.state = "finished" if text and stop_reason not in _MORE_TO_COME else "running"
        self.failure = ""

    def _stop(self, record: Event, failure: str) -> None:
        if not self._is_copied(record):
            self.state, self.failure = "stopped", failure

    def _is_copied(self, record: Event) -> bool:
        """Return whether a fork copied the record from its original session.

        A fork logs that its prompt is queued, then the older turns, and then the prompt.
        """
        return str(record.get("timestamp") or self._queued_at) < self._queued_at


def last_blocks(log: Log, kinds: Collection[str], count: int) -> list[Event]:
    """Return the model's last `count` blocks of these kinds (text, tool_use), oldest first."""
    wanted = (block for block in _whole_blocks(log) if block.get("type") in kinds)
    return list(deque(wanted, maxlen=count))


def _whole_blocks(log: Log) -> Iterator[Event]:
    """Yield the model's blocks, rejoining a text that the output limit cut in two."""
    held: Event = {}
    is_cut = False
    for record in log.records():
        if is_prompt(record):
            yield held
            held, is_cut = {}, False
        elif asks_to_resume(record):
            is_cut = held.get("type") == "text"
        for block in blocks(record) if _is_the_models(record) else []:
            if (kind := str(block.get("type"))) not in _BLOCK_FIELDS:
                continue
            if is_cut and kind == "text":
                held["text"] = f"{held['text']}{block.get('text')}"
            else:
                yield held
                held = {"type": kind} | {key: block.get(key) for key in _BLOCK_FIELDS[kind]}
            is_cut = False
    yield held


def read_turn(store: LogStore, prefix: str, cwd: Path) -> LatestTurn:
    """Return the latest turn of the session whose id begins with `prefix`, without waiting."""
    if not (log := _find(store, prefix, cwd)):
        raise HistoryError(f"no session's id begins with `{prefix}`; see `roba history`")
    turn = LatestTurn(log)
    turn.catch_up()
    return turn


def await_turn(
    environ: Mapping[str, str], prefix: str, cwd: Path, tick: Tick, timeout: float
) -> LatestTurn:
    """Wait until the latest turn is over, and the run that holds the session has ended.

    A turn that was already over may be the one before, so it counts only after a pause.
    """
    store, deadline = LogStore(environ), Deadline(timeout)

    def pause() -> None:
        if deadline.passed:
            raise TimeLimitError(f"`{prefix}` gave no answer in {timeout:g} s; raise --timeout")
        tick()
        time.sleep(POLL_SECONDS)

    while not (log := _find(store, prefix, cwd)):
        pause()
    turn, settled = LatestTurn(log), Deadline(_SETTLE_SECONDS)
    turn.catch_up()
    earlier = None if turn.state == "running" else turn.number
    while True:
        is_in_use = not is_inside_a_run(environ) and is_locked(log.path)
        turn.catch_up()
        may_be_earlier = turn.number == earlier and not (settled.passed or deadline.passed)
        if not (is_in_use or turn.state == "running" or may_be_earlier):
            return turn
        pause()


def _find(store: LogStore, prefix: str, cwd: Path) -> Log | None:
    if not prefix.strip():
        raise UsageError("the session's id is empty; see `roba history`")
    logs = store.matching(prefix.strip(), cwd)
    if len(logs) > 1:
        raise UsageError(ambiguity(prefix, logs))
    return logs[0] if logs else None
