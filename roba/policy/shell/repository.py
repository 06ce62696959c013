"""Find a folder's repository, and what it tracks and ignores, without starting git."""

import os
import re
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

from roba.policy.shell.program import UnknownError

_STAT_BYTES = 40


def repository_of(folder: Path) -> Path | None:
    """Return the nearest folder with a `.git`, or with a `HEAD` as a bare repository has."""
    for place in (folder, *folder.parents):
        if os.path.lexists(f"{place}/.git") or os.path.lexists(f"{place}/HEAD"):
            return place
    return None


def tracked_files(root: Path) -> tuple[str, ...]:
    """Return the paths in the index, relative to `root`. Raises UnknownError."""
    folder = root / ".git"
    if folder.is_file():
        folder = root / folder.read_text().removeprefix("gitdir:").strip()
    if not (index := folder / "index").exists():
        return ()
    status = index.stat()
    return _read_index(index, (status.st_ino, status.st_mtime_ns, status.st_size))


def ignored_by_git(root: Path) -> Callable[[str, bool], bool]:
    """Return a function `(path, is_folder)` that tells whether git ignores a path.

    It does not read the user's global ignore file.
    """
    from pathspec import GitIgnoreSpec

    @cache
    def rules_in(folder: str) -> GitIgnoreSpec:
        files = (Path(folder, name) for name in (".git/info/exclude", ".gitignore"))
        texts = (f.read_text(errors="replace") for f in files if f.is_file() and not f.is_symlink())
        return GitIgnoreSpec.from_lines("\n".join(texts).split("\n"))

    def is_ignored(path: str, is_folder: bool) -> bool:
        for folder in map(str, Path(path).parents[: len(Path(path).parts) - len(root.parts)]):
            name = path[len(folder) + 1 :] + ("/" if is_folder else "")
            if (verdict := rules_in(folder).check_file(name).include) is not None:
                return verdict
        return False

    return is_ignored


@lru_cache(maxsize=4)
def _read_index(index: Path, _identity: object) -> tuple[str, ...]:
    """Return the names in an index file. `_identity` only keys the cache."""
    data = index.read_bytes()
    for hash_bytes in (20, 32):
        if (names := _names_in(data, hash_bytes)) is not None:
            return names
    raise UnknownError("cannot tell which files git tracks, since its index is split or sparse")


def _names_in(data: bytes, hash_bytes: int) -> tuple[str, ...] | None:
    """Parse an index (gitformat-index(5)). Return None if it is split, sparse or inconsistent."""
    version, count = int.from_bytes(data[4:8]), int.from_bytes(data[8:12])
    names, name, offset = [], b"", 12
    for _ in range(count):
        start = offset + _STAT_BYTES + hash_bytes
        flags = int.from_bytes(data[start : start + 2])
        start += 4 if flags & 0x4000 else 2
        kept = b""
        if version == 4:  # a name says how much of the one before to drop
            dropped, start = _number_at(data, start)
            kept = name[: len(name) - dropped]
        end = data.find(b"\0", start)
        name = kept + data[start:end]
        if not name or name.endswith(b"/") or min(len(name), 0xFFF) != flags & 0xFFF:
            return None
        names.append(os.fsdecode(name))
        offset = end + 1 if version == 4 else offset + (end - offset + 8) // 8 * 8
    is_split = re.match(rb"(IEOT.*?)?link", data[offset:], re.DOTALL)
    return None if is_split else tuple(names)


def _number_at(data: bytes, offset: int) -> tuple[int, int]:
    """Read one of git's variable-width numbers. Return it and the offset after it."""
    number = -1
    for index, byte in enumerate(data[offset : offset + 4]):
        number = (number + 1) << 7 | byte & 0x7F
        if byte < 0x80:
            return number, offset + index + 1
    return 0, len(data)
