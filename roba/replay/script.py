"""Read the model's replies from a trace, or from JSON lines that a person wrote."""

import codecs
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from roba.claude import wire
from roba.claude.transcript import asks_to_resume, is_withdrawal
from roba.claude.wire import Event
from roba.config.settings import Settings
from roba.errors import ConfigError
from roba.policy import tools
from roba.policy.calls import call_in
from roba.system.files import MIB, read_bytes
from roba.system.json_data import dict_at
from roba.system.process import Tick

SAMPLE = Path(__file__).with_name("sample.jsonl")
SIZE_LIMIT = 512 * MIB
_FORMS = 'write {"tool": "Bash", "input": "make test"} or {"text": "done"}'


@dataclass
class Call:
    """A tool call of the script."""

    line: int
    tool: str
    input: Event
    failed: bool | None = None
    """Whether it failed or was denied when it was recorded. None if that is not known."""
    output: str = ""
    subagent: "list[Reply] | None" = None
    """The replies of the subagent that it started, in a trace."""


@dataclass
class Reply:
    """One response of the model: texts and calls, in order."""

    parts: list[str | Call] = field(default_factory=list)
    is_cut: bool = False

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]


@dataclass
class Script:
    """The content of a replay file."""

    path: Path
    digest: str
    replies: list[Reply] = field(default_factory=list)
    cwd: str = ""
    """The working folder of the recorded run. Empty for lines written by hand."""


def load_script(settings: Settings, tick: Tick) -> Script:
    """Read the file that `--replay` names. An error names the first bad line."""
    source = settings.source(Settings.replay)
    path = SAMPLE if settings.replay == "sample" else source.path(settings.replay, settings.cwd)
    data = read_bytes(path, SIZE_LIMIT, source.error, tick).removeprefix(codecs.BOM_UTF8)
    script = Script(path, hashlib.sha256(data).hexdigest()[:12])
    trace = _TraceReader(script)
    for number, line in _lines(data):
        try:
            fields = _parsed(line)
            if "type" in fields and not fields.keys() & {"text", "name"}:
                trace.add(fields, number)
            else:
                script.replies.append(_written_reply(fields, number))
        except ValueError as problem:
            raise ConfigError(f"{path}, line {number}: {problem}") from None
    if not script.replies:
        raise ConfigError(f"{path} holds no reply of the model; name a --trace file, or {_FORMS}")
    return script


def _lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(data.split(b"\n"), 1) if line.strip())


def _parsed(line: bytes) -> Event:
    try:
        fields = json.loads(line.decode())
    except json.JSONDecodeError as cause:
        raise ValueError(f"it is not valid JSON: {cause.msg} (column {cause.colno})") from None
    except (ValueError, RecursionError):
        raise ValueError("it is not UTF-8, or is nested too deeply") from None
    if isinstance(fields, str):  # a call such as "Bash(make test)"
        return {"call": fields}
    if not isinstance(fields, dict):
        raise ValueError(_FORMS)
    return fields


def _written_reply(fields: Event, number: int) -> Reply:
    """Build a reply from a line that has a text, a call, or both."""
    text = fields.get("text", "")
    if not isinstance(text, str):
        raise ValueError("`text` must be a string")
    if fields.keys() == {"text"}:
        return Reply([text])
    if fields.get("tool") == tools.ANSWER_TOOL and isinstance(fields.get("input"), dict):
        call = Call(number, tools.ANSWER_TOOL, fields["input"])
    elif written := call_in(fields.get("call", fields), Path()):
        call = Call(number, written.tool, dict(written.input))
    else:
        raise ValueError(_FORMS)
    return Reply([text, call] if text else [call])


class _TraceReader:
    """Adds the events of a trace to a script. Claude sends each block of a reply as an event."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._calls: dict[str, Call] = {}
        self._latest_ids: dict[str, object] = {}

    def add(self, event: Event, number: int) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self._script.cwd = self._script.cwd or str(event.get("cwd") or "")
            case "system", "task_notification":  # a subagent's last text is in no other event
                if call := self._calls.get(str(event.get("tool_use_id"))):
                    self._replies_of(call).append(Reply([str(event.get("summary") or "Done.")]))
            case "assistant", _:
                self._add_blocks(event, number)
            case "user", _:
                self._add_results(event)

    def _add_blocks(self, event: Event, number: int) -> None:
        message, parts = dict_at(event, "message"), list(self._parts(event, number))
        if not parts or event.get("error") or message.get("model") == wire.SYNTHETIC_MODEL:
            return
        agent, reply_id = str(event.get("parent_tool_use_id")), message.get("id")
        replies = (
            self._replies_of(self._calls[agent]) if agent in self._calls else self._main(event)
        )
        if not replies or reply_id is None or reply_id != self._latest_ids.get(agent):
            replies.append(Reply())
        self._latest_ids[agent] = reply_id
        replies[-1].parts += parts

    def _parts(self, event: Event, number: int) -> Iterator[str | Call]:
        for block in wire.blocks(event):
            if block.get("type") == "text":
                yield str(block.get("text", ""))
            elif block.get("type") == "tool_use":
                call = Call(number, str(block.get("name")), dict_at(block, "input"))
                self._calls[str(block.get("id"))] = call
                yield call

    def _add_results(self, event: Event) -> None:
        for block in wire.blocks(event):
            if call := self._calls.get(str(block.get("tool_use_id"))):
                call.failed, call.output = bool(block.get("is_error")), wire.output_of(block)[:2000]
        if replies := self._main(event):
            replies[-1].is_cut |= asks_to_resume(event)
            if is_withdrawal(event) and not replies[-1].calls:
                replies.pop()

    def _main(self, event: Event) -> list[Reply]:
        """Return the main agent's replies if the event is its own, and else a list to discard."""
        return [] if event.get("parent_tool_use_id") else self._script.replies

    @staticmethod
    def _replies_of(call: Call) -> list[Reply]:
        call.subagent = call.subagent or []
        return call.subagent
