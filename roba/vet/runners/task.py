"""What a runner is given, and what it gives back."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, TypeVar

from pydantic import ValidationError

from roba.errors import UnusableError
from roba.pricing.tokens import Usage
from roba.vet.config.roles import Seat
from roba.vet.result.finding import ModelOutput

S = TypeVar("S", bound=ModelOutput)


class ToolError(Exception):
    """Told to the model, which may try again."""


class TooLongError(UnusableError):
    """The prompt is more than the model takes."""

    @classmethod
    def with_detail(cls, complaint: object) -> Self:
        return cls(f"the model cannot take this much: {complaint}")


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[[dict[str, Any]], str]
    """Raises ToolError."""


def schema_of(shape: type[ModelOutput]) -> dict[str, Any]:
    schema: dict[str, Any] = _without_patterns(shape.model_json_schema())
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def _without_patterns(value: Any) -> Any:
    """Servers that turn a schema into a grammar refuse most of them. Validation still has them."""
    if isinstance(value, dict):
        return {
            key: _without_patterns(inner)
            for key, inner in value.items()
            if not (key == "pattern" and isinstance(inner, str))
        }
    return list(map(_without_patterns, value)) if isinstance(value, list) else value


def parse_output(shape: type[S], value: Any) -> S:
    try:
        return shape.model_validate(value)
    except ValidationError as invalid:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in invalid.errors()[:5])
        raise ToolError("; ".join(problems)) from None


@dataclass
class PassMeter:
    """Filled in by the runner as it goes, so that a failed pass is accounted for too."""

    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None
    """If None, roba prices the usage."""
    turns: int = 0
    responses: list[bytearray] = field(default_factory=list)
    """As they came, failed attempts too."""
    stop_reason: str | None = None
    """Why the model was told to stop exploring, if it was."""
    note: str | None = None
    """What else the user should know of the model, as the end of a sentence about it."""


@dataclass(frozen=True)
class PassLimits:
    turns: int
    attempts: int
    reminders: int
    request_seconds: float
    """Zero is no limit."""
    wrap_up_at: float = math.inf
    """On `time.monotonic()`: when to ask for what the model has."""
    ends_at: float = math.inf
    is_over_budget: Callable[[], bool] = lambda: False
    cancelled: threading.Event = field(default_factory=threading.Event)

    def enforce(self) -> None:
        if self.cancelled.is_set():
            raise UnusableError("the review was cancelled")
        if time.monotonic() >= self.ends_at:
            raise UnusableError("its time ran out; allow more with --deadline or --time-budget")


@dataclass(frozen=True)
class Task:
    seat: Seat
    instructions: str
    prompt: str
    tools: Sequence[Tool]
    """All are read-only, and confined to the snapshot."""
    output: type[ModelOutput]
    objection: Callable[[Any], str | None]
    """What is amiss in a valid output. The model gets one chance to mend it."""
    limits: PassLimits
    meter: PassMeter
    environ: Mapping[str, str] = field(repr=False)

    @property
    def schema(self) -> dict[str, Any]:
        return schema_of(self.output)


class Runner(Protocol):
    def __call__(self, task: Task, /) -> Mapping[str, Any]:
        """Returns output that meets `task.schema`, or raises a RobaError. Runs in a thread."""
