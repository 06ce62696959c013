"""The tool calls in claude's session logs and in roba's traces."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from roba.claude import wire
from roba.errors import UsageError
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.sessions.store import Log
from roba.system.json_data import dict_at

_WORKTREE = re.compile(r"/\.claude/worktrees/[\w.+-]+")
_REJECTION = "want to proceed with this tool use"
_BY_A_RULE = re.compile(
    r"roba denied this call: .*denied by |denied by your permission settings"
    r"|Permission to use (?s:.*) has been denied\.$"
)
"""Matches what the gate and claude tell the model when a deny rule refuses a call."""
_WORTH_READING = re.compile(rf'"(tool_use|init|denial)"|denied|{_REJECTION}'.encode())
_NEED_NO_RULE = {tools.ANSWER_TOOL, "AskUserQuestion", "EnterPlanMode", "ExitPlanMode"}
"""The tool that returns the answer, and those that only speak to a person."""
_BULK = {"content", "old_string", "new_string", "edits", "new_source", "description", "prompt"}


class PastCalls:
    """Tool calls from logs and traces, each counted once, with paths moved to this folder."""

    def __init__(self, cwd: Path, project: Path) -> None:
        self._cwd, self._project = cwd, project
        self._by_id: dict[tuple[object, str], ToolCall] = {}
        self._forbidden: set[object] = set()

    def __len__(self) -> int:
        return len(self._by_id)

    def counted(self, forbidden: bool = False) -> list[tuple[ToolCall, int]]:
        """Return each distinct call with its count, commonest first.

        With `forbidden`, return those that a deny rule refused in their run, and else the others.
        """
        calls = {text: call for (_, text), call in self._by_id.items()}
        texts = (text for key, text in self._by_id if (key in self._forbidden) == forbidden)
        return [(calls[text], count) for text, count in Counter(texts).most_common()]

    def read_session(self, log: Log) -> None:
        for each in (log, *log.subagents()):
            self._read(each.lines())

    def read_trace(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                first = next(filter(bytes.strip, file), b"").removeprefix(codecs.BOM_UTF8)
                if not wire.decode(first):
                    raise UsageError(f"{path} is no trace; name a file that --trace wrote")
                self._read(line for lines in ([first], file) for line in lines)
        except OSError as cause:
            raise UsageError(f"cannot read {path}: {cause.strerror}") from None

    def _read(self, lines: Iterable[bytes]) -> None:
        found: dict[object, ToolCall] = {}
        start = ""
        for event in filter(None, map(wire.decode, filter(_WORTH_READING.search, lines))):
            start = start or _WORKTREE.sub("", str(event.get("cwd") or ""))
            for call_id, tool, given in _calls_in(event):
                call = self._made_here(tool, given, str(event.get("cwd") or start), start)
                if call_id or call not in found.values():  # a denial repeats its call
                    found[call_id or object()] = call
                if event.get("rule"):
                    self._forbidden.update(key for key, each in found.items() if each == call)
            for block in (each for each in wire.blocks(event) if each.get("is_error")):
                call_id, told = str(block.get("tool_use_id")), wire.output_of(block)
                if _REJECTION in told:
                    found.pop(call_id, None)  # a person said no
                elif _BY_A_RULE.search(told):
                    self._forbidden.add(call_id)
        for key, call in found.items():
            self._by_id[key, json.dumps(call, default=str)] = call

    def _made_here(self, tool: str, given: dict[str, Any], cwd: str, start: str) -> ToolCall:
        """Return the call with a worktree's or another machine's paths changed to this folder's."""
        is_foreign = len(start) > 1 and not Path(start).is_relative_to(self._project)

        def moved(value: Any) -> Any:
            if not isinstance(value, str):
                return value
            value = _WORKTREE.sub("", value)
            foreign = rf"(?<![\w./-]){re.escape(start)}(?![\w.-])"
            return re.sub(foreign, lambda _: str(self._cwd), value) if is_foreign else value

        kept = {name: moved(value) for name, value in given.items() if name not in _BULK}
        return ToolCall(tools.canonical(tool), kept, self._cwd / moved(cwd))


def _calls_in(event: wire.Event) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield the id (or ""), the tool and the input of each call in an event."""
    uses = [block for block in wire.blocks(event) if block.get("type") == "tool_use"]
    if (event.get("type"), event.get("subtype")) == ("roba", "denial"):
        uses = [{"name": event.get("tool"), "input": event.get("input")}]
    for use in uses:
        if isinstance(tool := use.get("name"), str) and tool not in _NEED_NO_RULE:
            yield str(use.get("id") or ""), tool, dict_at(use, "input")
