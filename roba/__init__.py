"""Run the Claude CLI under a policy that is enforced, not requested."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from roba.errors import (
    ApprovalError,
    AuthError,
    BudgetError,
    CheckError,
    ConfigError,
    FindingsError,
    PolicyError,
    RobaError,
    TimeLimitError,
    TurnLimitError,
    UnavailableError,
    UnusableError,
    UsageError,
)
from roba.version import __version__

if TYPE_CHECKING:
    from roba import vet
    from roba.api import Answer, Result, ask, ask_many

__all__ = [
    "Answer",
    "ApprovalError",
    "AuthError",
    "BudgetError",
    "CheckError",
    "ConfigError",
    "FindingsError",
    "PolicyError",
    "Result",
    "RobaError",
    "TimeLimitError",
    "TurnLimitError",
    "UnavailableError",
    "UnusableError",
    "UsageError",
    "__version__",
    "ask",
    "ask_many",
    "vet",
]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the command does not wait for it to load."""
    if name == "vet":
        return import_module("roba.vet")
    if name in ("Answer", "Result", "ask", "ask_many"):
        return getattr(import_module("roba.api"), name)
    raise AttributeError(f"module 'roba' has no attribute {name!r}")
