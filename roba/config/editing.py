"""Changing a config file without losing its comments, or any of it in a crash."""

import contextlib
import fcntl
import glob
import itertools
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import tomlkit

from roba.config import document
from roba.config.pool import FILE_LIMIT
from roba.config.trust import covers
from roba.errors import ConfigError
from roba.system.files import read_text, real, replace_whole


def rewrite(path: Path, change: Callable[[str], str]) -> None:
    """`change` gets the present text, if any. What it returns must be a valid config."""

    def checked(old: Path) -> str:
        text = change(read_text(old, FILE_LIMIT) if old.exists() else "")
        document.validate(document.parse(text, old), old)
        return text

    replace_file(path, checked)


def replace_file(path: Path, make_text: Callable[[Path], str]) -> None:
    """Whole or not at all. `make_text` gets the real path, while no other roba writes beside it."""
    path = real(path)  # a link into a dotfiles repository stays a link
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            folder = os.open(path.parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
            replace_whole(path, make_text(path).encode())
    except OSError as cause:
        raise ConfigError(f"cannot write {path}: {cause.strerror}") from None


def keep_copy(path: Path) -> Path:
    """The copy is as private as the file."""
    names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
    backup = next(itertools.filterfalse(os.path.lexists, names))
    backup.touch(0o600, exist_ok=False)
    shutil.copy(path, backup)
    return backup


def pattern_for(folder: Path) -> str:
    return glob.escape(str(folder))


def with_trust(text: str, pattern: str) -> str:
    toml = tomlkit.parse(text)
    trusted = toml.setdefault("trusted", tomlkit.array().multiline(True))
    if pattern not in trusted:
        trusted.append(pattern)
    return tomlkit.dumps(toml)


def without_trust(text: str, pattern: str) -> str:
    """Removes the entries that spell this pattern or this one folder, but no wider glob."""
    toml = tomlkit.parse(text)
    trusted = toml.get("trusted", [])
    for entry in list(trusted):
        if entry == pattern or ("*" not in entry and covers(entry, Path(pattern))):
            trusted.remove(entry)
    return tomlkit.dumps(toml)
