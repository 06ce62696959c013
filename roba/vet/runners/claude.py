"""The claude protocol: claude runs in an empty folder, with roba's tools and none of its own."""

import contextlib
import json
import math
from collections.abc import Iterator
from pathlib import Path

from roba.claude.launch import Launch, Session
from roba.claude.observer import Observer
from roba.claude.tool_server import SERVER, ServedTool, ToolConversation
from roba.claude.wire import decode
from roba.config.pool import Pool
from roba.config.resolve import resolve
from roba.errors import RobaError, UnavailableError, UnusableError
from roba.policy.tools import MCP_PREFIX, READERS
from roba.prompt.message import Prefix, Prompt
from roba.run.plan import make_plan
from roba.system.json_data import at
from roba.system.process import Deadline
from roba.system.scratch import scratch_folder
from roba.vet.runners import provider_errors
from roba.vet.runners.task import Task
from roba.vet.runners.tool_host import Chat, ToolHost

_NO_TIMEOUT_MS = 2**31 - 1
# Claude has its own request timeout. Wait this much longer, so that it can report the cause.
_SLACK_SECONDS = 60


class _HostAdapter(Observer):
    """Connects claude's events and tool calls to a ToolHost, and times out a silent claude."""

    def __init__(self, host: ToolHost) -> None:
        super().__init__()
        self._host, self._events = host, bytearray()
        seconds = host.task.limits.request_seconds
        self._patience = seconds and seconds + _SLACK_SECONDS
        self._silence = Deadline(self._patience)
        self.tools = [ServedTool(tool.name, tool.description, tool.schema) for tool in host.tools]
        host.task.meter.responses.append(self._events)

    def event(self, line: bytes) -> None:
        event = decode(line) or {}
        if event.get("type") == "stream_event":  # asked for only to see the response begin
            self._host.task.meter.has_response |= at(event, "event", "type") != "message_start"
            return
        self._host.keep(self._events, line + b"\n")
        self._silence = Deadline(self._patience)

    def call(self, name: str, arguments: object) -> tuple[str, bool]:
        return self._host.call(name, arguments)

    def has_enough(self) -> bool:
        return self._host.is_done

    def interrupts(self) -> bool:
        if self._silence.passed:
            raise UnavailableError("claude gave no reply in time; raise --request-timeout")
        return self._host.interrupts()

    def account(self, dialogue: ToolConversation) -> None:
        """Copy claude's turns, usage and cost so far into the pass's meter."""
        meter, transcript = self._host.task.meter, dialogue.transcript
        meter.turns, meter.usage = transcript.turns, transcript.live_usage
        # Claude's cost leaves out an unfinished turn. With None, roba prices the usage itself.
        meter.cost_usd = transcript.cost_usd if meter.usage == transcript.usage else None


@contextlib.contextmanager
def claude_chat(host: ToolHost) -> Iterator[Chat]:
    """Start claude, and yield a chat with it."""
    adapter = _HostAdapter(host)
    with scratch_folder(host.task.environ) as folder:
        dialogue = ToolConversation(_launch(host, folder), adapter, adapter)
        with dialogue.opened():
            yield Chat(lambda message: _say(dialogue, message, host.task))


def _say(dialogue: ToolConversation, message: str, task: Task) -> None:
    """Send a message, and turn a vague failure into a specific error where its cause is known."""
    try:
        shared = task.caching.prefix if message == task.prompt else ""
        dialogue.say(Prompt(message, prefix=Prefix(shared, is_marked=True)))
    except RobaError as error:
        said, is_vague = str(error), type(error) in (RobaError, UnusableError)
        if is_vague and (
            known := provider_errors.known_error(said, said, task.seat.max_output_tokens)
        ):
            raise known from None
        raise


def _launch(host: ToolHost, folder: Path) -> Launch:
    """Build the launch of a claude that has only the host's tools, and none of the user's setup."""
    task, seat, servers = host.task, host.task.seat, folder / "servers.json"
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
        "stream": task.caching.is_awaited,
        "safe_mode": True,  # the user's hooks, agent, plugins and CLAUDE.md stay out
    }
    headers = [f"{name}: {value}" for name, value in host.headers.items()]
    # The user's settings for plain runs must not widen a review.
    environ = {
        name: value
        for name, value in task.environ.items()
        if name == "ROBA_CLAUDE_BIN" or not name.startswith("ROBA_")
    }
    environ |= {
        "ANTHROPIC_CUSTOM_HEADERS": "\n".join(
            filter(None, (task.environ.get("ANTHROPIC_CUSTOM_HEADERS"), *headers))
        ),
    }
    given = {key: value for key, value in settings.items() if value}
    cwd = task.caching.folder or folder
    config = resolve(Pool(cwd, None, folder / "roba.toml", []), environ, given)
    launch = make_plan(config, Session(), lambda _: None).launch
    return launch._replace(loads_project=False, variables=_limits(task))


def _limits(task: Task) -> dict[str, str]:
    """Return the environment variables that apply the task's limits to claude."""
    timeout = min(math.ceil(task.limits.request_seconds * 1000), _NO_TIMEOUT_MS)
    limits = {
        "API_TIMEOUT_MS": timeout or _NO_TIMEOUT_MS,
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": 1,
        "CLAUDE_CODE_EFFORT_LEVEL": task.seat.effort,
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": task.seat.max_output_tokens,
        "CLAUDE_CODE_MAX_RETRIES": task.limits.attempts - 1,
        "DISABLE_COMPACT": 1,  # a summary of the diff is not the diff
        # The API refuses claude's marks of an hour if one follows roba's, which is of 5 minutes.
        "FORCE_PROMPT_CACHING_5M": 1 if task.caching.prefix else None,
        "MAX_MCP_OUTPUT_TOKENS": 100_000,
    }
    return {name: str(value) for name, value in limits.items() if value is not None}
