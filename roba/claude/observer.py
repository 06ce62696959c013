"""The hooks of a run: an observer is told what happens, and a supervisor can also stop it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.settings import Settings
from roba.errors import RobaError, UnavailableError
from roba.policy.decision import Decision, ToolCall
from roba.policy.policy import Policy
from roba.pricing.tokens import Usage


class Denial(NamedTuple):
    """A tool call that did not run, and why."""

    call: ToolCall
    decision: Decision
    by: str
    """`roba`, `person`, or `claude` for an allowed call that claude did not approve."""

    def as_json(self) -> dict[str, Any]:
        decision = {
            key: value for key, value in self.decision.as_json().items() if key != "allowed"
        }
        return {"tool": self.call.tool, "input": self.call.input, "by": self.by, **decision}


class Observer:
    """Receives a run's events. It keeps the warnings; a subclass overrides what it shows."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def tracing(self, path: Path | None, appends: bool) -> AbstractContextManager[None]:
        """Return a context that surrounds the whole run. `path` is the `--trace` file, if any.

        With `appends`, the run is the rest of one whose events that file may hold.
        """
        return nullcontext()

    def tick(self) -> None:
        """Do periodic work, several times a second. Raising ends the run."""

    def event(self, line: bytes) -> None:
        """Receive one of claude's events, as it was sent."""

    def in_worktree(self, folder: Path, branch: str | None) -> None:
        """Receive the worktree in which the run works, before any request."""

    def based_on(self, commit: str | None) -> None:
        """Receive the commit that the run's changes count from, before any request."""

    def started(self, session_id: str) -> None: ...

    def used(self, usage: Usage) -> None:
        """Receive the tokens that this launch has used so far, after each response."""

    def text(self, piece: str) -> None: ...

    def text_ended(self) -> None: ...

    def text_withdrawn(self) -> None:
        """Learn that claude has dropped the latest text, and that the model starts it again."""

    def thinking(self, text: str) -> None: ...

    def tool(self, call: ToolCall) -> None: ...

    def denial(self, denial: Denial) -> None: ...

    def ask(self, call: ToolCall, reason: str) -> bool | str | None:
        """Ask a person about a call. Return True, False or their reason to refuse.

        None means that nobody is there, and the run pauses.
        """
        return None

    def checked(self, check: dict[str, Any]) -> None: ...

    def waits_out(self, outage: UnavailableError) -> bool:
        """Wait for an API outage to end and return True, or return False to fail the run."""
        return False

    def status(self, message: str) -> None:
        """Receive a short note of what the run is waiting for."""

    def warning(self, message: str) -> None:
        self.warnings.append(message)


def require_no_warning(settings: Settings, warnings: Sequence[str]) -> None:
    """Raise if there is a warning and --fail-on-warning is on."""
    if warnings and settings.fail_on_warning:
        raise RobaError(f"{warnings[0]} ({settings.locate(Settings.fail_on_warning)} is on)")


class Supervisor:
    """Hooks by which the workspace and the sandbox inspect a run. Any may abort it by raising."""

    def arrived(self, policy: Policy) -> None:
        """Prepare `policy.cwd`, the real working folder. Called before a launch's first request."""

    def ready(self) -> None:
        """Act once every supervisor has prepared the folder, so that commands can run."""

    def in_session(self, session_id: str) -> None:
        """Receive the session's id. Called several times a second, once claude has named it."""

    def objection(self, call: ToolCall) -> str | None:
        """Return why a call must not run although the policy may allow it, if there is a reason."""
        return None

    def approved(self, call: ToolCall) -> None:
        """Prepare for a call that a person has approved, and that is about to run."""

    def masked(self, call: ToolCall, response: Any) -> Any:
        """Return a tool's result as the model is to see it."""
        return response

    def confinement_json(self) -> dict[str, Any] | None:
        """Return how this supervisor confines commands, if it does."""
        return None

    def tool_ended(self, call: ToolCall, failed: bool, output: str) -> None:
        """Inspect a finished call, which may be a subagent's or a denied one."""

    def worked(self) -> None:
        """Inspect the folder once the model has finished, before its work is judged."""

    def check_prefix(self) -> Sequence[str]:
        """Return the program and arguments through which a check must start, if any."""
        return ()

    def check_ended(self, command: str, cwd: Path, failed: bool, output: str) -> None: ...

    def checks_passed(self) -> None:
        """Inspect the run once the model has finished and the checks have passed."""
