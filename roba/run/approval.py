"""Resume a session that is paused at a call, and give the commands that do so."""

import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from roba.claude.approvals import cannot_approve, rejection
from roba.claude.launch import Launch
from roba.config.kinds import FLAG
from roba.config.option import Option, Reach
from roba.config.options import OPTIONS
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.topics.prompt import PromptOptions
from roba.config.topics.sessions import SessionOptions
from roba.errors import ApprovalError, UsageError
from roba.policy.gate import decide
from roba.prompt.message import Prompt
from roba.sessions.ending import pending_call
from roba.sessions.store import Log, LogStore
from roba.text import one_line

_NOT_REPEATED: list[Option[Any]] = [
    *PromptOptions.options(),
    *SessionOptions.options(),
    *(Settings.setup, Settings.cwd_),
]
"""The settings that only start a run."""
_REPEATED = [option for option in OPTIONS.values() if option not in _NOT_REPEATED]


def answers_a_call(settings: Settings) -> bool:
    """Return whether the run has `--approve` or `--reject`, and so takes no prompt."""
    return bool(settings.approve or settings.reject)


def with_pending_call(launch: Launch) -> Launch:
    """Return the launch with the call that its session is paused at, or raise if it cannot go on.

    Call this with the session locked, so that two commands cannot both approve the call.
    """
    settings, session = launch.settings, launch.session
    pending = next(map(pending_call, _logs(launch)), None)
    if answers_a_call(settings) and not pending:
        flag = (Settings.approve if settings.approve else Settings.reject).flag
        if not session.resume:
            raise UsageError(f"{flag} needs the session that paused; name it with -c=ID")
        raise UsageError(f"{flag}: no call waits in the session {session.resume}")
    if session.pending and pending and pending.id != session.pending.id and settings.approve:
        raise UsageError("another run answered that call meanwhile, and a different one waits now")
    if pending and settings.bare:
        raise settings.error(Settings.bare, " would run the call that waits unasked; leave it out")
    if pending and settings.approve and not launch.policy.offers(pending.tool):
        raise cannot_approve(pending, decide(launch.policy, pending))
    return launch._replace(session=session._replace(pending=pending))


def answer_prompt(launch: Launch) -> Prompt:
    """Return the prompt of `--reject`. That of `--approve` is not sent: claude goes on itself."""
    from roba.sessions.summary import summaries  # this loads msgspec

    call = one_line(str(launch.session.pending), 200)
    reason = rejection(launch.settings.reject).decision.reason
    text = f"Your call {call} did not run, because {reason}\n\nGo on without it, and do not retry."
    # `--commit` takes its subject from `asked`, and the task is still that of the run that paused.
    titles = (summary.label for _, summary in summaries(_logs(launch)))
    return Prompt(text, asked=next(titles, ""))


def _logs(launch: Launch) -> list[Log]:
    """Return the log of the resumed session, or none for a new one."""
    resumed = launch.session.resume
    return LogStore(launch.environ).matching(resumed, launch.settings.cwd)[:1] if resumed else []


def add_commands(error: ApprovalError, config: Config) -> None:
    """Add the commands that approve and reject the call, under the policy of this run."""
    settings, variables = config.settings, list(_variables(config.settings, config.environ))
    is_elsewhere = settings.cwd_ or os.path.realpath(os.curdir) != str(settings.cwd)
    folder = ["-C", str(settings.cwd)] if is_elsewhere else []
    resume = shlex.join(["roba", *folder, *_typed_flags(settings), f"-c={error.session_id}"])
    resume = " ".join(["env", *variables, resume]) if variables else resume
    error.details["commands"] = {"approve": f"{resume} --approve", "reject": f"{resume} --reject"}


def _variables(settings: Settings, environ: Mapping[str, str]) -> Iterator[str]:
    """Yield a shell assignment for each variable that shaped the run.

    The command may be pasted into another shell, where it would else lack a denial or a check.
    """
    names = [option.variable for option in _REPEATED if option.reach >= Reach.VARIABLE]
    names += ["ROBA_KEY", "ROBA_ITEM"] if settings.check else []  # a batch's checks read these
    for name in filter(environ.get, names):
        # Claude's settings, if given as JSON, can hold a token. The shell stops if they are unset.
        is_private = name == Settings.settings.variable and "{" in environ[name]
        yield f'{name}="${{{name}:?}}"' if is_private else f"{name}={shlex.quote(environ[name])}"


def _typed_flags(settings: Settings) -> Iterator[str]:
    """Yield the flags that were typed, or that an alias gave. Config files apply by themselves."""
    for option in _REPEATED:
        for value, source in settings.entries(option):
            if source.layer == "CLI" or source.is_alias:
                yield from _spelt(OPTIONS.get(source.key, option), value)


def _spelt(option: Option[Any], value: Any) -> list[str]:
    if option.kind is FLAG or isinstance(value, bool):
        return [option.flag] if value else list(filter(None, [option.off_flag]))
    return [f"{option.flag}={value}"] if option.bare else [option.flag, str(value)]
