"""A pass as roba's own enforced run: claude in an empty folder, with none of its own tools."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from roba.claude.dialogue import SERVER, Dialogue, ServedTool
from roba.claude.launch import Launch, Session
from roba.claude.observer import Observer
from roba.config.pool import Pool
from roba.config.resolve import resolve
from roba.errors import UnavailableError
from roba.policy.tools import MCP_PREFIX, READERS
from roba.process import Deadline
from roba.run.plan import make_plan
from roba.vet.runners.desk import Desk, Say


class _Host(Observer):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._events = desk, bytearray()
        self._silence = Deadline(desk.task.limits.request_seconds)
        self.tools = [ServedTool(tool.name, tool.description, tool.schema) for tool in desk.tools]
        desk.task.meter.responses.append(self._events)

    def event(self, line: bytes) -> None:
        self._desk.keep(self._events, line + b"\n")
        self._silence = Deadline(self._desk.task.limits.request_seconds)

    def call(self, name: str, arguments: object) -> tuple[str, bool]:
        return self._desk.call(name, arguments)

    def has_enough(self) -> bool:
        return self._desk.is_done

    def interrupts(self) -> bool:
        if self._silence.passed:
            raise UnavailableError("claude gave no reply in time; raise --request-timeout")
        return self._desk.interrupts()

    def account(self, dialogue: Dialogue) -> None:
        meter, transcript = self._desk.task.meter, dialogue.transcript
        meter.turns, meter.usage = transcript.turns, dialogue.usage
        meter.cost_usd = transcript.cost_usd


@contextlib.contextmanager
def claude_chat(desk: Desk) -> Iterator[Say]:
    host = _Host(desk)
    with tempfile.TemporaryDirectory(prefix="roba-vet-") as folder:
        dialogue = Dialogue(_launch(desk, Path(folder)), host, host)
        with dialogue.opened():
            yield dialogue.say


def _launch(desk: Desk, folder: Path) -> Launch:
    task, seat, servers = desk.task, desk.task.seat, folder / "servers.json"
    servers.write_text(json.dumps({"mcpServers": {SERVER: {"type": "sdk", "name": SERVER}}}))
    settings = {
        "model": seat.model,
        "effort": seat.effort,
        "system_prompt": task.instructions,
        "allow_tool": [MCP_PREFIX + SERVER],
        "deny_tool": list(READERS),
        "mcp_config": [str(servers)],
        "strict_mcp_config": True,
        "no_session_persistence": True,
        "no_agent_notice": True,
    }
    headers = [f"{name}: {value}" for name, value in desk.headers.items()]
    # The user's settings for plain runs must not widen a review.
    environ = {k: v for k, v in task.environ.items() if not k.startswith("ROBA_") or "BIN" in k} | {
        "ANTHROPIC_CUSTOM_HEADERS": "\n".join(
            filter(None, (task.environ.get("ANTHROPIC_CUSTOM_HEADERS"), *headers))
        ),
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(seat.max_output_tokens),
        "CLAUDE_CODE_MAX_RETRIES": str(task.limits.attempts - 1),
        "DISABLE_COMPACT": "1",  # a summary of the diff is not the diff
        "MAX_MCP_OUTPUT_TOKENS": "100000",
    }
    given = {key: value for key, value in settings.items() if value}
    config = resolve(Pool(folder, None, folder / "roba.toml", []), environ, given)
    return make_plan(config, Session(), lambda _: None).launch._replace(loads_project=False)
