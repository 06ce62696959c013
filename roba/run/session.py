"""Choose the session that a run resumes or begins."""

import os
from collections.abc import Callable

from roba.claude.launch import Session
from roba.config.kinds import UUID
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import Source
from roba.config.widening import Widening
from roba.errors import ConfigError, UsageError
from roba.sessions.ending import is_replay
from roba.sessions.store import Log, LogStore, ambiguity
from roba.suggest import unknown_name


def choose_session(
    config: Config, warn: Callable[[str], None], picked: Log | None = None
) -> Session:
    """Return the session that the settings name.

    A missing one is an error, where claude would start afresh in silence.
    """
    settings, store = config.settings, LogStore(config.environ)
    if settings.session and settings.session_id:
        raise ConfigError("ROBA_SESSION and ROBA_SESSION_ID are both set; unset one")
    log, new_id = picked, None
    if settings.session_id:
        new_id = _unused_id(config, store)
    elif settings.session:
        new_id = _bound_id(config)
        log = next(iter(store.matching(new_id, settings.cwd)), None)
    elif settings.continue_:
        log = _continued(config, store)
    if not log:
        if settings.fork:
            raise UsageError(
                "--fork needs a session to copy; name one with -c, --session or --pick"
            )
        return Session(new_id=new_id)
    origin = log.origin()
    if origin and not store.belongs(log, settings.cwd):
        warn(f"the session began in {origin.checkout}; it goes on here, under this folder's config")
    fork = settings.fork
    if settings.replay and not (fork or is_replay(log)):
        if settings.approve or settings.reject:
            raise settings.error(Settings.replay, ": a replay cannot answer a real session's call")
        warn("a replay leaves a real session as it is, so this one goes on in a copy")
        fork = True
    in_worktree = bool(origin and origin.worktree)
    if origin and in_worktree and not os.path.isdir(origin.cwd):
        return Session(resume=log.id, fork=fork, lost_worktree=origin.cwd)
    return Session(resume=log.id, fork=fork, in_worktree=in_worktree)


def _unused_id(config: Config, store: LogStore) -> str:
    """Return the id of `--session-id`, or raise if that session exists."""
    settings = config.settings
    wanted = settings.session_id
    if store.matching(wanted, settings.cwd):
        raise settings.error(
            Settings.session_id, f": that session exists; resume it with -c {wanted}"
        )
    return wanted


def _bound_id(config: Config) -> str:
    """Return the id that `[session]` binds to the name of `--session`.

    A replay gets another, so that the real session of that name never holds scripted replies.
    """
    settings, bound = config.settings, config.pool.sessions()
    name = settings.session
    if name not in bound:
        raise settings.source(Settings.session).error(
            f"{settings.locate(Settings.session)}: {unknown_name('session', name, bound)} "
            f'Bind it in roba.toml, under [session], as {name} = "UUID".'
        )
    file = [file.path for file in config.pool.files if name in file.data.get("session", {})][-1]
    if file in config.trust.untrusted_files:  # it could lead into any of the user's sessions
        config.require_trust(Widening(f"session.{name}", Source("config", file)))
    try:
        bound_id = str(UUID.parse(bound[name]))
    except ValueError:
        raise ConfigError(f"{file}: in [session], `{name}` must be a UUID; see `uuidgen`") from None
    if not settings.replay:
        return bound_id
    import uuid  # a plain run does without it

    return str(uuid.uuid5(uuid.UUID(bound_id), "replay"))


def _continued(config: Config, store: LogStore) -> Log:
    """Return the log that `-c` names: by the start of its id, or else the folder's latest.

    The latest is a replay for a replay, and a real session for a real run.
    """
    settings = config.settings
    cwd, prefix = settings.cwd, settings.text(Settings.continue_)
    if prefix:
        logs = store.matching(prefix, cwd)
        if len(logs) == 1:
            return logs[0]
        problem = (
            ambiguity(prefix, logs)
            if logs
            else (
                f"no session's id begins with `{prefix}`; see `roba history`. "
                "If that is the prompt, pass it with -p"
            )
        )
    else:
        name = settings.text(Settings.worktree)
        for log in store.sessions_of(config.pool.root or cwd if settings.worktree else cwd):
            is_here = (origin := log.origin()) and name in ("", origin.worktree)
            if is_here and is_replay(log) == bool(settings.replay):
                return log
        place = f"the worktree {name}" if name else cwd
        problem = f"no session began in {place}; start one with --fresh, or see `roba history`"
    raise settings.source(Settings.continue_).error(
        f"{settings.locate(Settings.continue_)}: {problem}"
    )
