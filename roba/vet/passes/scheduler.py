"""Runs passes in parallel, within the review's limits on tokens, cost and time."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple

from roba.errors import AuthError, BudgetError, RobaError, UnusableError
from roba.system.process import POLL_SECONDS
from roba.system.scratch import scratch_folder
from roba.vet.config.budget import Expense, ReviewBudget, total
from roba.vet.config.options import Options
from roba.vet.config.roles import Seat
from roba.vet.passes.sharing import shares_of
from roba.vet.result.coverage import SkipReason
from roba.vet.runners.built_in import BuiltInRunner
from roba.vet.runners.task import (
    Caching,
    PassLimits,
    PassMeter,
    Runner,
    S,
    Task,
    Tool,
    ToolError,
    TooLongError,
    parse_output,
)

_LONGEST_CACHE_WAIT = 30
"""Seconds. After that, a pass pays for its own prompt sooner than go on waiting."""


@dataclass(frozen=True)
class PassRequest(Generic[S]):
    """A request to one model: its prompts, its tools, and the shape of its answer."""

    seat: Seat
    instructions: str
    prompt: str
    output: type[S]
    tools: Sequence[Tool] = ()
    objection: Callable[[S], str | None] = lambda _: None

    @cached_property
    def size(self) -> int:
        """The size of the instructions and the prompt, in bytes."""
        return len((self.instructions + self.prompt).encode(errors="replace"))


@dataclass
class Pass(Generic[S]):
    """A request and its outcome: the output or the error, and what it used."""

    job: PassRequest[S]
    meter: PassMeter = field(default_factory=PassMeter)
    output: S | None = None
    error: RobaError | None = None
    seconds: float = 0
    was_sent: bool = False
    is_superseded: bool = False
    """It failed on a batch that was then halved, so smaller passes took its place."""
    is_dispensable: bool = False
    """If it failed, the review is degraded but still complete."""
    caching: Caching = field(default_factory=Caching)
    waits_for: "Pass[S] | None" = None
    """The pass that puts the start of this one's request in the prompt cache."""

    @property
    def skip_reason(self) -> SkipReason | None:
        """Why the pass's files do not count as fully read, or None if they do."""
        if self.error:
            return (
                SkipReason.OVER_BUDGET
                if isinstance(self.error, BudgetError)
                else SkipReason.PASS_FAILED
            )
        return SkipReason.TIMED_OUT if self.meter.stop_reason == "deadline" else None


class StageLimits(NamedTuple):
    """What the passes of one stage may use."""

    explore_seconds: float
    """Seconds to explore. Zero is no limit."""
    grace: float
    """Further seconds in which to submit."""
    stage_ends_at: float
    share_of_budget: float = 1
    """Passes stop exploring once the review has spent this share of its budget."""
    reserve: float = 0
    """The share of the budget that is kept for later stages."""


class ProgressCallbacks(NamedTuple):
    """Functions that report progress. They are called in the thread that started the review."""

    on_pass: Callable[[Pass[Any]], None]
    on_progress: Callable[[str], None]
    """Called several times a second. If it raises, the review ends."""


class PassScheduler:
    """Runs a review's passes in threads, enforces its budgets, and keeps every pass in `all`."""

    def __init__(
        self, options: Options, runner: Runner, environ: Mapping[str, str], hooks: ProgressCallbacks
    ) -> None:
        self._options, self._runner, self.environ, self._hooks = options, runner, environ, hooks
        self.budget = ReviewBudget(options)
        self._ends_at = time.monotonic() + (options.time_budget or math.inf)
        self._cancelled, self._admission = threading.Event(), threading.Lock()
        self._reserved: dict[int, Expense] = {}
        self.all: list[Pass[Any]] = []

    def stage_deadline(self, share: float) -> float:
        """Return when a stage that starts now must end, given its share of the time left."""
        now = time.monotonic()
        return now + (self._ends_at - now) * share

    def spent(self) -> Expense:
        """Return what the review has spent. A running pass counts for at least its prompt."""
        return total(map(self._spent_by, self.all))

    def run(
        self, jobs: Sequence[PassRequest[S]], stage_limits: StageLimits, at_once: int = 0
    ) -> list[Pass[S]]:
        """Run the requests in parallel, and return their passes in the same order.

        `at_once` raises the number of threads above `--jobs`. A failure is stored in its pass.
        """
        passes = [Pass(job) for job in jobs]
        self.all += passes
        with (
            self._sharing_the_cache(passes),
            ThreadPoolExecutor(max(at_once, self._options.jobs)) as threads,
        ):
            try:
                pending = {threads.submit(self._attempt, each, stage_limits) for each in passes}
                while pending:
                    self._hooks.on_progress(_activity(passes))
                    done, pending = wait(pending, POLL_SECONDS, FIRST_COMPLETED)
                    for future in done:
                        self._hooks.on_pass(future.result())
            except BaseException:
                self._cancelled.set()
                raise
        return passes

    @contextlib.contextmanager
    def _sharing_the_cache(self, passes: Sequence[Pass[S]]) -> Iterator[None]:
        """Tell each pass what it shares with the others, and which one it waits for."""
        is_built_in = isinstance(self._runner, BuiltInRunner)  # another would signal no response
        shares = shares_of([each.job for each in passes]) if is_built_in else []
        awaited, folder = {share.after for share in shares}, None
        with contextlib.ExitStack() as opened:
            for index, (this, share) in enumerate(zip(passes, shares, strict=False)):
                if share.prefix and this.job.seat.protocol == "claude":
                    folder = folder or opened.enter_context(scratch_folder(self.environ))
                this.caching = Caching(share.prefix, index in awaited, folder)
                this.waits_for = None if share.after is None else passes[share.after]
            yield

    def _wait_for_the_cache(self, this: Pass[S], stage_limits: StageLimits) -> None:
        """Wait briefly for the response of the pass that writes what this one can read."""
        now, first = time.monotonic(), this.waits_for
        until = now + min(_LONGEST_CACHE_WAIT, (stage_limits.stage_ends_at - now) / 10)
        while first and not (first.meter.has_response or first.seconds):
            if time.monotonic() >= until or self._cancelled.wait(POLL_SECONDS / 4):
                return

    def _attempt(self, this: Pass[S], stage_limits: StageLimits) -> Pass[S]:
        """Run one pass, and store its output or its error."""
        self._wait_for_the_cache(this, stage_limits)
        job, start = this.job, time.monotonic()
        limits = self._limits(job, stage_limits, start)
        task = Task(
            job.seat,
            job.instructions,
            job.prompt,
            job.tools,
            job.output,
            job.objection,
            limits,
            this.meter,
            self.environ,
            this.caching,
        )
        try:
            limits.enforce()
            self._admit(this, limits, stage_limits.reserve)
            this.output = parse_output(job.output, self._runner(task))
        except ToolError as problem:
            this.error = UnusableError(f"its output does not meet the schema: {problem}")
        except RobaError as error:
            this.error = error
        finally:
            self._reserved.pop(id(this), None)
            this.seconds = time.monotonic() - start
        return this

    def _limits(self, job: PassRequest[S], stage_limits: StageLimits, start: float) -> PassLimits:
        """Work out the limits of a pass that begins at `start`."""
        options = self._options
        explore_seconds = (
            stage_limits.explore_seconds if stage_limits.explore_seconds and job.tools else math.inf
        )
        ends_at = min(start + explore_seconds + stage_limits.grace, stage_limits.stage_ends_at)
        last_call = (
            ends_at - min(stage_limits.grace, (ends_at - start) / 3) if job.tools else math.inf
        )
        return PassLimits(
            turns=options.turns,
            attempts=options.max_attempts,
            reminders=1 if options.panel else options.max_attempts - 1,
            request_seconds=options.request_timeout,
            wrap_up_at=min(start + explore_seconds, last_call),
            ends_at=ends_at,
            is_over_budget=lambda: self._must_stop_exploring(stage_limits),
            cancelled=self._cancelled,
        )

    def _must_stop_exploring(self, stage_limits: StageLimits) -> bool:
        """Return whether the budget is too low for running passes to go on exploring.

        Going on costs each of them two more turns: the next one, and the one in which it submits.
        """
        spent, under_way = self.spent(), (p for p in self.all if id(p) in self._reserved)
        ahead = [
            Expense(*(2 * amount / each.meter.turns for amount in self._spent_by(each)))
            for each in under_way
            if each.meter.turns
        ]
        return bool(
            self.budget.refusal(spent, stage_limits.share_of_budget)
            or self.budget.refusal(total([spent, *ahead]), 1 - stage_limits.reserve)
        )

    def _admit(self, this: Pass[S], limits: PassLimits, reserve: float) -> None:
        """Reserve budget for a pass's prompt, or raise if the pass must not start."""
        job = this.job
        if job.size > self._options.max_prompt_bytes:
            raise TooLongError(f"its prompt of {job.size} bytes is over ROBA_MAX_PROMPT_BYTES")
        prompt = self.budget.of_prompt(job.seat.model, job.size)
        with self._admission:
            while self._could_exceed_cap():
                time.sleep(POLL_SECONDS)
                limits.enforce()
            for other in self.all:
                if isinstance(other.error, AuthError) and other.job.seat == job.seat:
                    raise other.error
            if refusal := self.budget.refusal(total([self.spent(), prompt]), 1 - reserve):
                raise refusal
            self._reserved[id(this)], this.was_sent = prompt, True

    def _could_exceed_cap(self) -> bool:
        """Return whether one more pass, beside the running ones, could pass the cost cap.

        Such a pass waits for the others, so that at most one pass overshoots.
        """
        if not (self.budget.most.usd and self._reserved):
            return False
        dearest = max(self._spent_by(each).usd for each in self.all)
        return self.spent().usd + dearest * (len(self._reserved) + 1) > self.budget.most.usd

    def _spent_by(self, this: Pass[Any]) -> Expense:
        used = self.budget.expense_of(this.meter.usage, this.meter.cost_usd)
        return Expense(*map(max, used, self._reserved.get(id(this), used)))


def _activity(passes: Sequence[Pass[Any]]) -> str:
    """Describe the progress of a stage, for the live status line."""
    waiting = [each for each in passes if not each.seconds]
    roles = ", ".join(dict.fromkeys(each.job.seat.role for each in waiting))
    return f"{len(passes) - len(waiting)} of {len(passes)} done: {roles}"
