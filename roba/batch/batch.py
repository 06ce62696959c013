"""The scheduler of a batch: start jobs, collect their results, and stop on a fatal error."""

import contextlib
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple, Self

from roba.batch.digests import Digest
from roba.batch.input_queue import InputQueue
from roba.batch.inputs import Input
from roba.batch.job import Job
from roba.batch.limits import Budget, Limits, Pause
from roba.batch.prompt_cache import PromptCache
from roba.batch.results import Result, ResultsFile
from roba.batch.task import BatchTask
from roba.claude.observer import require_no_warning
from roba.errors import BudgetError, RobaError, Signalled, UnavailableError, UsageError
from roba.pricing.tokens import Tokens
from roba.system.process import POLL_SECONDS, Tick
from roba.text import counted, dollars

_OUTAGES_THAT_STOP = 3
"""How many inputs in a row must meet an outage. A single input may itself cause one."""


class Example(NamedTuple):
    """The first failure of one kind, which the summary shows."""

    key: str
    error: RobaError


class Counts:
    """How many inputs have succeeded and failed so far, and what they cost."""

    def __init__(self, inputs: int, skipped: int) -> None:
        """Start counting. `skipped` is how many of the inputs succeeded in an earlier batch."""
        self.inputs, self.skipped = inputs, skipped
        self.succeeded, self.cost_usd = 0, 0.0
        self.tokens = Tokens()
        self.failures = Counter[str]()
        self.examples: dict[str, Example] = {}

    def add(self, result: Result, tokens: Tokens) -> None:
        self.tokens = self.tokens.plus(tokens)
        self.cost_usd = round(self.cost_usd + (result.cost_usd or 0), 9)
        if result.error:
            self.failures[result.error.kind] += 1
            self.examples.setdefault(result.error.kind, Example(result.key, result.error))
        else:
            self.succeeded += 1

    @property
    def failed(self) -> int:
        return self.failures.total()

    @property
    def left(self) -> int:
        return self.inputs - self.skipped - self.succeeded - self.failed

    def failure(self) -> RobaError | None:
        """Return the error that the batch exits with, of its commonest kind of failure, or None."""
        for kind, _ in self.failures.most_common(1):
            error = RobaError(f"{self.failed} of {self.inputs} failed")
            error.kind, error.exit_code = kind, self.examples[kind].error.exit_code
            return error
        return None

    def as_json(self) -> dict[str, Any]:
        names = "inputs", "skipped", "succeeded", "failed", "left", "failures", "cost_usd"
        return {name: getattr(self, name) for name in names} | {"usage": self.tokens.by_kind()}


class Batch:
    """One task over many inputs. Creating it reads the inputs and results, and spends nothing."""

    def __init__(
        self,
        task: BatchTask,
        inputs: Iterable[Input],
        out: Path | None,
        limits: Limits,
        keeps_done: bool = False,
    ) -> None:
        """With `keeps_done`, a success under another prompt or policy counts as done too."""
        self._task, self.limits, self._keeps_done = task, limits, keeps_done
        self.warnings, self.notes = task.warnings, task.notes
        """What to say about the whole batch. Each result has its own warnings too."""
        self._limit_jobs_in_one_folder()
        self.budget = Budget(limits.max_total_usd, task.config.settings.max_budget_usd)
        self.pause = Pause()
        self._running: dict[Future[Result], Job] = {}
        self._newest: Job | None = None
        self._outages = 0
        with contextlib.ExitStack() as opened:
            self._queue = opened.enter_context(contextlib.closing(InputQueue()))
            self._file = opened.enter_context(contextlib.closing(ResultsFile(out))) if out else None
            try:
                self._load(inputs)
            except sqlite3.Error as cause:
                raise RobaError(f"cannot keep the inputs in a temporary file: {cause}") from None
            require_no_warning(task.config.settings, self.warnings)
            self._threads = opened.enter_context(ThreadPoolExecutor(limits.jobs))
            self._opened = opened.pop_all()
        self.counts = Counts(self._queue.count, self._queue.count_of("done"))
        self._cache = PromptCache(task.plan, self.counts.left)

    def _limit_jobs_in_one_folder(self) -> None:
        """Run one input at a time if each is judged by the state of a folder that all write to."""
        settings = self._task.config.settings
        is_judged = any(
            (settings.check, settings.require_changes, settings.patch_out, settings.commit)
        )
        if self._task.writes_in_place and is_judged and self.limits.jobs > 1:
            self.limits = self.limits._replace(jobs=1)
            self.notes.append(
                "runs go one at a time, to tell their changes apart; pass -w to run several"
            )

    def _load(self, inputs: Iterable[Input]) -> None:
        for given in inputs:
            self._task.notice(given)
            if self.limits.shard.holds(given.key):
                self._queue.add(given)
        self._task.require_valid_variables()
        digest = self._task.digest  # taken now, before any run changes a file
        if self._queue.repeats:
            self.warnings.append(f"left out {counted(self._queue.repeats, 'repeated input')}")
        if not self._file:
            return
        if not self._task.config.settings.dry_run:
            self._file.claim()
        for record in self._file.records():
            self.budget.count(record.cost_usd, record.ok)
            if record.ok and record.digest and not self._keeps_done:
                _require_same_task(record.digest, digest, self._file.path)
            is_stale = record.digest and record.digest.prompt != digest.prompt
            current = record.without_session() if is_stale else record
            self._queue.apply_result(current, self._task.digest_of)
        if changed := self._queue.count_of("changed"):
            self.notes.append(f"redoing {counted(changed, 'input')} that changed after a success")
        if self._file.damaged_lines:
            self.warnings.append(
                f"passed over {counted(self._file.damaged_lines, 'damaged line')} of results"
            )

    def pending(self) -> Iterator[Input]:
        return self._queue.pending()

    def first_job(self) -> Job | None:
        """Return an unstarted job for the first valid input that is left, for a dry run."""
        sound = (given for given in self.pending() if not given.problem)
        return next((Job(self._task, given, self.pause) for given in sound), None)

    def results(self, tick: Tick = lambda: None) -> Iterator[Result]:
        """Run the pending inputs, and yield each result as its run ends.

        If this raises, the batch cannot go on: call `halt` to end the runs in flight.
        """
        pending = self.pending()
        waiting = next(pending, None)
        while waiting or self._running:
            while waiting and self._start(waiting):
                waiting = next(pending, None)
            tick()
            if self._running:
                wait(self._running, POLL_SECONDS, FIRST_COMPLETED)
            elif self.budget.is_used_up:
                raise self._out_of_budget()
            else:
                time.sleep(POLL_SECONDS)
            for future in [future for future in self._running if future.done()]:
                job, result = self._collect(future)
                yield result
                self._abort_if_fatal(job, result)

    def halt(self, cause: Signalled | None = None) -> list[Result]:
        """Stop the runs in flight and return their results, which are stored like any other."""
        # A signal can come between the start of a thread and its being noted.
        for job in filter(None, {*self._running.values(), self._newest}):
            job.stop(cause)
        ended = wait(self._running).done
        results = [self._collect(future)[1] for future in ended if not future.exception()]
        self._running.clear()
        return results

    def _start(self, given: Input) -> bool:
        """Start a job for the input. Return False if it must wait for a slot, money or the API."""
        idle = self.limits.jobs - len(self._running)
        if not idle or self.pause.seconds_left or self.budget.is_used_up:
            return False
        if (share := self.budget.reserve(min(idle, self.counts.left - len(self._running)))) is None:
            return False
        self._newest = job = Job(self._task, given, self.pause, share, self._file, self._cache)
        self._running[self._threads.submit(self._execute, job)] = job
        return True

    def _execute(self, job: Job) -> Result:
        result = job.execute()
        try:
            if self._file:
                self._file.append(result)
        except RobaError as error:  # claude's log still has the answer
            error.session_id, error.cost_usd = result.session_id, result.cost_usd
            raise
        return result

    def _collect(self, future: Future[Result]) -> tuple[Job, Result]:
        job, result = self._running.pop(future), future.result()
        self.budget.release(job.share)
        self.budget.count(result.cost_usd, result.ok)
        self.counts.add(result, result.answer.usage.tokens if result.answer else job.tokens)
        return job, result

    def _abort_if_fatal(self, job: Job, result: Result) -> None:
        """Raise the result's error if the other inputs would fail in the same way."""
        error = result.error
        self._outages = self._outages + 1 if isinstance(error, UnavailableError) else 0
        if error and (job.would_fail_all(error) or self._outages >= _OUTAGES_THAT_STOP):
            raise error

    def _out_of_budget(self) -> BudgetError:
        return BudgetError(
            f"{dollars(self.budget.spent)} of the batch's spend cap of ${self.budget.total:g} is "
            "spent, and the rest pays for no run; raise --max-total-usd"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._opened:
            self.halt()


def _require_same_task(stored: Digest, current: Digest, path: Path) -> None:
    """Refuse a results file with a success for another prompt or policy, which would be skipped."""
    if (stored.prompt, stored.policy) != (current.prompt, current.policy):
        part = "prompt" if stored.policy == current.policy else "policy"
        raise UsageError(
            f"{path} holds results of another {part}. Name another file with -o to run every "
            "input, or pass --keep-done to keep those results and run only the rest."
        )
