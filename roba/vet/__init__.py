"""The code reviewer."""

from roba.claude.tokens import Tokens
from roba.vet.finding import Dropped, Finding, Verdict
from roba.vet.options import Options, Role
from roba.vet.pipeline import review
from roba.vet.result import PassReport, Review
from roba.vet.severity import Severity
from roba.vet.task import Runner, Task, Tool, ToolError

__all__ = [
    "Dropped",
    "Finding",
    "Options",
    "PassReport",
    "Review",
    "Role",
    "Runner",
    "Severity",
    "Task",
    "Tokens",
    "Tool",
    "ToolError",
    "Verdict",
    "review",
]
