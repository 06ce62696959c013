"""One input's run, in a thread of its own."""

import contextlib
import math
import signal
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from roba.batch.digests import input_digest
from roba.batch.inputs import Input
from roba.batch.limits import Pause
from roba.batch.prompt_cache import LEAD, PromptCache, shared_first
from roba.batch.results import Result, ResultsFile
from roba.batch.run_config import config_for, with_setting, worktree_folder
from roba.batch.task import BatchTask
from roba.claude import failures, wire
from roba.claude.approvals import waiting_error
from roba.claude.wire import text_of
from roba.config.option import Option
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import COMMAND_LINE, Entry
from roba.errors import (
    ApprovalError,
    AuthError,
    BudgetError,
    CancelledError,
    ConfigError,
    PolicyError,
    RobaError,
    Signalled,
    UnavailableError,
    UsageError,
    error_of,
)
from roba.output.trace import Tracer
from roba.policy.decision import ToolCall
from roba.pricing.rates import load_rates
from roba.pricing.tokens import Tokens, Usage
from roba.prompt.message import Prefix, Prompt
from roba.run.answer import Answer
from roba.run.approval import add_commands
from roba.run.plan import RunPlan, can_write
from roba.run.run import Run
from roba.sessions.ending import pending_call
from roba.sessions.store import Log, LogStore, Origin
from roba.sessions.turn import LatestTurn, is_prompt
from roba.system.process import POLL_SECONDS, Deadline

_RATE_LIMITED = (429, 529)
_FAULTS_OF_THE_ACCOUNT = ("model_not_found", "billing_error")
_LONGEST_HOLD_SECONDS = 60
_FINISHING_SECONDS = 3
GO_ON = Prompt(
    "Your run was interrupted. Go on from where you stopped, and then give your whole answer, "
    "even if you gave it before."
)
_DONE_ALREADY: list[Option[Any]] = [
    *(Settings.continue_, Settings.session, Settings.fork),
    *(Settings.worktree, Settings.setup),
]
_rates = cache(load_rates)


class Job(Tracer):
    """Runs one input, and observes that run to track its cost and obey the batch's pause."""

    def __init__(
        self,
        task: BatchTask,
        given: Input,
        pause: Pause,
        share: float = math.inf,
        file: ResultsFile | None = None,
        cache: PromptCache | None = None,
    ) -> None:
        """Set the job up. `share` is the most that it may spend, in dollars."""
        super().__init__()
        self._task, self.given, self._pause, self.share = task, given, pause, share
        self._file, self._usages = file, [Usage()]
        self._if_killed = CancelledError(signal.SIGKILL)
        self._run: Run | None = None
        self._stop: Signalled | None = None
        self._finishing: Deadline | None = None
        self._has_answered = self._has_started = self._is_account_at_fault = False
        self._is_resuming = False
        self._outages = 0
        self._cache, self._priming_usd = cache, 0.0
        self._unread: Prefix | None = None
        """The prefix that the run's first request will read from the cache."""
        self._versions: list[str] = []
        self._worktree: str | None = None
        self._base: str | None = None
        """The commit that the changes count from, if an earlier run made some."""

    def prepare(self) -> tuple[Run, Prompt]:
        """Build this input's run and its prompt, without starting claude."""
        asked, attached = self._task.words_for(self.given)
        seen = self._task.as_seen_by_the_run(self.given)
        config = self._in_earlier_worktree(
            config_for(self._task.config, self.given, seen, attached)
        )
        if self.share < math.inf:  # as a flag, so that the command which approves a call has it
            cap = {Settings.max_budget_usd: [Entry(self.share, COMMAND_LINE)]}
            config = config._replace(settings=config.settings.replacing(cap))
        self._run = run = Run(config, self.warning)
        if not (prompt := run.compose(asked, self.tick)).text:
            raise UsageError("the prompt is empty")
        return run, shared_first(prompt, self._task.common_parts)

    def _in_earlier_worktree(self, config: Config) -> Config:
        """Return the config with the worktree of the input's last failure, if it can be used."""
        _, base, earlier = self.given.failed_run
        if not (earlier and config.settings.worktree):
            return config
        is_named = bool(self._task.config.settings.text(Settings.worktree))
        is_wanted = earlier == config.settings.worktree if is_named else not config.settings.fresh
        if not (is_wanted and worktree_folder(config, earlier)):
            return config
        self._base = base
        return with_setting(config, Settings.worktree, earlier)

    def resume_or_begin(self) -> tuple[Run, Prompt]:
        """Return the run and prompt that resume an interrupted session, or else start a new one."""
        run, prompt = self.prepare()
        self._worktree = run.plan.config.settings.text(Settings.worktree) or None
        session_id = self.given.failed_run.session_id
        if not (session_id and (log := resumable(run.plan, prompt, session_id))):
            return run, prompt
        if call := pending_call(log):  # nobody has answered yet, and going on would reject it
            error = waiting_error(call)
            error.session_id = log.id
            add_commands(error, run.plan.config)
            raise error
        self._run = Run(for_resuming(run.plan.config), lambda _repeated: None, log)
        self._is_resuming = True
        return self._run, GO_ON

    def execute(self) -> Result:
        """Run the input. A failure is returned in the result, and not raised."""
        try:
            self._versions = [self._task.digest_of(self.given)]
            run, prompt = self.resume_or_begin()
            if self._cache and not self._is_resuming:
                prompt = self._with_cache_filled(self._cache, run, prompt)
            self._has_started = True
            if self._worktree:
                self._store_if_killed()
            answer = run.execute(prompt, self, self._base)
        except (RobaError, Signalled) as failure:
            error = error_of(failure)
            reported = error.cost_usd and round(error.cost_usd + self._priming_usd, 9)
            error.cost_usd = reported or self._estimated_cost()
            own_cap = self._task.config.settings.max_budget_usd
            if isinstance(error, BudgetError) and self.share != own_cap:
                share = f"its share of the batch's spend cap, ${self.share:g}"
                error.args = (f"the run reached {share}; raise --max-total-usd",)
            if isinstance(error, ApprovalError) and can_write(self._task.plan.launch.policy):
                # The run may edit its input before and after the pause, and must still be found.
                self._versions.append(input_digest(self.given, []))
            return self._result(error=error)
        # The run's own edit of its input is no reason to run it again, here or after a merge.
        if self._task.writes_in_place:
            self._versions = [self._task.digest_of(self.given)]
        elif answer.changes:
            self._versions.append(self._task.digest_of(self.given, answer.changes.folder))
        if priming := self._usages[0]:
            cost = answer.cost_usd and round(answer.cost_usd + self._priming_usd, 9)
            answer = answer._replace(cost_usd=cost, usage=Usage.sum([priming, answer.usage]))
        return self._result(answer)

    def _with_cache_filled(self, cache: PromptCache, run: Run, prompt: Prompt) -> Prompt:
        """Return the prompt laid out for the cache, once that holds its prefix.

        If this job has to fill the cache, the cost counts as its run's, and against its cap.
        """
        if not (prompt := cache.laid_out(prompt)).prefix.text:
            return prompt
        with run.deadline.suspended():
            reported = cache.fill(run.plan, prompt.prefix, self)
        self._priming_usd, self._unread = reported or self._estimated_cost() or 0, prompt.prefix
        if cap := (launch := run.plan.launch).max_budget_usd:
            if (left := round(cap - self._priming_usd, 9)) <= 0:
                raise failures.budget_limit(launch)
            run.plan = run.plan._replace(launch=launch._replace(max_budget_usd=left))
        return prompt

    @property
    def tokens(self) -> Tokens:
        """The tokens that the job has used, as its events have told them."""
        return Usage.sum(self._usages).tokens

    def _result(self, answer: Answer | None = None, error: RobaError | None = None) -> Result:
        digest = self._task.digest._replace(input=list(dict.fromkeys(self._versions)))
        return Result(self.given.key, answer, error, self.warnings, digest, self._worktree)

    def would_fail_all(self, error: RobaError) -> bool:
        """Return whether the error comes from the account or the config, and not the input."""
        if isinstance(error, PolicyError):
            return not error.cost_usd and not (self._run and self._run.answer)
        if isinstance(error, ConfigError):
            return self._has_started or not self._run
        if isinstance(error, UsageError):
            return self._has_started
        return isinstance(error, AuthError) or self._is_account_at_fault

    def stop(self, cause: Signalled | None) -> None:
        """Ask the job, from another thread, to cancel its run at the next tick."""
        stop = Signalled(cause.error.exit_code - 128 if cause else signal.SIGTERM)
        if not cause:
            stop.error.args = ("cancelled, as the batch stopped",)
        self._finishing, self._stop = Deadline(_FINISHING_SECONDS), stop

    @contextlib.contextmanager
    def tracing(self, path: Path | None, appends: bool) -> Iterator[None]:
        """Keep the trace of an interrupted run, and add to it."""
        with super().tracing(path, appends or self._is_resuming):
            yield

    def tick(self) -> None:
        # An answer that is paid for gets a moment to be kept.
        is_finishing = self._has_answered and self._finishing and not self._finishing.passed
        if self._stop and not is_finishing:
            stop, self._stop = self._stop, None  # once, so that the run can still sum itself up
            raise stop

    def event(self, line: bytes) -> None:
        super().event(line)
        event = wire.decode(line) or {}
        if event.get("subtype") == "api_retry" and event.get("error_status") in _RATE_LIMITED:
            self._pause.extend((wire.number(event.get("retry_delay_ms")) or 0) / 1000)
        elif event.get("type") == "result":
            self._has_answered = not event.get("is_error")
        elif event.get("type") == "assistant" and not event.get("parent_tool_use_id"):
            self._is_account_at_fault = event.get("error") in _FAULTS_OF_THE_ACCOUNT
            if not event.get("error"):
                self._pause.note_success()

    def used(self, usage: Usage) -> None:
        """Note the latest launch's usage, and update the line that is stored if roba is killed."""
        self._usages[-1] = usage
        if self._cache and self._unread:
            self._cache.note_read(self._unread)
            self._unread = None
        self._store_if_killed()

    def _store_if_killed(self) -> None:
        if self._file:
            self._if_killed.cost_usd = self._estimated_cost()
            self._file.append_if_killed(self._result(error=self._if_killed))

    def _estimated_cost(self) -> float | None:
        """Price the tokens used so far, since claude tells the cost only at its end."""
        return _rates(None).cost(Usage.sum(self._usages)).usd

    def based_on(self, commit: str | None) -> None:
        self._if_killed.details["base"] = commit

    def started(self, session_id: str) -> None:
        self._has_answered, self._if_killed.session_id = False, session_id
        self._usages.append(Usage())

    def tool(self, call: ToolCall) -> None:
        """Hold a tool call while the batch is paused, which delays claude's next request."""
        if self._run:
            with self._run.deadline.suspended():
                self._wait(Deadline(_LONGEST_HOLD_SECONDS))

    def waits_out(self, outage: UnavailableError) -> bool:
        """Pause the whole batch after an outage. Return whether the run should be retried."""
        if not self._pause.begin(outage, self._outages):
            return False
        self._outages += 1
        self._wait(Deadline(0))
        return True

    def _wait(self, longest: Deadline) -> None:
        while self._pause.seconds_left and not longest.passed:
            self.tick()
            time.sleep(POLL_SECONDS)


def resumable(plan: RunPlan, prompt: Prompt, session_id: str) -> Log | None:
    """Return the session's log if it has worked on this prompt and can be resumed, or None."""
    settings, store = plan.config.settings, LogStore(plan.config.environ)
    for log in [] if settings.fresh else store.matching(session_id, settings.cwd):
        origin = log.origin()
        if not (origin and store.belongs(log, settings.cwd)):
            continue
        turn = LatestTurn(log)
        turn.catch_up()
        if not turn.turns:
            continue
        if turn.has_paused:  # if it started again, its approved call would be made twice
            return log
        if _is_in_usable_folder(plan, origin) and prompt.text in _prompts_in(log):
            return log
    return None


def _prompts_in(log: Log) -> Iterator[str]:
    """Yield each prompt of a session as it was composed, however it was laid out for the cache."""
    previous = ""
    for text in map(text_of, filter(is_prompt, log.records())):
        yield from (text.removeprefix(LEAD), previous + text)
        previous = text


def _is_in_usable_folder(plan: RunPlan, origin: Origin) -> bool:
    """Return whether the session's folder still holds its work, and nobody else's.

    A run that wrote in the shared checkout fails this: its edits may be gone, or mixed with others.
    """
    wanted, policy = plan.launch.worktree, plan.launch.policy
    if origin.cwd == policy.cwd:
        return not (wanted or can_write(policy))
    return origin.worktree == wanted and origin.cwd.is_dir()


def for_resuming(config: Config) -> Config:
    """Return the config without the settings that the interrupted run has applied already."""
    return config._replace(settings=config.settings.replacing({o: [] for o in _DONE_ALREADY}))
