"""What a run tells its caller as it goes."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.settings import Settings
from roba.errors import RobaError, UnavailableError
from roba.policy.decision import Decision, ToolCall
from roba.policy.policy import Policy


class Denial(NamedTuple):
    """A tool call that did not run, and why."""

    call: ToolCall
    decision: Decision
    by: str
    """`roba`, or `claude` for a call that the policy allows and claude did not approve."""

    def as_json(self) -> dict[str, Any]:
        decision = {
            key: value for key, value in self.decision.as_json().items() if key != "allowed"
        }
        return {"tool": self.call.tool, "input": self.call.input, "by": self.by, **decision}


class Observer:
    """Keeps the warnings and ignores the rest. A subclass overrides what it shows."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def tracing(self, path: Path | None) -> AbstractContextManager[None]:
        """Surrounds the whole run. `path` is where the user wants its events."""
        return nullcontext()

    def tick(self) -> None:
        """Called several times a second. Raising ends the run."""

    def event(self, line: bytes) -> None:
        """One of claude's events, as it was sent."""

    def based_on(self, commit: str | None) -> None:
        """The `base` of the run's changes, before any request."""

    def started(self, session_id: str) -> None: ...

    def text(self, piece: str) -> None: ...

    def text_ended(self) -> None: ...

    def text_withdrawn(self) -> None:
        """Claude has dropped the latest text, and the model starts it again."""

    def thinking(self, text: str) -> None: ...

    def tool(self, call: ToolCall) -> None: ...

    def denial(self, denial: Denial) -> None: ...

    def checked(self, check: dict[str, Any]) -> None: ...

    def waits_out(self, outage: UnavailableError) -> bool:
        """True, once it has waited, has the run go on from where the API failed."""
        return False

    def status(self, message: str) -> None:
        """What the run is waiting for."""

    def warning(self, message: str) -> None:
        self.warnings.append(message)


def require_no_warning(settings: Settings, warnings: Sequence[str]) -> None:
    if warnings and settings.fail_on_warning:
        raise RobaError(f"{warnings[0]} ({settings.locate(Settings.fail_on_warning)} is on)")


class Supervisor:
    """Any method may end the run by raising. A subclass overrides what concerns it."""

    def arrived(self, policy: Policy) -> None:
        """Once a launch, before any request. `policy.cwd` is the real working folder."""

    def in_session(self, session_id: str) -> None:
        """Several times a second, once claude has named its session."""

    def tool_ended(self, call: ToolCall, failed: bool, output: str) -> None:
        """For every call, a subagent's and a denied one too."""

    def check_prefix(self) -> Sequence[str]:
        """The program through which a check must start, if any."""
        return ()

    def check_ended(self, command: str, cwd: Path, failed: bool, output: str) -> None: ...
