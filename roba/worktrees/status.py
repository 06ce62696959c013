"""Find the files of a checkout that no commit holds, without running anything that it names."""

import filecmp
import os
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.system.scratch import scratch_folder
from roba.worktrees.checkout import Checkout
from roba.worktrees.isolated_git import IsolatedGit
from roba.worktrees.listing import CLAUDES_FOLDER

_IGNORED, _MODIFIED = b"!!", b" M"


class Files(NamedTuple):
    """What a checkout and its submodules hold beyond HEAD. A folder's path ends in a slash."""

    uncommitted: dict[bytes, bytes]
    """Each path with the two letters of `git status`."""
    ignored: list[bytes]
    submodules: list[bytes]
    """Those that are filled, at any depth."""
    hidden: set[bytes]
    """The files whose edits the user has told git to overlook."""

    def is_tracked(self, path: bytes) -> bool:
        """Return whether HEAD has this uncommitted file."""
        return not {*self.uncommitted[path]} & {*b"?A"}


def files_of(checkout: Checkout, environ: Mapping[str, str]) -> Files:
    with scratch_folder(environ) as scratch:
        return _files_of(checkout, scratch)


def _files_of(checkout: Checkout, scratch: Path) -> Files:
    git = IsolatedGit(checkout, scratch)
    index = git.reveal_hidden_edits()
    states = _status(git)
    for path in _only_filtered(git, [path for path in states if states[path] == _MODIFIED]):
        del states[path]
    files = Files(
        uncommitted={path: state for path, state in states.items() if state != _IGNORED},
        ignored=[path for path, state in states.items() if state == _IGNORED],
        submodules=[],
        hidden={*index.assumed, *(() if checkout.is_sparse else index.skipped)},
    )
    for path in index.submodules:
        root, prefix = checkout.root / os.fsdecode(path), path + b"/"
        if os.path.lexists(root / ".git") and not root.is_symlink():
            inner = _files_of(Checkout(root, checkout.user_environ, checkout.tick), scratch)
            files.uncommitted.update({prefix + p: s for p, s in inner.uncommitted.items()})
            files.ignored.extend(prefix + each for each in inner.ignored)
            files.submodules.extend([prefix, *(prefix + each for each in inner.submodules)])
    return files


def _status(git: IsolatedGit) -> dict[bytes, bytes]:
    worktrees, states = os.fsencode(f"/{CLAUDES_FOLDER}/"), git.status(submodules="dirty")
    return {path: state for path, state in states.items() if worktrees not in b"/" + path}


def _only_filtered(git: IsolatedGit, modified: Collection[bytes]) -> list[bytes]:
    """Return the files that seem modified only because their filter did not run.

    Git reads a file that is as new as the index, and finds that it differs from its blob. With an
    index from the future it goes by the file's stat alone.
    """
    if not (git.checkout.git_folder and (filtered := git.filtered(modified))):
        return []
    written = (git.checkout.git_folder / "index").stat().st_mtime_ns
    git.recreate_git_dir()
    os.utime(git.index_file, (time.time() + 60,) * 2)
    by_stat = _status(git)
    return [
        path
        for path in filtered
        if path not in by_stat and change_time(git.checkout.root, path) <= written
    ]


def change_time(root: Path, path: bytes) -> float:
    """Return a file's ctime in nanoseconds, which no program can set. Infinity if it is gone."""
    try:
        return (root / os.fsdecode(path)).lstat().st_ctime_ns
    except OSError:
        return float("inf")


def have_same_bytes(file: Path, other: Path) -> bool:
    return file.is_file() and other.is_file() and filecmp.cmp(file, other, shallow=False)
