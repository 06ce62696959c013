"""Running passes side by side, within the review's tokens and time."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from roba.errors import AuthError, BudgetError, RobaError, UnusableError
from roba.system.process import POLL_SECONDS
from roba.vet.config.options import Options
from roba.vet.config.roles import Seat
from roba.vet.result.coverage import Gap
from roba.vet.runners.task import (
    Limits,
    Meter,
    Runner,
    S,
    Task,
    Tool,
    ToolError,
    TooLongError,
    parse_said,
)

_BYTES_A_TOKEN = 4


@dataclass(frozen=True)
class Job(Generic[S]):
    seat: Seat
    instructions: str
    prompt: str
    output: type[S]
    tools: Sequence[Tool] = ()
    objection: Callable[[S], str | None] = lambda _: None


@dataclass
class Pass(Generic[S]):
    job: Job[S]
    meter: Meter = field(default_factory=Meter)
    output: S | None = None
    error: RobaError | None = None
    seconds: float = 0
    is_superseded: bool = False
    """It failed on a batch that was then halved, so smaller passes took its place."""
    is_dispensable: bool = False
    """If it failed, the review is degraded but still complete."""

    @property
    def gap(self) -> Gap | None:
        if self.error:
            return Gap.OVER_BUDGET if isinstance(self.error, BudgetError) else Gap.PASS_FAILED
        return Gap.HURRIED if self.meter.stop_reason == "deadline" else None


class Timing(NamedTuple):
    work: float
    """Seconds to explore. Zero is no limit."""
    grace: float
    """Further seconds in which to submit."""
    stage_ends_at: float


class Hooks(NamedTuple):
    """All are called in the thread that asked for the review."""

    on_pass: Callable[[Pass[Any]], None]
    on_progress: Callable[[str], None]
    """Several times a second. Raising ends the review."""


class Passes:
    def __init__(
        self, options: Options, runner: Runner, environ: Mapping[str, str], hooks: Hooks
    ) -> None:
        self._options, self._runner, self._environ, self._hooks = options, runner, environ, hooks
        self._ends_at = time.monotonic() + (options.time_budget or math.inf)
        self._cancelled, self._lock = threading.Event(), threading.Lock()
        self._reserved: dict[int, int] = {}
        self.all: list[Pass[Any]] = []

    def share_of_time_left(self, share: float) -> float:
        """When a stage that starts now must end."""
        now = time.monotonic()
        return now + (self._ends_at - now) * share

    def run(self, jobs: Sequence[Job[S]], timing: Timing, at_once: int = 0) -> list[Pass[S]]:
        passes = [Pass(job) for job in jobs]
        self.all += passes
        with ThreadPoolExecutor(max(at_once, self._options.jobs)) as threads:
            try:
                pending = {threads.submit(self._attempt, each, timing) for each in passes}
                while pending:
                    self._hooks.on_progress(_activity(passes))
                    done, pending = wait(pending, POLL_SECONDS, FIRST_COMPLETED)
                    for future in done:
                        self._hooks.on_pass(future.result())
            except BaseException:
                self._cancelled.set()
                raise
        return passes

    def _attempt(self, this: Pass[S], timing: Timing) -> Pass[S]:
        job, start = this.job, time.monotonic()
        limits = self._limits(job, timing, start)
        task = Task(
            job.seat,
            job.instructions,
            job.prompt,
            job.tools,
            job.output,
            job.objection,
            limits,
            this.meter,
            self._environ,
        )
        try:
            limits.enforce()
            self._admit(this)
            this.output = parse_said(job.output, self._runner(task))
        except ToolError as problem:
            this.error = UnusableError(f"its output does not meet the schema: {problem}")
        except RobaError as error:
            this.error = error
        finally:
            self._reserved.pop(id(this), None)
            this.seconds = time.monotonic() - start
        return this

    def _limits(self, job: Job[S], timing: Timing, start: float) -> Limits:
        options = self._options
        work = timing.work if timing.work and job.tools else math.inf
        ends_at = min(start + work + timing.grace, timing.stage_ends_at)
        last_call = ends_at - min(timing.grace, (ends_at - start) / 3) if job.tools else math.inf
        return Limits(
            turns=options.turns,
            attempts=options.max_attempts,
            reminders=1 if options.panel else options.max_attempts - 1,
            request_seconds=options.request_timeout,
            wrap_up_at=min(start + work, last_call),
            ends_at=ends_at,
            is_over_budget=lambda: self._exceeds_budget(0),
            cancelled=self._cancelled,
        )

    def _admit(self, this: Pass[S]) -> None:
        options, job = self._options, this.job
        size = len((job.instructions + job.prompt).encode(errors="replace"))
        if size > options.max_prompt_bytes:
            raise TooLongError(f"its prompt of {size} bytes is over ROBA_MAX_PROMPT_BYTES")
        with self._lock:
            for other in self.all:
                if isinstance(other.error, AuthError) and other.job.seat == job.seat:
                    raise other.error
            if self._exceeds_budget(size // _BYTES_A_TOKEN):
                raise BudgetError(
                    f"the budget of {options.max_total_tokens} tokens has no room for it; "
                    "raise --max-tokens-total, or review less"
                )
            self._reserved[id(this)] = size // _BYTES_A_TOKEN

    def _exceeds_budget(self, more: int) -> bool:
        spent = sum(max(p.meter.usage.tokens.total, self._reserved.get(id(p), 0)) for p in self.all)
        return 0 < self._options.max_total_tokens < spent + more


def _activity(passes: Sequence[Pass[Any]]) -> str:
    waiting = [each for each in passes if not each.seconds]
    roles = ", ".join(dict.fromkeys(each.job.seat.role for each in waiting))
    return f"{len(passes) - len(waiting)} of {len(passes)} done: {roles}"
