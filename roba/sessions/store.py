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
from roba.system.files import real

_SLUG_LIMIT = 200
_BUFFER_BYTES = 1 << 18
_TAIL_BYTES = 1 << 13
_TIMESTAMP = re.compile(rb'"timestamp": ?"([0-9T:.+Z-]+)"')
_WORKTREE = re.compile(r"(.*)/\.claude/worktrees/(.+)")


class HistoryError(RobaError):
    """The session is not in claude's logs, or they cannot be read."""

    kind = "history"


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

    def first_cwd(self) -> Path | None:
        """None for a log in which nothing was said."""
        cwds = (record.get("cwd") for record in self.records())
        return next((Path(cwd) for cwd in cwds if isinstance(cwd, str)), None)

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

    def matching(self, prefix: str, cwd: Path) -> list[Log]:
        """One log for each id that begins so. This folder's sessions hide all others."""
        for slug in (slug_of(cwd), None):
            logs = self.logs(slug, prefix)
            exact = [log for log in logs if len(log.id) == len(prefix)]
            if logs:
                return list({log.id: log for log in reversed(newest_first(exact or logs))}.values())
        return []

    def begun_in(self, cwd: Path, or_its_worktrees: bool = False) -> Iterator[Log]:
        """Newest first. `a.b` and `a-b` have one slug, so each log is asked where it began."""
        start = slug_of(cwd)[:_SLUG_LIMIT]
        slugs = (
            [s for s in self.slugs() if s.startswith(start)] if or_its_worktrees else [slug_of(cwd)]
        )
        for log in newest_first(log for slug in slugs for log in self.logs(slug)):
            began = log.first_cwd()
            if began and real(cwd) in (began, or_its_worktrees and split_worktree(began)[0]):
                yield log


def newest_first(logs: Iterable[Log]) -> list[Log]:
    return sorted(logs, key=Log.recency, reverse=True)


def ambiguity(prefix: str, logs: list[Log]) -> str:
    ids = ", ".join(sorted(log.id for log in logs)[:10])
    return f"{len(logs)} sessions begin with `{prefix}`; give more of the id: {ids}"


def split_worktree(cwd: Path) -> tuple[Path, str | None]:
    """The checkout that a folder belongs to, and the name of claude's worktree if it is one."""
    match = _WORKTREE.fullmatch(str(cwd))
    return (Path(match[1]), match[2]) if match else (cwd, None)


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
