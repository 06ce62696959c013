"""The built-in runner, which opens a chat in the seat's protocol and drives it to a result."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from roba.claude.binary import find_claude
from roba.errors import ConfigError
from roba.system.extras import require_extra
from roba.vet.config.options import Options
from roba.vet.config.roles import Seat
from roba.vet.runners.claude import claude_chat
from roba.vet.runners.goose.runner import find_goose, goose_chat
from roba.vet.runners.task import Runner, Task
from roba.vet.runners.tool_host import ToolHost, converse


def require_ready(seat: Seat, environ: Mapping[str, str]) -> None:
    """Raise if the seat's protocol lacks its program or its extra, before anything is spent."""
    if environ.get("ROBA_REPLAY"):  # whoever set it expects to spend nothing
        raise ConfigError(
            "a review cannot be replayed, and would call its models; unset ROBA_REPLAY"
        )
    if seat.protocol == "claude":
        find_claude(environ)
    elif seat.protocol == "goose":
        require_extra("goose", "the goose protocol")
        find_goose(environ)
    else:
        require_extra("providers", f"the {seat.protocol} protocol")


class BuiltInRunner(NamedTuple):
    """The runner that speaks all the built-in protocols."""

    shared_goose_home: bool

    def __call__(self, task: Task) -> Mapping[str, Any]:
        return _run(task, self.shared_goose_home)


def built_in(options: Options) -> Runner:
    return BuiltInRunner(options.shared_goose_home)


def _run(task: Task, shared_goose_home: bool) -> Mapping[str, Any]:
    host = ToolHost(task)
    if task.seat.protocol == "claude":
        opened = claude_chat(host)
    elif task.seat.protocol == "goose":
        opened = goose_chat(host, shared_goose_home)
    else:
        from roba.vet.runners.providers import provider_chat

        opened = provider_chat(host)
    with opened as chat:
        output = converse(host, chat)
    if task.seat.protocol in ("claude", "goose"):  # these report only their total usage
        used = task.meter.usage.tokens
        host.truncation.require_whole(used.total - used.output)
    return output
