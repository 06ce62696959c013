"""Run the Claude CLI under a policy that is enforced, not requested."""

from typing import TYPE_CHECKING, Any

from roba.errors import (
    AuthError,
    BudgetError,
    CheckError,
    ConfigError,
    PolicyError,
    RobaError,
    TimeLimitError,
    TurnLimitError,
    UnavailableError,
    UnusableError,
    UsageError,
)

if TYPE_CHECKING:
    from roba.api import Answer, ask

__version__ = "0.1.0"
__all__ = [
    "Answer",
    "AuthError",
    "BudgetError",
    "CheckError",
    "ConfigError",
    "PolicyError",
    "RobaError",
    "TimeLimitError",
    "TurnLimitError",
    "UnavailableError",
    "UnusableError",
    "UsageError",
    "ask",
]


def __getattr__(name: str) -> Any:
    """The command starts through this package too, and should not pay for the API."""
    if name not in ("Answer", "ask"):
        raise AttributeError(f"module 'roba' has no attribute {name!r}")
    from roba import api

    return getattr(api, name)
