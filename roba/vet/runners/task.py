"""The interface of a runner: the task that it gets, its limits, and the meter that it fills."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from pydantic import ValidationError

from roba.errors import UnusableError
from roba.pricing.tokens import Usage
from roba.vet.config.roles import Seat
from roba.vet.result.finding import ModelOutput

S = TypeVar("S", bound=ModelOutput)


class ToolError(Exception):
    """A failed tool call. The model gets the message, and may try again."""


class TooLongError(UnusableError):
    """The prompt does not fit in the model's context window."""

    @classmethod
    def with_detail(cls, complaint: object) -> Self:
        return cls(f"the model cannot take this much: {complaint}")


@dataclass(frozen=True)
class Tool:
    """A function that a model may call, with the JSON Schema of its arguments."""

    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[[dict[str, Any]], str]
    """Takes the arguments and returns the text for the model, or raises ToolError."""


def schema_of(shape: type[ModelOutput]) -> dict[str, Any]:
    """Return the JSON Schema that a model is shown for `shape`."""
    schema: dict[str, Any] = _without_patterns(shape.model_json_schema())
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def _without_patterns(value: Any) -> Any:
    """Remove `pattern` keywords from a schema.

    Servers that compile a schema to a grammar refuse most patterns. Validation still applies them.
    """
    if isinstance(value, dict):
        return {
            key: _without_patterns(inner)
            for key, inner in value.items()
            if not (key == "pattern" and isinstance(inner, str))
        }
    return list(map(_without_patterns, value)) if isinstance(value, list) else value


def parse_output(shape: type[S], value: Any) -> S:
    """Validate a model's JSON as `shape`, or raise a ToolError that lists the problems."""
    try:
        return shape.model_validate(value)
    except ValidationError as invalid:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in invalid.errors()[:5])
        raise ToolError("; ".join(problems)) from None


@dataclass
class PassMeter:
    """What a pass has used so far. The runner updates it as it goes, so failures count too."""

    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None
    """The cost that the runner reports. If None, roba prices the usage."""
    turns: int = 0
    responses: list[bytearray] = field(default_factory=list)
    """The raw response bodies, including those of failed attempts."""
    has_response: bool = False
    """Whether a response has begun, after which other passes can read its request's cache entry."""
    stop_reason: str | None = None
    """Why the model was told to stop exploring, if it was."""
    note: str | None = None
    """A remark for the user, worded to follow the model's name: "never called `submit`"."""


@dataclass(frozen=True)
class PassLimits:
    """The turns, attempts, time and budget that one pass may use."""

    turns: int
    attempts: int
    reminders: int
    request_seconds: float
    """The timeout of one request. Zero is no limit."""
    wrap_up_at: float = math.inf
    """The `time.monotonic()` at which the model is told to submit what it has."""
    ends_at: float = math.inf
    is_over_budget: Callable[[], bool] = lambda: False
    cancelled: threading.Event = field(default_factory=threading.Event)

    def enforce(self) -> None:
        """Raise if the review was cancelled or the pass's time has run out."""
        if self.cancelled.is_set():
            raise UnusableError("the review was cancelled")
        if time.monotonic() >= self.ends_at:
            raise UnusableError("its time ran out; allow more with --deadline or --time-budget")


@dataclass(frozen=True)
class Caching:
    """What a pass must do for the passes of its stage to share the prompt cache."""

    prefix: str = ""
    """The start of the prompt that others have too, and that is to be marked."""
    is_awaited: bool = False
    """Whether others wait for `PassMeter.has_response`."""
    folder: Path | None = None
    """The empty folder in which claude runs. It names that folder ahead of the prompt."""


@dataclass(frozen=True)
class Task:
    """Everything that a runner needs for one conversation with a model."""

    seat: Seat
    instructions: str
    prompt: str
    tools: Sequence[Tool]
    """All are read-only, and confined to the snapshot."""
    output: type[ModelOutput]
    objection: Callable[[Any], str | None]
    """Returns a complaint about a valid output, or None. The model may correct it once."""
    limits: PassLimits
    meter: PassMeter
    environ: Mapping[str, str] = field(repr=False)
    caching: Caching = Caching()

    @property
    def schema(self) -> dict[str, Any]:
        return schema_of(self.output)


class Runner(Protocol):
    """A function that has a model carry out a task."""

    def __call__(self, task: Task, /) -> Mapping[str, Any]:
        """Return output that meets `task.schema`, or raise a RobaError. It runs in a thread."""
