"""Derive the config of one input's run from the config of its batch."""

import os
import re
from pathlib import Path
from typing import Any

from roba.batch.inputs import Input, digest
from roba.config.option import Option
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import COMMAND_LINE, Entry
from roba.errors import UsageError
from roba.prompt.variables import Variables, names_in
from roba.sessions.store import split_worktree
from roba.system.files import matching_files
from roba.system.git import git

FOR_ONE_RUN: list[Option[Any]] = [
    Settings.session_id,
    Settings.pick,
    Settings.detach,
    Settings.editor,
    Settings.approve,
    Settings.reject,
]
_RESUMING: list[Option[Any]] = [Settings.continue_, Settings.session]
_READ: list[Option[Any]] = [Settings.file, Settings.prepend, Settings.append, Settings.attach]
_WRITTEN = (Settings.trace, Settings.patch_out)
_OWN_NAME = re.compile(r"\{\{(key|item)\}\}")
_NAME_LENGTH = 32
_WORKTREE_LENGTH = 64
"""The longest name of a worktree that claude accepts."""
_VARIABLE_BYTES = 100_000


def require_many_can_run(settings: Settings) -> None:
    """Refuse the settings that only make sense for a single run."""
    for option in FOR_ONE_RUN:
        if settings.value(option):
            raise settings.error(option, " is for a single run, and not for a batch")
    for option in _RESUMING:
        if settings.value(option) and not settings.fork:
            raise settings.error(option, ": runs cannot share a session; add --fork, or --fresh")
    for option in _READ:
        if pipe := next((path for path, _ in settings.paths(option) if path.is_fifo()), None):
            raise settings.error(option, f": only one run could read the pipe {pipe}; use a file")
    for option in _WRITTEN:
        if (path := settings.value(option)) and not _OWN_NAME.search(path):
            raise settings.error(option, " names one file for every run; put {{key}} in the name")


def config_for(config: Config, given: Input, seen: Input, attached: Path | None) -> Config:
    """Return the config of one input's run, with its variables, attachments and file names.

    `seen` is the input with its path as the run sees it, which in a worktree is another.
    """
    settings = config.settings
    variables = [Entry(pair, COMMAND_LINE) for pair in seen.variables.items()]
    attachments = [_attachment(config, entry, given) for entry in settings.entries(Settings.attach)]
    if attached:
        if not os.path.isfile(attached):
            raise UsageError(f"there is no file {attached}")
        attachments.append(Entry(str(attached), COMMAND_LINE))
    told = {"ROBA_KEY": given.key, "ROBA_ITEM": seen.variables["item"]}
    is_confined = settings.sandbox or not (settings.full_auto or settings.entries(Settings.sandbox))
    let_in = [Entry(name, COMMAND_LINE) for name in told if is_confined]
    settings = settings.replacing(
        {
            Settings.vars: settings.entries(Settings.vars) + variables,
            Settings.attach: attachments,
            Settings.sandbox_env: settings.entries(Settings.sandbox_env) + let_in,
        }
    )
    environ = {**config.environ, **{k: v for k, v in told.items() if _fits_a_variable(v)}}
    return named_for(config._replace(settings=settings, environ=environ), given.key)


def named_for(config: Config, key: str) -> Config:
    """Return the config with a worktree, trace and patch file that are named after the key."""
    settings, name = config.settings, _file_name(key)
    for option in _WRITTEN:
        if path := settings.value(option):
            config = with_setting(config, option, _OWN_NAME.sub(name, path))
    if settings.worktree:
        worktree = _worktree(settings.text(Settings.worktree), key)
        config = with_setting(config, Settings.worktree, worktree)
    return config


def with_setting(config: Config, option: Option[Any], value: object) -> Config:
    """Return the config with one setting's value replaced, and its source kept."""
    entry = Entry(value, config.settings.source(option))
    return config._replace(settings=config.settings.replacing({option: [entry]}))


def _attachment(config: Config, entry: Entry, given: Input) -> Entry:
    """Fill the input's variables into an `--attach` pattern."""
    # An untrusted pattern was checked as written. Filled in, it could leave the project.
    if entry.source.file in config.trust.untrusted_files:
        return entry
    if names_in(entry.value).isdisjoint(given.variables):
        return entry
    pattern = Variables(given.variables, lambda text: text).fill(entry.value)
    if "\0" in pattern or not matching_files(pattern, config.settings.cwd):
        raise UsageError(f"{entry.source.locate('attach')}: no file matches {pattern}")
    return Entry(pattern, COMMAND_LINE)


def _worktree(asked: str, key: str) -> str:
    """Return the name of an input's worktree: stable if `-w` has a name, and else random."""
    if not asked:
        return f"{_stem(key)}-{os.urandom(4).hex()}"
    name = _file_name(key)
    name = _OWN_NAME.sub(name, asked) if _OWN_NAME.search(asked) else f"{asked}-{name}"
    if len(name) <= _WORKTREE_LENGTH:
        return name
    suffix = f"-{digest(name).hex()[:8]}"
    return name[: _WORKTREE_LENGTH - len(suffix)].rstrip("-./") + suffix


def worktree_folder(config: Config, name: str) -> Path | None:
    """Return the folder of claude's worktree of this name, if it exists."""
    listed = git(config.settings.cwd, "worktree", "list", "--porcelain", environ=config.environ)
    folders = map(Path, re.findall(r"^worktree (.*)$", listed, re.MULTILINE))
    return next((f for f in folders if split_worktree(f)[1] == name and f.is_dir()), None)


def _file_name(key: str) -> str:
    """Return a name for a file or branch. A key that must be altered gets a hash appended."""
    return key if _stem(key) == key else f"{_stem(key)}-{digest(key).hex()[:8]}"


def _stem(key: str) -> str:
    return "-".join(re.findall(r"\w+", key[:1000], re.ASCII))[:_NAME_LENGTH].rstrip("-") or "key"


def _fits_a_variable(text: str) -> bool:
    """Return whether the text can be the value of an environment variable."""
    try:
        return "\0" not in text and len(os.fsencode(text)) <= _VARIABLE_BYTES
    except UnicodeEncodeError:
        return False
