"""Going on with a run that an earlier batch paid for and did not finish."""

from typing import Any

from roba.claude.wire import text_of
from roba.config.option import Option
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.prompt.message import Prompt
from roba.run.plan import RunPlan, can_write
from roba.sessions.store import Log, LogStore, Origin
from roba.sessions.turn import LatestTurn, is_prompt

GO_ON = Prompt(
    "Your run was interrupted. Go on from where you stopped, and then give your whole answer, "
    "even if you gave it before."
)
_DONE_ALREADY: list[Option[Any]] = [
    *(Settings.continue_, Settings.session, Settings.fork),
    *(Settings.worktree, Settings.setup),
]


def resumable(plan: RunPlan, prompt: Prompt, session_id: str, is_named: bool) -> Log | None:
    """Its log, if it did work on this very task. `is_named` is whether `-w` has a name."""
    settings, store = plan.config.settings, LogStore(plan.config.environ)
    for log in [] if settings.fresh else store.matching(session_id, settings.cwd):
        origin = log.origin()
        if not (origin and store.belongs(log, settings.cwd) and _is_fit(plan, origin, is_named)):
            continue
        turn = LatestTurn(log)
        turn.catch_up()
        if turn.turns and prompt.text in map(text_of, filter(is_prompt, log.records())):
            return log
    return None


def _is_fit(plan: RunPlan, origin: Origin, is_named: bool) -> bool:
    """In a shared folder, nothing says that the run's edits are still there, or which they are."""
    wanted, policy = plan.launch.worktree, plan.launch.policy
    if origin.cwd == policy.cwd:
        return not (wanted or can_write(policy))
    is_wanted = origin.worktree == wanted if is_named else bool(wanted and origin.worktree)
    return is_wanted and origin.cwd.is_dir()


def for_resuming(config: Config) -> Config:
    return config._replace(settings=config.settings.replacing({o: [] for o in _DONE_ALREADY}))
