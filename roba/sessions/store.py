"""Find claude's session logs, and read their basic facts cheaply."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.claude.settings_files import config_folder
from roba.claude.wire import Event, decode
from roba.errors import RobaError
from roba.system.files import MIB, read_bytes, real
from roba.system.git import find_root
from roba.system.json_data import at

_SLUG_LIMIT = 200
_BUFFER_BYTES = 1 << 18
_TAIL_BYTES = 1 << 13
_TIMESTAMP = re.compile(rb'"timestamp": ?"([0-9T:.+Z-]+)"')
_WORKTREE = re.compile(r"(.*)/\.claude/worktrees/([^/]+)(?:/.*)?")
_WORKTREES_IN_SLUG = "--claude-worktrees-"


class HistoryError(RobaError):
    """The session is not in claude's logs, or they cannot be read."""

    kind = "history"


class Origin(NamedTuple):
    """Where a session began."""

    cwd: Path
    launched_in: Path
    """The folder that the user was in. With `-w`, it differs from `cwd`."""

    @property
    def checkout(self) -> Path:
        return split_worktree(self.cwd)[0]

    @property
    def worktree(self) -> str | None:
        return split_worktree(self.cwd)[1]


class Log(NamedTuple):
    """One session's log file, in which each line is a JSON record."""

    path: Path

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def slug(self) -> str:
        return self.path.parent.name

    def subagents(self) -> "list[Log]":
        return [Log(path) for path in sorted(self.path.with_suffix("").glob("**/*.jsonl"))]

    def lines(self, offset: int = 0) -> Iterator[bytes]:
        with reading(self.path), self.path.open("rb", _BUFFER_BYTES) as file:
            file.seek(offset)
            yield from file

    def records(self) -> Iterator[Event]:
        return filter(None, map(decode, self.lines()))

    def size(self) -> int:
        with reading(self.path):
            return self.path.stat().st_size
        return 0

    def origin(self) -> Origin | None:
        """Return where the session began, or None if nothing was said in it."""
        launched_in = None
        for record in self.records():
            launched_in = launched_in or at(record, "worktreeSession", "originalCwd")
            if isinstance(cwd := record.get("cwd"), str):
                return Origin(Path(cwd), Path(str(launched_in or cwd)))
        return None

    def beginning(self) -> tuple[bytes, tuple[bytes, float]]:
        """Return a key that sorts logs by their first record, and a fork after its original."""
        with reading(self.path), self.path.open("rb") as file:
            for found in filter(None, map(_TIMESTAMP.search, file)):
                return found[1], self.recency()
        return b"", self.recency()

    def recency(self) -> tuple[bytes, float]:
        """Return a key that sorts logs by their last record.

        The file's mtime only breaks ties, since a copy or a restore changes it.
        """
        with reading(self.path), self.path.open("rb") as file:
            status = os.fstat(file.fileno())
            for end in range(status.st_size, 0, -_TAIL_BYTES):
                file.seek(max(0, end - _TAIL_BYTES))
                if stamps := _TIMESTAMP.findall(file.read(_TAIL_BYTES + 64)):
                    return stamps[-1], status.st_mtime
        return b"", 0


class LogStore:
    """Claude's `projects` folder, which has a folder of logs for each project's slug."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.folder = config_folder(environ) / "projects"
        name = environ.get("CLAUDE_CODE_PROJECT_DIR_NAME", "")
        is_obeyed = environ.get("CLAUDE_CONFIG_DIR") and re.fullmatch(r"[\w-]{1,64}", name, re.A)
        self._fixed_slug = name if is_obeyed else None

    def slugs(self) -> list[str]:
        return sorted(entry.name for entry in _entries(self.folder) if entry.is_dir())

    def logs(self, slug: str | None = None, prefix: str = "") -> list[Log]:
        """Return the logs whose id begins with `prefix`, in one project or in all."""
        return sorted(
            Log(Path(entry.path))
            for name in ([slug] if slug else self.slugs())
            for entry in _entries(self.folder / name)
            if entry.name.lower().startswith(prefix.lower())
            if entry.name.endswith(".jsonl") and entry.is_file()
        )

    def logs_of(self, session_id: str) -> list[Log]:
        """Return the logs with exactly this id, in whichever projects they are."""
        paths = (self.folder / slug / f"{session_id}.jsonl" for slug in self.slugs())
        return [Log(path) for path in paths if os.path.isfile(path)]

    def matching(self, prefix: str, cwd: Path) -> list[Log]:
        """Return one log for each id that begins with `prefix`: this folder's, or else any."""
        for slug in (self._fixed_slug or slug_of(cwd), None):
            logs = self.logs(slug, prefix)
            exact = [log for log in logs if len(log.id) == len(prefix)]
            if logs:
                return list({log.id: log for log in reversed(newest_first(exact or logs))}.values())
        return []

    def sessions_of(self, cwd: Path) -> Iterator[Log]:
        """Yield the sessions of a folder and of its worktrees, newest first."""
        slugs = [self._fixed_slug or slug_of(cwd)]
        if not self._fixed_slug:
            start = _worktrees_slug(_main_checkout(real(cwd)))
            slugs += [slug for slug in self.slugs() if slug.startswith(start) and slug != slugs[0]]
        logs = newest_first(log for slug in slugs for log in self.logs(slug))
        return (log for log in logs if self.belongs(log, cwd))

    def latest(self, cwd: Path) -> Log | None:
        """Return the session that a bare `-c` continues."""
        return next(filter(Log.origin, self.sessions_of(cwd)), None)

    def latest_in(self, worktree: Path) -> Log | None:
        """Return the newest session that began in exactly this folder."""
        began = ((log, log.origin()) for log in self.sessions_of(worktree))
        return next((log for log, origin in began if origin and origin.cwd == real(worktree)), None)

    def belongs(self, log: Log, cwd: Path) -> bool:
        """Return whether a log is a session of this folder or of one of its worktrees.

        As for claude, the log's location counts too, so a moved project keeps its sessions.
        """
        if self._fixed_slug:
            return log.slug == self._fixed_slug
        cwd, origin = real(cwd), log.origin()
        if origin and cwd in (origin.cwd, origin.checkout, origin.launched_in):
            return True
        if origin and log.slug == slug_of(origin.cwd) and os.path.isdir(origin.checkout):
            return False  # `a.b` and `a-b` have one slug
        is_worktrees = origin and origin.worktree and log.slug.startswith(_worktrees_slug(cwd))
        return bool(is_worktrees) or log.slug == slug_of(cwd)


def newest_first(logs: Iterable[Log]) -> list[Log]:
    return sorted(logs, key=Log.recency, reverse=True)


def ambiguity(prefix: str, logs: list[Log]) -> str:
    """Return the error message for a prefix that matches several sessions."""
    ids = ", ".join(sorted(log.id for log in logs)[:10])
    return f"{len(logs)} sessions begin with `{prefix}`; give more of the id: {ids}"


def split_worktree(cwd: Path) -> tuple[Path, str | None]:
    """Return a folder's checkout, and the name of claude's worktree if it is in one."""
    match = _WORKTREE.fullmatch(str(cwd))
    return (Path(match[1]), match[2].replace("+", "/")) if match else (cwd, None)


def slug_of(cwd: Path) -> str:
    """Return claude's folder name for a project, which it computes from UTF-16 units."""
    units = memoryview(str(real(cwd)).encode("utf-16", "surrogatepass")[2:]).cast("H")
    slug = re.sub(r"[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(slug) <= _SLUG_LIMIT:
        return slug
    code = 0
    for unit in units:
        code = (code * 31 + unit) % 2**32
    code, digits = min(code, 2**32 - code), ""
    while code:
        code, digit = divmod(code, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{slug[:_SLUG_LIMIT]}-{digits or 0}"


def _main_checkout(cwd: Path) -> Path:
    """Return the repository's main checkout, where claude makes all its worktrees."""
    root = find_root(cwd) or cwd
    with contextlib.suppress(RobaError):
        link = os.fsdecode(read_bytes(root / ".git", MIB)) if (root / ".git").is_file() else ""
        if found := re.match(r"gitdir: (.*)/\.git/worktrees/", link):
            return root / found[1]
    return root


def _worktrees_slug(checkout: Path) -> str:
    """Return the prefix that the slugs of a checkout's worktrees share."""
    return f"{slug_of(checkout)}{_WORKTREES_IN_SLUG}"[:_SLUG_LIMIT]


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a read error into a HistoryError. Ignore a missing file: claude prunes old logs."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as cause:
        raise HistoryError(f"cannot read {path}: {cause.strerror}") from None


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with reading(folder):
        return list(os.scandir(folder))
    return []
