"""What stands round the model's work, and has a say in whether it goes on."""

from collections.abc import Sequence
from pathlib import Path

from roba.policy.decision import ToolCall
from roba.policy.policy import Policy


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
