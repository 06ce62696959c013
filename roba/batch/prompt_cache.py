"""Let the runs of a batch read the text that they share from the API's prompt cache.

The API caches a request up to a marked block, and finds that entry again for any later request that
has the same blocks up to there, marked or not. So:

1. Each prompt gets the shared text first, as a block of its own.
2. Before the first run, one extra request sends that block with a mark. It has no session, and it
   is cut off as soon as the model answers.
3. The runs then read the entry. They add no mark to claude's own, so none is left in a log, where
   it could make a later request invalid.

Claude puts the folder, CLAUDE.md and git's status before the first message. If those differ between
runs, the shared text goes ahead of them, in a turn of its own.
"""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from roba.batch.run_config import with_setting
from roba.claude.observer import Observer
from roba.claude.settings_files import claude_setting, config_folder, settings_files
from roba.config.option import Option
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.errors import RobaError
from roba.policy.decision import ToolCall
from roba.pricing.tokens import Usage
from roba.prompt.framing import common_start
from roba.prompt.message import Prefix, Prompt, size_of
from roba.run.approval import with_pending_call
from roba.run.plan import RunPlan, can_write
from roba.run.run import Run
from roba.system.json_data import dict_at
from roba.system.process import POLL_SECONDS, Deadline, Tick

LEAD = "Here is your task.\n\n"
"""The shared block of prompts that have none. It lets the cache hold what claude puts before it."""
LIFETIME_SECONDS = 270
"""How long an entry is counted on after its last use. The API keeps it for five minutes."""
_LARGE_BYTES = 4096
_SMALLEST_SAVING_BYTES = 32_768
_PRIMING_SECONDS = 120
_PRIMING = "This message only fills a cache. Use no tool, and answer with the word OK."
_INSTRUCTION_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_NOT_FOR_PRIMING: list[Option[Any]] = [
    *(Settings.worktree, Settings.setup, Settings.check, Settings.check_retries),
    *(Settings.require_changes, Settings.patch_out, Settings.trace, Settings.fail_on_warning),
    *(Settings.commit, Settings.commit_message),
]


def shared_first(prompt: Prompt, common: Sequence[str]) -> Prompt:
    """Return the prompt with its `prefix` set to the text that it shares with the others.

    `common` holds the parts of the batch's prompt with no input filled in. A shared part moves
    ahead of the input's own only if it is large, so a short question stays at the end.
    """
    shared, own = "", list[str]()
    for part in prompt.parts:
        if part in common and (not own or size_of(part) >= _LARGE_BYTES):
            shared += f"{part}\n\n"
        elif own:
            own.append(part)
        else:
            start = max((common_start([part, each]) for each in common), key=len, default="")
            lines = start[: start.rfind("\n") + 1]
            shared += lines
            own.append(part[len(lines) :])
    rest = "\n\n".join(own)
    if not (shared.strip() and rest.strip()):
        return prompt
    return prompt._replace(text=shared + rest, prefix=Prefix(shared))


class PromptCache:
    """Keeps the prefix of one batch's prompts in the cache. All its jobs use it at once."""

    def __init__(self, plan: RunPlan, runs: int) -> None:
        """`plan` is that of any one of the batch's `runs`."""
        config, policy = plan.config, plan.launch.policy
        settings = config.settings
        self._runs = runs
        self._is_apart = bool(settings.worktree or settings.trace) or can_write(policy)
        self._is_off = (
            settings.slash_commands
            or bool(settings.replay)
            or bool(with_pending_call(plan.launch).session.pending)  # it has a first turn already
            or (settings.bare and can_write(policy))  # with no gate, the priming could act
            or _is_caching_disabled(config)
            or (self._is_apart and _may_have_prompt_hooks(config))
        )
        self._context_bytes = size_of(plan.launch.appended_system_prompt)
        if not (self._is_apart or settings.safe_mode or settings.bare):
            self._context_bytes += _instruction_bytes(config)
        self._lock = threading.Lock()
        self._cached: str | None = None
        self._expiry: Deadline | None = None

    def laid_out(self, prompt: Prompt) -> Prompt:
        """Return the prompt with its prefix as it is sent, or with none if that saves little."""
        size = size_of(prompt.prefix.text) + self._context_bytes
        if self._is_off or size < _LARGE_BYTES or size * (self._runs - 1) < _SMALLEST_SAVING_BYTES:
            return prompt._replace(prefix=Prefix())
        if not prompt.prefix.text:
            prompt = prompt._replace(text=LEAD + prompt.text, prefix=Prefix(LEAD))
        return prompt._replace(prefix=prompt.prefix._replace(has_own_turn=self._is_apart))

    def fill(self, plan: RunPlan, prefix: Prefix, observer: Observer) -> float | None:
        """Put the prefix in the cache unless it is there, and return what claude says that cost.

        Other jobs wait here meanwhile. `observer` is told of the tokens, and can end the wait.
        """
        with self._locked(observer.tick):
            if self._is_off or (self._expiry and not self._expiry.passed):
                return None
            priming = _Priming(observer)
            cost = priming.send(plan, prefix)
            tokens = priming.usage.tokens
            self._cached = prefix.text if tokens.cache_read or tokens.cache_write else None
            self._is_off = bool(tokens.total and not self._cached)  # this server has no cache
            self._expiry = Deadline(LIFETIME_SECONDS)
            return cost

    def note_read(self, prefix: Prefix) -> None:
        """Record that a run's first request has renewed the entry, if that was still there."""
        if prefix.text == self._cached and self._expiry and not self._expiry.passed:
            self._expiry = Deadline(LIFETIME_SECONDS)

    @contextlib.contextmanager
    def _locked(self, tick: Tick) -> Iterator[None]:
        while not self._lock.acquire(timeout=POLL_SECONDS):
            tick()
        try:
            yield
        finally:
            self._lock.release()


class _Priming(Observer):
    """Sends the request that fills the cache, and ends it before any tool can run."""

    def __init__(self, job: Observer) -> None:
        super().__init__()
        self._job, self.usage = job, Usage()

    def send(self, plan: RunPlan, prefix: Prefix) -> float | None:
        """Send the prefix as the run of `plan` would. A failure is left for that run to meet."""
        settings = plan.config.settings.replacing({option: [] for option in _NOT_FOR_PRIMING})
        config = plan.config._replace(settings=settings)
        for option in (Settings.no_session_persistence, Settings.no_retry):
            config = with_setting(config, option, True)
        try:
            run = Run(with_setting(config, Settings.timeout, _PRIMING_SECONDS), self.warning)
            # Without claude's marks, roba's is the only one, so it can clash with none.
            variables = {**run.plan.launch.variables, "DISABLE_PROMPT_CACHING": "1"}
            if prefix.has_own_turn:  # they would come after the mark, at full price
                variables["CLAUDE_CODE_DISABLE_CLAUDE_MDS"] = "1"
            launch = run.plan.launch._replace(
                appended_system_prompt=plan.launch.appended_system_prompt,
                variables=variables,
            )
            run.plan = run.plan._replace(launch=launch)
            prompt = Prompt(prefix.text + _PRIMING, prefix=prefix._replace(is_marked=True))
            return run.execute(prompt, self).cost_usd
        except RobaError as error:
            return error.cost_usd

    def used(self, usage: Usage) -> None:
        self.usage = usage
        self._job.used(usage)

    def tick(self) -> None:
        self._job.tick()
        if self.usage:
            raise RobaError("the cache is filled")

    def tool(self, call: ToolCall) -> None:
        raise RobaError("the cache is filled")


def _is_caching_disabled(config: Config) -> bool:
    name = "DISABLE_PROMPT_CACHING"
    entry = claude_setting(settings_files(config), "env", name)
    value = entry.value if entry else config.environ.get(name)
    return str(value).lower() in ("1", "true", "yes", "on")


def _may_have_prompt_hooks(config: Config) -> bool:
    """Return whether a hook may want to see the whole prompt. It is not shown an earlier turn."""
    files = settings_files(config)
    plugins = (dict_at(file.document, "enabledPlugins") for file in files if file.applies)
    has_plugins = config.settings.plugin_dir or any(any(each.values()) for each in plugins)
    return bool(has_plugins or claude_setting(files, "hooks", "UserPromptSubmit"))


def _instruction_bytes(config: Config) -> int:
    """Estimate the size of the CLAUDE.md files that claude loads, without their imports."""
    cwd, files = config.settings.cwd, {config_folder(config.environ) / "CLAUDE.md"}
    if not config.trust.untrusted:
        files |= {folder / name for folder in (cwd, *cwd.parents) for name in _INSTRUCTION_FILES}
    return sum(os.path.getsize(file) for file in files if os.path.isfile(file))
