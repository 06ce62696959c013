"""Settings that cannot work here, or together. Finding them costs nothing."""

import os
import re
from pathlib import Path
from typing import Any

from roba.claude.launch import Session
from roba.config.option import Option
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.errors import UsageError
from roba.policy import tools
from roba.policy.policy import Policy
from roba.system.files import real, require_writable


def require_sound(config: Config, policy: Policy, session: Session) -> None:
    _require_sound_settings(config)
    _require_writable_outputs(config.settings)
    _require_sound_worker(config.settings, policy, session)


def _require_sound_settings(config: Config) -> None:
    settings = config.settings
    for option in (Settings.add_dir, Settings.mcp_config, Settings.plugin_dir):
        exists = os.path.isdir if option.names == "folder" else os.path.exists
        for path, source in settings.paths(option):
            if not exists(path):
                place = source.locate(option.key)
                raise source.error(f"{place}: there is no {option.names} {path}")
    if settings.code and settings.json_schema:
        schema = settings.locate(Settings.json_schema)
        raise UsageError(f"--code finds no block in an answer under {schema}; drop one of them")
    if settings.worktree and not config.pool.root:
        need = f"a git repository, and {settings.cwd} is in none"
        raise settings.error(Settings.worktree, f" needs {need}")
    if settings.check_retries and settings.check and settings.no_session_persistence:
        need = "a session to go back to; pass --session-persistence"
        raise settings.error(Settings.check_retries, f" needs {need}")
    if (name := settings.text(Settings.worktree)) and not re.fullmatch(
        r"\w[\w.-]*(/\w[\w.-]*)*", name, re.ASCII
    ):
        problem = f"`{name}` is no worktree name; use letters, digits, `.`, `_` and `-`"
        raise settings.error(Settings.worktree, f": {problem}")


def can_write(policy: Policy) -> bool:
    return policy.allows_mcp or any(map(policy.offers, (*tools.WRITING, *tools.SHELLS)))


def _require_writable_outputs(settings: Settings) -> None:
    files = {}
    for option in (Settings.out, Settings.trace, Settings.patch_out):
        if path := settings.path(option):
            require_writable(path, settings.source(option).error)
            _require_no_input_lost(settings, option, path)
            files[option.flag] = real(path)
    if len(set(files.values())) < len(files):
        raise UsageError(f"two of {', '.join(files)} name one file; give each its own")


def gives_envelope(settings: Settings) -> bool:
    """Return whether stdout and the `-o` file get the envelope in place of the answer."""
    return not settings.code and (settings.json or settings.out.lower().endswith(".json"))


def _require_no_input_lost(settings: Settings, output: Option[str], file: Path) -> None:
    """Refuse an output that would replace an input, unless it is an answer that rewrites it."""
    if not os.path.isfile(file):
        return
    inputs: list[Option[Any]] = [Settings.json_schema, Settings.mcp_config, Settings.rates_file]
    if not (output is Settings.out and settings.code):
        inputs.append(Settings.file)
    if output is not Settings.out or gives_envelope(settings):
        inputs += [Settings.attach, Settings.prepend, Settings.append]
    for option in inputs:
        paths = (path for path, _ in settings.paths(option))
        if any(os.path.exists(path) and file.samefile(path) for path in paths):
            problem = f" would replace {file}, which {settings.locate(option)} reads"
            raise settings.error(output, f"{problem}; name another file")


def _require_sound_worker(settings: Settings, policy: Policy, session: Session) -> None:
    options: list[Option[Any]] = [Settings.require_changes, Settings.patch_out]
    for option in options:
        if settings.value(option) and not can_write(policy):
            raise settings.error(option, " needs a run that can write; pass --writable")
    if settings.bare and settings.setup and (settings.worktree or session.in_worktree):
        problem = "claude's bare mode would not wait for the setup of a worktree"
        raise settings.error(Settings.bare, f": {problem}; use --safe-mode in its place")
