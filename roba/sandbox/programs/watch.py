"""Put protected files back as they were, where the mechanism cannot keep a command from them.

Usage: watch.py FOLDER

roba calls `Watch.restore` after each command. If roba is killed, this program does so once more,
from the state in the run's FOLDER. Nothing is deleted: what a command made is renamed.
"""

import contextlib
import fcntl
import glob
import marshal
import os
import re
import stat
import subprocess
import sys
from collections.abc import Iterable, Iterator

NOT_SEARCHED = {".git", "node_modules", "site-packages"}
"""Folders that git or an installer must be able to replace whole."""
_MARKS_OF_A_TOOL = {"pyvenv.cfg", "CACHEDIR.TAG"}
_SETTINGS = re.compile(r"/(roba\.toml|\.mcp\.json|\.claude/settings(\.local)?\.json)\Z", re.I)
_BOOKKEEPING = re.compile(
    rb"branch\..+\.((push)?remote\n[\w.-]+|(merge|rebase|description|\w+-merge-base)\n.*)"
    rb"|submodule\..+\.(active|url)\n.*|remote\..+\.gh-resolved\n.*"
    rb"|core\.hookspath\n\.git/hooks|lfs\.(repositoryformatversion|.+\.(access|locksverify))\n.*",
    re.DOTALL,
)
"""The entries of git's config that ordinary git commands write, and that run nothing."""
_RECORDS = (".log", ".jsonl", ".lock")
"""Claude and the user's hooks keep such files among the protected ones. Nothing runs them."""
_LFS_HOOK = re.compile(
    rb"#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| "
    rb'\{ (echo|printf) >&2( "[^"$`]*")+; exit 2; \}\ngit lfs [a-z-]+ "\$@"\n'
)
"""Git LFS adds these hooks by itself, wherever one is missing."""

Saved = dict[str, tuple[int, int, bytes]]
"""By path: the mode, the time of the last change, and the content or a link's target."""


class FolderIndex:
    """Finds the files that appear in a tree, by the change time of each folder."""

    def __init__(self, skipped: Iterable[str] = ()) -> None:
        self.times: dict[str, int] = {}
        self.skipped = set(skipped)

    def add(self, root: str, is_new: bool = False) -> Iterator[os.DirEntry[str]]:
        """Yield every entry below `root`, apart from those of installed packages and caches."""
        waiting = [root]
        while waiting:
            try:
                time = os.lstat(folder := waiting.pop()).st_ctime_ns
                entries = list(os.scandir(folder))
            except OSError:
                continue
            # A repository that a command has cloned brings settings of its own.
            marks = _MARKS_OF_A_TOOL | {".git"} if is_new else _MARKS_OF_A_TOOL
            if folder != root and not marks.isdisjoint(entry.name for entry in entries):
                self.skipped.add(folder)
                continue
            self.times[folder] = time
            yield from entries
            waiting += (entry.path for entry in entries if self._is_unknown_folder(entry))

    def changes(self, is_thorough: bool = False) -> Iterator[os.DirEntry[str]]:
        """Yield the entries of each folder that has changed, and all below a new one."""
        for folder, time in list(self.times.items()):
            try:
                has_changed = os.lstat(folder).st_ctime_ns != time
            except OSError:
                del self.times[folder]
                continue
            if has_changed or is_thorough:
                yield from self.add(folder, is_new=True)

    def _is_unknown_folder(self, entry: os.DirEntry[str]) -> bool:
        if not entry.is_dir(follow_symlinks=False) or entry.name in NOT_SEARCHED:
            return False
        is_known = entry.path in self.times or entry.path in self.skipped
        return not (is_known or entry.path.endswith("/.claude/worktrees"))


class Watch:
    """Keeps some paths as they are, and keeps new settings files out of the indexed folders."""

    def __init__(self, index: FolderIndex, held: Iterable[str], git: str, is_strict: bool) -> None:
        """`held` are the paths that need no watch. `is_strict` is for commands that may deceive."""
        self.index, self.held, self.git, self.is_strict = index, set(held), git, is_strict
        self.saved: dict[str, Saved] = {}

    def keep(self, path: str) -> None:
        """Record a path's present state, which may be that it is absent."""
        self.saved[path] = _without_bare_folders(_read(path, self.saved.get(path, {})))

    def accept(self, entries: Iterable[os.DirEntry[str]]) -> None:
        """Take the files as they are now. No command was running, so the user changed them."""
        for path in (*self.saved, *self._new_settings(entries)):
            self.keep(path)

    def restore(self, entries: Iterable[os.DirEntry[str]]) -> list[str]:
        """Undo every change, and return a sentence on each. `entries` are the index's changes."""
        self.saved |= {path: {} for path in self._new_settings(entries)}
        notes = []
        for path in self.saved:
            try:
                notes += self._restore(path)
            except OSError as cause:
                notes.append(f"{path} is protected, but cannot be put back: {cause.strerror}")
        return notes

    def _restore(self, top: str) -> list[str]:
        before = self.saved[top]
        if before:
            _make_way_to(top)
        else:
            _make_searchable(os.path.dirname(top))
        now = _read(top, before)
        changed = sorted(path for path in {*before, *now} if _differs(path, before, now))
        if not self.is_strict:
            changed = [
                path
                for path in changed
                if not (_is_lfs_hook(path, before, now) or _was_set_aside(top, path, before))
            ]
        if not changed or self._is_bookkeeping(top, before, now):
            self.saved[top] = _without_bare_folders(now)
            return []
        aside, has_moved = f"{top}.set-aside-{os.urandom(3).hex()}", False
        for path in changed:
            if _is_folder(path, now) and _is_folder(path, before):
                os.chmod(path, stat.S_IMODE(before[path][0]))
                continue
            _add_permissions(os.path.dirname(path), stat.S_IRWXU)
            if os.path.lexists(path):
                os.makedirs(os.path.dirname(target := aside + path[len(top) :]), exist_ok=True)
                os.rename(path, target)
                has_moved = True
            if path in before:
                _write(path, *before[path])
        self.keep(top)
        moved = f"what a command put there was renamed to {os.path.basename(aside)}"
        return [f"{top} is protected, so {moved if has_moved else 'it was put back'}"]

    def _new_settings(self, entries: Iterable[os.DirEntry[str]]) -> list[str]:
        def is_known(path: str) -> bool:
            places = (path, os.path.dirname(path))
            return any(place in self.held or place in self.saved for place in places)

        return [e.path for e in entries if _SETTINGS.search(e.path) and not is_known(e.path)]

    def _is_bookkeeping(self, path: str, before: Saved, now: Saved) -> bool:
        """Return whether this is git's config, and changed as `git push -u` changes it."""
        is_config = path.endswith("/config") and os.path.exists(f"{os.path.dirname(path)}/HEAD")
        if not (is_config and path in before and path in now and stat.S_ISREG(now[path][0])):
            return False
        argv = [self.git, "config", "--no-includes", "--file", "-", "--list", "-z"]
        old, new = (
            subprocess.run(argv, input=each[path][2], capture_output=True, cwd="/", env={})
            for each in (before, now)
        )
        # While claude makes a worktree for another run, `core.hooksPath` is an absolute path.
        absolute = b"core.hookspath\n%s/" % os.fsencode(os.path.dirname(os.path.dirname(path)))
        kept_old, kept_new = (
            [
                entry
                for entry in each.stdout.replace(absolute, b"core.hookspath\n").split(b"\0")
                if not _BOOKKEEPING.fullmatch(entry)
            ]
            for each in (old, new)
        )
        return not new.returncode and old.stdout != new.stdout and kept_old == kept_new

    def dump(self) -> bytes:
        made_with = (self.held, self.git, self.is_strict)
        return marshal.dumps((self.index.times, self.index.skipped, made_with, self.saved))

    @classmethod
    def load(cls, data: bytes) -> "Watch":
        times, skipped, made_with, saved = marshal.loads(data)
        watch = cls(FolderIndex(skipped), *made_with)
        watch.index.times, watch.saved = times, saved
        return watch


def _read(path: str, known: Saved) -> Saved:
    """Return the state of a path and all below it. A file in `known` is read only if it changed."""
    try:
        status = os.lstat(path)
        mode, time, content = status.st_mode, status.st_ctime_ns, b""
        if stat.S_ISDIR(mode):
            is_claudes = path.endswith("/.claude")  # other runs make their worktrees in it
            names = set(os.listdir(path)) - NOT_SEARCHED - ({"worktrees"} if is_claudes else set())
            names = {name for name in names if not name.endswith(_RECORDS)}
            below = {k: v for name in names for k, v in _read(f"{path}/{name}", known).items()}
            return {path: (mode, 0, b""), **below}
        if known.get(path, ())[:2] == (mode, time):
            return {path: known[path]}
        if stat.S_ISLNK(mode):
            content = os.readlink(os.fsencode(path))
        elif stat.S_ISREG(mode):
            with open(path, "rb") as file:
                content = file.read()
    except PermissionError:
        return {path: (0, 0, b"")}
    except OSError:
        return {}
    return {path: (mode, time, content)}


def _differs(path: str, before: Saved, now: Saved) -> bool:
    if path not in before and _is_folder(path, now):
        return False  # a new folder does nothing, and the files in it are judged by themselves
    return before.get(path, (None,))[::2] != now.get(path, (None,))[::2]


def _without_bare_folders(state: Saved) -> Saved:
    """Return nothing for a state of folders alone, which other runs make and remove."""
    return {} if all(_is_folder(path, state) for path in state) else state


def _is_lfs_hook(path: str, before: Saved, now: Saved) -> bool:
    return path not in before and bool(_LFS_HOOK.fullmatch(now[path][2]))


def _was_set_aside(top: str, path: str, before: Saved) -> bool:
    """Return whether another run has undone a change that this one took for the user's."""
    if path not in before or _is_folder(path, before):
        return False
    mode, time, content = before[path]
    asides = glob.glob(f"{glob.escape(top)}.set-aside-{'[0-9a-f]' * 6}")
    names = (aside + path[len(top) :] for aside in asides)
    states = (_read(name, {}).get(name) for name in names)
    return any(each and each[1] >= time and each[::2] == (mode, content) for each in states)


def _is_folder(path: str, state: Saved) -> bool:
    return path in state and stat.S_ISDIR(state[path][0])


def _write(path: str, mode: int, _time: int, content: bytes) -> None:
    if stat.S_ISLNK(mode):
        os.symlink(content, os.fsencode(path))
    elif stat.S_ISDIR(mode):
        os.mkdir(path, stat.S_IMODE(mode))
    elif stat.S_ISREG(mode):
        with open(path, "xb") as file:
            file.write(content)
            os.fchmod(file.fileno(), stat.S_IMODE(mode))


def _make_way_to(path: str) -> None:
    """Make the folders above a path again. A link in their place would lead the writing away."""
    if (parent := os.path.dirname(path)) != path:
        _make_way_to(parent)
        if os.path.islink(parent) or os.path.isfile(parent):
            os.rename(parent, f"{parent}.set-aside-{os.urandom(3).hex()}")
        os.makedirs(parent, exist_ok=True)
        _make_searchable(parent)


def _make_searchable(folder: str) -> None:
    with contextlib.suppress(OSError):
        if not os.access(folder, os.X_OK):
            _add_permissions(folder, stat.S_IRWXU)


def _add_permissions(path: str, bits: int) -> None:
    if not os.access(path, os.W_OK | os.X_OK):
        os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) | bits)


def release_placeholder(path: str) -> None:
    """Remove an empty folder that was made to mount on, unless another run still holds it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if (mode := os.fstat(descriptor).st_mode) & stat.S_ISVTX:
                os.fchmod(descriptor, stat.S_IMODE(mode) & ~stat.S_ISVTX)
                os.rmdir(path)  # if something was put in it, it stays as an ordinary folder
        finally:
            os.close(descriptor)


def clean_up(folder: str) -> None:
    """Do what a killed roba could not, once its servers have ended."""
    with open(f"{folder}/servers.lock") as lock, open(f"{folder}/watch", "rb") as file:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state, placeholders = marshal.load(file)
    if state and not os.path.exists(f"{folder}/idle"):
        watch = Watch.load(state)
        watch.restore(watch.index.changes(is_thorough=True))
    for path in placeholders:
        release_placeholder(path)


if __name__ == "__main__":
    clean_up(sys.argv[1])
