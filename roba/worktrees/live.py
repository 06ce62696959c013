"""In which worktrees a run is going on. Nothing records it, so the processes are asked."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from roba.system.process import MARK_VARIABLE
from roba.worktrees.listing import Worktree

_CLAUDES_LOCK = re.compile(r"claude .*\(pid ([1-9][0-9]{0,8})(?: start (\S+))?.*\)")
_PROCESSES = Path("/proc")
_STATE, _START = 0, 19
"""Fields of a process's `stat`, after its name."""


def live_paths(worktrees: Sequence[Worktree]) -> set[str]:
    """Claude's lock outlasts its run, and a resumed run does not renew it."""
    paths = {worktree.path for worktree in worktrees}
    live = {worktree.path for worktree in worktrees if _holder_lives(worktree.lock_reason or "")}
    for folder in _folders_of_runs():
        innermost = next((str(f) for f in (folder, *folder.parents) if str(f) in paths), None)
        live.update(filter(None, [innermost]))
    return live


def _holder_lives(lock_reason: str) -> bool:
    if not (lock := _CLAUDES_LOCK.fullmatch(lock_reason)):
        return False
    try:
        if not _PROCESSES.is_dir():
            os.kill(int(lock[1]), 0)
            return True
        fields = (_PROCESSES / lock[1] / "stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return False
    return fields[_STATE] != "Z" and lock[2] in (None, fields[_START])


def _folders_of_runs() -> Iterator[Path]:
    """Of claude, a setup or a check that roba started. Only Linux tells."""
    for process in _PROCESSES.glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"{MARK_VARIABLE}=".encode() in (process / "environ").read_bytes():
                yield (process / "cwd").readlink()
