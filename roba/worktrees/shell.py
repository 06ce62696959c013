"""Spell git commands for people to paste into a POSIX shell."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

_GLOB = re.compile(rb"\A:|[*?\[\\]")


def git_line(folder: Path | str, *words: str) -> str:
    """Return a git command that runs in `folder`, which is left unsaid if it is `.`."""
    place = () if folder == "." else ("-C", str(folder))
    return " ".join(map(quote, ("git", *place, *words)))


def pathspecs(paths: Iterable[bytes]) -> list[str]:
    """Return pathspecs that match exactly these paths, sorted."""
    return [os.fsdecode(b":(literal)" + p if _GLOB.search(p) else p) for p in sorted(paths)]


def quote(word: str) -> str:
    """Quote a word so that it survives a terminal and JSON, whatever bytes it holds."""
    body = word.rstrip("\n")  # `$(...)` would drop these
    if body.isprintable():
        return shlex.quote(word)
    is_plain = re.compile(rb"[\w./]").match
    escaped = "".join(chr(b) if is_plain(bytes([b])) else f"\\{b:03o}" for b in os.fsencode(body))
    ending = word[len(body) :]
    return f"\"$(printf '{escaped}')\"{ending and shlex.quote(ending)}"
