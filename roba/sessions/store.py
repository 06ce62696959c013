"""Where claude keeps its logs, and what can be told of one without reading all of it."""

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
    """Where the user was, which `-w` makes another folder."""

    @property
    def checkout(self) -> Path:
        return split_worktree(self.cwd)[0]

    @property
    def worktree(self) -> str | None:
        return split_worktree(self.cwd)[1]


class Log(NamedTuple):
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
        """None for a log in which nothing was said."""
        launched_in = None
        for record in self.records():
            launched_in = launched_in or at(record, "worktreeSession", "originalCwd")
            if isinstance(cwd := record.get("cwd"), str):
                return Origin(Path(cwd), Path(str(launched_in or cwd)))
        return None

    def beginning(self) -> tuple[bytes, tuple[bytes, float]]:
        """For sorting. A fork may begin with a copy of its original's first record."""
        with reading(self.path), self.path.open("rb") as file:
            for found in filter(None, map(_TIMESTAMP.search, file)):
                return found[1], self.recency()
        return b"", self.recency()

    def recency(self) -> tuple[bytes, float]:
        """The file's own time only breaks ties, since a copy or a restore changes it."""
        with reading(self.path), self.path.open("rb") as file:
            status = os.fstat(file.fileno())
            for end in range(status.st_size, 0, -_TAIL_BYTES):
                file.seek(max(0, end - _TAIL_BYTES))
                if stamps := _TIMESTAMP.findall(file.read(_TAIL_BYTES + 64)):
                    return stamps[-1], status.st_mtime
        return b"", 0


class LogStore:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.folder = config_folder(environ) / "projects"
        name = environ.get("CLAUDE_CODE_PROJECT_DIR_NAME", "")
        is_obeyed = environ.get("CLAUDE_CONFIG_DIR") and re.fullmatch(r"[\w-]{1,64}", name, re.A)
        self._fixed_slug = name if is_obeyed else None

    def slugs(self) -> list[str]:
        return sorted(entry.name for entry in _entries(self.folder) if entry.is_dir())

    def logs(self, slug: str | None = None, prefix: str = "") -> list[Log]:
        """Of one project, or of all."""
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
        """One log for each id that begins so. This folder's sessions hide all others."""
        for slug in (self._fixed_slug or slug_of(cwd), None):
            logs = self.logs(slug, prefix)
            exact = [log for log in logs if len(log.id) == len(prefix)]
            if logs:
                return list({log.id: log for log in reversed(newest_first(exact or logs))}.values())
        return []

    def sessions_of(self, cwd: Path) -> Iterator[Log]:
        """A folder's own and its worktrees', newest first."""
        slugs = [self._fixed_slug or slug_of(cwd)]
        if not self._fixed_slug:
            start = _worktrees_slug(_main_checkout(real(cwd)))
            slugs += [slug for slug in self.slugs() if slug.startswith(start) and slug != slugs[0]]
        logs = newest_first(log for slug in slugs for log in self.logs(slug))
        return (log for log in logs if self.belongs(log, cwd))

    def latest(self, cwd: Path) -> Log | None:
        """The session that a bare `-c` continues."""
        return next(filter(Log.origin, self.sessions_of(cwd)), None)

    def latest_in(self, worktree: Path) -> Log | None:
        """Of the sessions that worked in that very folder."""
        began = ((log, log.origin()) for log in self.sessions_of(worktree))
        return next((log for log, origin in began if origin and origin.cwd == real(worktree)), None)

    def belongs(self, log: Log, cwd: Path) -> bool:
        """As for claude, the log's place decides, so that a moved project keeps its sessions."""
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
    ids = ", ".join(sorted(log.id for log in logs)[:10])
    return f"{len(logs)} sessions begin with `{prefix}`; give more of the id: {ids}"


def split_worktree(cwd: Path) -> tuple[Path, str | None]:
    """The checkout that a folder belongs to, and the name of claude's worktree if it is in one."""
    match = _WORKTREE.fullmatch(str(cwd))
    return (Path(match[1]), match[2].replace("+", "/")) if match else (cwd, None)


def slug_of(cwd: Path) -> str:
    """Claude's name for a project, which it works out in UTF-16 units."""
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
    """Claude makes its worktrees there, even when it is started in a linked one."""
    root = find_root(cwd) or cwd
    with contextlib.suppress(RobaError):
        link = os.fsdecode(read_bytes(root / ".git", MIB)) if (root / ".git").is_file() else ""
        if found := re.match(r"gitdir: (.*)/\.git/worktrees/", link):
            return root / found[1]
    return root


def _worktrees_slug(checkout: Path) -> str:
    """How the slugs of its worktrees begin."""
    return f"{slug_of(checkout)}{_WORKTREES_IN_SLUG}"[:_SLUG_LIMIT]


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Claude prunes old logs at any time, so one that has gone is merely empty."""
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
