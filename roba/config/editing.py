"""Edit a config file, keeping its comments and surviving a crash."""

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
"""Matches the comment block at the top of a file, which must stay first."""
_LINE = re.compile(r".*\n|.+")


def rewrite(path: Path, change: Callable[[str], str]) -> None:
    """Replace a config file's text by `change(text)`, validating it before and after.

    `change` gets the text without a BOM or CRs, and an empty string if there is no file yet.
    """

    def checked(old: Path) -> str:
        plain = read_text(old, FILE_LIMIT) if old.exists() else ""
        document.validate(document.parse(plain, old), old)  # `change` may rely on its shape
        text = change(plain)
        document.validate(document.parse(text, old), old)
        return _restore_bom_and_line_ends(text, old.read_bytes().decode() if old.exists() else "")

    replace_file(path, checked)


def _restore_bom_and_line_ends(text: str, saved: str) -> str:
    """Give `text` the BOM and line ends of `saved`. A new line gets the commonest ending."""
    mark = _BOM if saved.startswith(_BOM) else ""
    old, new = _LINE.findall(saved.removeprefix(mark)), _LINE.findall(text)
    usual = "\r\n" if 2 * saved.count("\r\n") > saved.count("\n") else "\n"
    lines = [line.replace("\n", usual) for line in new]
    plain = [line.replace("\r\n", "\n") for line in old]
    for start, place, size in difflib.SequenceMatcher(None, plain, new).get_matching_blocks():
        lines[place : place + size] = old[start : start + size]
    return mark + "".join(lines)


def appended(text: str, table: str) -> str:
    """Return `text` with a table added at its end, after a blank line."""
    gap = 2 - (len(text) - len(text.rstrip("\n"))) if text else 0
    return text + "\n" * gap + table + "\n"


def replace_file(path: Path, make_text: Callable[[Path], str]) -> None:
    """Write `make_text(real path)` to a file atomically, holding a lock on its folder."""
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
    """Copy a file to a new `NAME.N.bak` with the same mode, and return that path."""
    names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
    backup = next(itertools.filterfalse(os.path.lexists, names))
    backup.touch(0o600, exist_ok=False)
    shutil.copy(path, backup)
    return backup


def pattern_for(folder: Path) -> str:
    """Return the entry of `trusted` that matches exactly this folder."""
    return glob.escape(str(folder))


def with_trust(text: str, pattern: str, digests: list[str] | None = None) -> str:
    """Add a pattern to `trusted`. With `digests`, it covers only the powers that have them."""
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
    """Remove the entries of `trusted` for this pattern or folder. A wider glob stays."""
    toml = tomlkit.parse(text)
    trusted = toml.get("trusted", [])
    for entry in list(trusted):
        if entry == pattern or ("*" not in entry and covers(entry, Path(pattern))):
            trusted.remove(entry)
            toml.get(document.APPROVED, {}).pop(entry, None)
    return tomlkit.dumps(toml)
