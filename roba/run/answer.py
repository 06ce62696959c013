"""The result of a run that succeeded."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from roba.claude.observer import Denial
from roba.pricing.tokens import Usage
from roba.run.checks import CheckRun

if TYPE_CHECKING:
    from roba.worktrees.changes import Changes
_REFUSAL = re.compile(
    r"\s*(i can't (help|assist)|i cannot (help|assist)|i('m| am) (not able to|set up for)"
    r"|that('s| is) outside|i won't|i will not|sorry, i can('t|not)|i don't think i can"
    r"|i'm (designed|not going) to|unfortunately, i can't)",
    re.IGNORECASE,
)


class Answer(NamedTuple):
    """The model's answer, with the run's cost, denials, checks and changes."""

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
    """What sandboxed commands were granted, with the sources."""
    confinement: dict[str, Any] | None = None
    """The `mechanism` that confined the commands, and what it leaves `open`."""
    replay: str | None = None
    """The file that the model's replies came from, if the run was a replay."""

    @property
    def refusal(self) -> bool:
        return is_refusal(self.text)


def is_refusal(text: str) -> bool:
    """Return whether the text begins like a refusal, such as "I can't help"."""
    return bool(_REFUSAL.match(text[:200].replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")))
