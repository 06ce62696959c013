"""One run, for the command, the Python API and every other caller."""

import contextlib
import json
from collections.abc import Iterator
from functools import partial

from roba.claude.launch import Launch
from roba.claude.observer import Observer, Supervisor
from roba.claude.settings_files import merged
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.errors import ApprovalError, UsageError
from roba.prompt.compose import Composer, Words
from roba.prompt.message import Prompt
from roba.run.answer import Answer
from roba.run.approval import add_commands, answer_prompt, answers_a_call, with_pending_call
from roba.run.attempts import Attempts
from roba.run.plan import Warn, make_plan
from roba.run.policy import is_withheld
from roba.run.session import choose_session
from roba.run.workspace import Workspace
from roba.sessions.lock import SessionLock
from roba.sessions.store import Log
from roba.system.files import write_bytes
from roba.system.process import Deadline, Tick
from roba.system.scratch import scratch_folder


class Run:
    """A planned run. Constructing it checks the settings, and starts or creates nothing."""

    def __init__(self, config: Config, warn: Warn, picked: Log | None = None) -> None:
        """Plan the run. `picked` is the session that the user chose with --pick."""
        self._config, self._warn = config, warn
        self.deadline = Deadline(config.settings.timeout)
        session = choose_session(config, warn, picked)
        self.plan = make_plan(config, session, warn, self.deadline.enforce)
        self.lock = SessionLock(config.environ)
        self.answer: Answer | None = None
        """Set once the model's work is done, even if a check or a denial then fails the run."""

    def compose(self, asked: Words, tick: Tick = lambda: None) -> Prompt:
        """Build the prompt from all its sources. Its text is empty if none gave anything."""
        settings = self._config.settings
        if answers_a_call(settings):
            if any(asked.words):
                raise UsageError("--approve and --reject take no prompt; give it in a later run")
            return answer_prompt(self.plan.launch)
        withholds = partial(is_withheld, self.plan.launch.policy)
        prompt = Composer(self._config, withholds, self.deadline.after(tick), self._warn).compose(
            asked
        )
        if asked.edit:  # the time limit is not on the user's writing
            self.deadline = Deadline(settings.timeout)
        if not prompt.text and settings.source(Settings.replay).layer == "CLI":
            return Prompt(f"Replay {settings.replay}")  # the replies do not depend on it
        return prompt

    def execute(
        self,
        prompt: Prompt,
        observer: Observer,
        since: str | None = None,
        keeps_lock: bool = False,
    ) -> Answer:
        """Run the prompt, opening and closing all that the run needs.

        In a worktree of which roba has no record, changes count from the commit `since`. With
        `keeps_lock`, the session stays locked afterwards, until the process ends.
        """
        is_logged = not self._config.settings.no_session_persistence
        supervisors: list[Supervisor] = [self.lock] if is_logged else []
        tick = self.deadline.after(observer.tick)
        with contextlib.ExitStack() as opened:
            if not keeps_lock:
                opened.callback(self.lock.release)
            if is_logged:
                self._wait_for_session(observer, tick)
            plan = self.plan._replace(launch=with_pending_call(self.plan.launch))
            trace = self._config.settings.path(Settings.trace)
            opened.enter_context(observer.tracing(trace, answers_a_call(self._config.settings)))
            sandbox = None
            if plan.grants:
                from roba.run.sandboxing import confined

                sandbox = opened.enter_context(confined(plan.launch, plan.grants, observer))
                plan = plan._replace(launch=sandbox.launch)
                supervisors.append(sandbox)
            if plan.replay:
                from roba.replay.player import replaying

                player, launch = opened.enter_context(replaying(plan.replay, plan.launch))
                plan = plan._replace(launch=launch)
                supervisors.append(player)
            if plan.launch.passed:
                plan = plan._replace(launch=opened.enter_context(with_settings_file(plan.launch)))
            if sandbox:  # before that file is removed, since it is a protected one
                opened.callback(sandbox.finish)
            workspace = Workspace(plan, observer, tick, opened, supervisors, since)
            attempts = Attempts(plan, observer, self.deadline, workspace, supervisors)
            try:
                return attempts.execute(prompt)
            except ApprovalError as error:
                add_commands(error, self._config)
                raise
            finally:
                self.answer = attempts.answer

    def _wait_for_session(self, observer: Observer, tick: Tick) -> None:
        """Lock the session that the run names.

        This comes after stdin is read, since the pipe's first command may be using that session.
        """

        def waiting() -> None:
            observer.status("waiting for another run in this session")
            tick()

        if new_id := self.plan.launch.session.new_id:
            self.lock.reserve(new_id, waiting)
            session = choose_session(self._config, self._warn)  # another run may have begun it
            if session.resume:
                self.plan = make_plan(self._config, session, lambda _repeated: None, tick)
        session = self.plan.launch.session
        if session.resume and not session.fork:
            self.lock.acquire(session.resume, waiting)


@contextlib.contextmanager
def with_settings_file(launch: Launch) -> Iterator[Launch]:
    """Yield the launch with its claude settings in a private file, since argv is public."""
    with scratch_folder(launch.environ) as folder:
        path = folder / "settings.json"
        write_bytes(path, json.dumps(merged(launch.passed, launch.pinned_settings())).encode())
        policy = launch.policy._replace(protected=(*launch.policy.protected, folder))
        yield launch._replace(settings_file=path, policy=policy)
