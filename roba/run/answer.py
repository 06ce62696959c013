"""What a run that succeeded returns."""

from typing import TYPE_CHECKING, Any, NamedTuple

from roba.claude.observer import Denial
from roba.pricing.tokens import Usage
from roba.run.checks import CheckRun
from roba.run.refusal import is_refusal

if TYPE_CHECKING:
    from roba.worktrees.changes import Changes


class Answer(NamedTuple):
    text: str
    structured: Any
    """The validated value, if there was a schema."""
    session_id: str
    cost_usd: float | None
    """This run's own, as claude estimates it."""
    usage: Usage
    model: str | None
    auth_source: str | None
    denials: list[Denial]
    warnings: list[str]
    checks: list[CheckRun]
    result: dict[str, Any]
    """Claude's last result object."""
    changes: "Changes | None" = None
    """What the run changed in its folder, if it could write."""
    sandbox: dict[str, Any] | None = None
    """What confined commands were granted, with the sources."""

    @property
    def refusal(self) -> bool:
        return is_refusal(self.text)
