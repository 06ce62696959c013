"""The public Python API, which `roba.vet` re-exports."""

from roba.pricing.tokens import Tokens
from roba.vet.config.options import Options, Role
from roba.vet.pipeline import plan, review
from roba.vet.result.finding import Dropped, Finding, Verdict
from roba.vet.result.plan import Plan
from roba.vet.result.review import PassReport, Review
from roba.vet.result.severity import Severity
from roba.vet.runners.task import Runner, Task, Tool, ToolError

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
