"""The code reviewer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roba.vet.api import (
        Dropped,
        Finding,
        Options,
        PassReport,
        Plan,
        Review,
        Role,
        Runner,
        Severity,
        Task,
        Tokens,
        Tool,
        ToolError,
        Verdict,
        plan,
        review,
    )

__all__ = [
    "Dropped",
    "Finding",
    "Options",
    "PassReport",
    "Plan",
    "Review",
    "Role",
    "Runner",
    "Severity",
    "Task",
    "Tokens",
    "Tool",
    "ToolError",
    "Verdict",
    "plan",
    "review",
]


def __getattr__(name: str) -> Any:
    """A command that needs one small part of the reviewer should not load all of it."""
    if name in __all__:
        return getattr(import_module("roba.vet.api"), name)
    raise AttributeError(f"module 'roba.vet' has no attribute {name!r}")
