"""The end of a session's log: its latest answer, and whether more is to come."""

import json
from collections import deque
from collections.abc import Collection
from pathlib import Path
from typing import Any

from roba.claude.observer import Observer
from roba.claude.transcript import Transcript
from roba.claude.wire import Event, blocks, decode, table, text_of
from roba.sessions.store import Log, reading

_MORE_TO_COME = (None, "tool_use", "max_tokens", "pause_turn")
_INTERRUPTION = "[Request interrupted by user"
_BLOCK_FIELDS = {"text": ("text",), "tool_use": ("name", "input")}


def is_prompt(record: Event) -> bool:
    if record.get("type") != "user" or record.get("isSidechain") or record.get("isMeta"):
        return False
    is_tool_result = any(block.get("type") == "tool_result" for block in blocks(record))
    return not (is_tool_result or record.get("isCompactSummary") or _is_interruption(record))


def _is_interruption(record: Event) -> bool:
    return record.get("type") == "user" and text_of(record).startswith(_INTERRUPTION)


class LatestTurn:
    """Follows a log as it grows."""

    def __init__(self, log: Log) -> None:
        self.log, self._offset = log, 0
        self.turns = 0
        """The model's, in the whole session."""
        self._start_turn()

    def _start_turn(self) -> None:
        self._transcript = Transcript(Observer(), Path())
        self.state = "running"
        """Then `finished`, or `stopped` if it ended with no answer."""
        self.structured: Any = None
        self.failure = ""

    @property
    def text(self) -> str:
        if self.structured is not None:
            return json.dumps(self.structured, ensure_ascii=False)
        return self._transcript.last_text

    def catch_up(self) -> None:
        with reading(self.log.path), self.log.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if record := decode(line):
                    self._add(record)
                if record or line.endswith(b"\n"):  # a half-written line is read again
                    self._offset += len(line)

    def _add(self, record: Event) -> None:
        if record.get("isSidechain"):
            return
        kind, transcript = record.get("type"), self._transcript
        if is_prompt(record):
            self._start_turn()
        elif record.get("operation") == "enqueue":
            self.state = "running"
        elif kind in ("user", "assistant"):
            self.turns -= transcript.turns
            transcript.add(record)
            transcript.open_calls.clear()
            self.turns += transcript.turns
            self._judge(record)
        elif table(record, "attachment").get("type") == "structured_output":
            self.structured, self.state = table(record, "attachment").get("data"), "finished"
        elif kind == "cost-state" and self.state == "running":  # claude writes this as it exits
            has_answer = transcript.last_text and not transcript.used_tools_since_text
            self.state = "finished" if has_answer else "stopped"

    def _judge(self, record: Event) -> None:
        if record.get("isApiErrorMessage") or _is_interruption(record):
            self.state, self.failure = "stopped", text_of(record)
        elif record["type"] == "assistant":
            # Each block has a line with the stop reason, so thinking alone finishes nothing.
            has_ended = table(record, "message").get("stop_reason") not in _MORE_TO_COME
            self.state = "finished" if has_ended and text_of(record) else "running"
            self.failure = ""


def last_blocks(log: Log, kinds: Collection[str], count: int) -> list[Event]:
    """What the model said or called, oldest first."""
    found: deque[Event] = deque(maxlen=count)
    for record in log.records():
        if record.get("type") == "assistant" and not record.get("isSidechain"):
            for block in blocks(record):
                if (kind := str(block.get("type"))) in kinds:
                    found.append(
                        {"type": kind} | {key: block.get(key) for key in _BLOCK_FIELDS[kind]}
                    )
    return list(found)
