"""Changing a config file without losing its comments, or any of it in a crash."""

import contextlib
import difflib
import fcntl
import glob
import itertools
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import tomlkit

from roba.config import document
from roba.config.pool import FILE_LIMIT
from roba.config.trust import covers
from roba.errors import ConfigError
from roba.system.files import read_text, real, write_atomic

_BOM = "\ufeff"
_HEADING = re.compile(r"(?:#.*\n)+\n|#:schema.*\n|")
"""The comments that open a file, and speak of all of it."""
_LINE = re.compile(r".*\n|.+")


def rewrite(path: Path, change: Callable[[str], str]) -> None:
    """`change` gets the present text, if any, with no BOM or CR. It must return a valid config."""

    def checked(old: Path) -> str:
        plain = read_text(old, FILE_LIMIT) if old.exists() else ""
        document.validate(document.parse(plain, old), old)  # `change` may rely on its shape
        text = change(plain)
        document.validate(document.parse(text, old), old)
        return _as_saved(text, old.read_bytes().decode() if old.exists() else "")

    replace_file(path, checked)


def _as_saved(text: str, saved: str) -> str:
    """With the BOM and the line ends of `saved`. A new line ends as most of them do."""
    mark = _BOM if saved.startswith(_BOM) else ""
    old, new = _LINE.findall(saved.removeprefix(mark)), _LINE.findall(text)
    usual = "\r\n" if 2 * saved.count("\r\n") > saved.count("\n") else "\n"
    lines = [line.replace("\n", usual) for line in new]
    plain = [line.replace("\r\n", "\n") for line in old]
    for start, place, size in difflib.SequenceMatcher(None, plain, new).get_matching_blocks():
        lines[place : place + size] = old[start : start + size]
    return mark + "".join(lines)


def appended(text: str, table: str) -> str:
    """After one blank line, and with nothing taken away."""
    gap = 2 - (len(text) - len(text.rstrip("\n"))) if text else 0
    return text + "\n" * gap + table + "\n"


def replace_file(path: Path, make_text: Callable[[Path], str]) -> None:
    """Whole or not at all. `make_text` gets the real path, while no other roba writes beside it."""
    path = real(path)  # a link into a dotfiles repository stays a link
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            folder = os.open(path.parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
            write_atomic(path, make_text(path).encode())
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


def with_trust(text: str, pattern: str, digests: list[str] | None = None) -> str:
    """List the pattern in `trusted`. With `digests`, it covers only the powers that have them."""
    toml = tomlkit.parse(text)
    if "trusted" not in toml:  # tomlkit would put it between the first table and its comment
        listing = f"trusted = [\n    {tomlkit.string(pattern).as_string()},\n]\n"
        listed = _HEADING.sub(lambda match: match[0] + listing + ("\n" if text else ""), text, 1)
        toml = tomlkit.parse(listed)
    trusted = toml.get("trusted", [])
    if pattern not in trusted:
        trusted.append(pattern)
    if digests is not None:
        array = tomlkit.array().multiline(bool(digests))
        array.extend(digests)
        approved = toml.setdefault(document.APPROVED, tomlkit.table(is_super_table=True))
        approved.setdefault(pattern, {})["digests"] = array
    return tomlkit.dumps(toml)


def without_trust(text: str, pattern: str) -> str:
    """Removes the entries that spell this pattern or this one folder, but no wider glob."""
    toml = tomlkit.parse(text)
    trusted = toml.get("trusted", [])
    for entry in list(trusted):
        if entry == pattern or ("*" not in entry and covers(entry, Path(pattern))):
            trusted.remove(entry)
            toml.get(document.APPROVED, {}).pop(entry, None)
    return tomlkit.dumps(toml)
