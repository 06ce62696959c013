"""A run, whoever asks for it: the command, the Python API or a draft."""

import contextlib

from roba.claude.observer import Observer
from roba.claude.supervisor import Supervisor
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.prompt.compose import Composer, Words
from roba.prompt.message import Prompt
from roba.run.answer import Answer
from roba.run.attempts import Attempts
from roba.run.plan import Warn, make_plan
from roba.run.session import choose_session
from roba.run.workspace import Workspace
from roba.sessions.store import Log
from roba.system.process import Deadline, Tick


class Run:
    """Making one checks all that can be checked for free, and creates nothing."""

    def __init__(self, config: Config, warn: Warn, picked: Log | None = None) -> None:
        """`picked` is the session that the user chose from a list."""
        self._config, self._warn = config, warn
        self.plan = make_plan(config, choose_session(config, warn, picked), warn)
        self.deadline = Deadline(config.settings.timeout)
        self.answer: Answer | None = None
        """Set once the model's work is done, even if a check or a denial then fails the run."""

    def compose(self, asked: Words, tick: Tick = lambda: None) -> Prompt:
        """Its text is empty if no source gave anything."""
        prompt = Composer(self._config, self._on_time(tick), self._warn).compose(asked)
        if asked.edit:  # the time limit is not on the user's writing
            self.deadline = Deadline(self._config.settings.timeout)
        return prompt

    def execute(self, prompt: Prompt, observer: Observer) -> Answer:
        """Opens and closes all that the run needs."""
        plan, supervisors = self.plan, list[Supervisor]()
        tick = self._on_time(observer.tick)
        with contextlib.ExitStack() as opened:
            opened.enter_context(observer.tracing(self._config.settings.path(Settings.trace)))
            workspace = Workspace(self._config, observer, tick, opened)
            if plan.sandbox:
                from roba.run.sandboxing import sandboxed

                sandbox = opened.enter_context(sandboxed(plan.launch, plan.sandbox, observer))
                plan = plan._replace(launch=sandbox.launch)
                supervisors.append(sandbox)
            attempts = Attempts(plan, observer, self.deadline, workspace, supervisors)
            try:
                return attempts.execute(prompt)
            finally:
                self.answer = attempts.answer

    def _on_time(self, tick: Tick) -> Tick:
        def both() -> None:
            tick()
            self.deadline.enforce()

        return both
