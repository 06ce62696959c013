"""Make empty folders to mount on. Runs share each one, and the last to end removes it."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator
from pathlib import Path


def is_placeholder(path: Path) -> bool:
    """Return whether a run made this folder. The sticky bit tells it from one of the user's."""
    try:
        mode = path.lstat().st_mode
        return stat.S_ISDIR(mode) and bool(mode & stat.S_ISVTX) and not os.listdir(path)
    except OSError:
        return False


@contextlib.contextmanager
def holding(path: Path) -> Iterator[None]:
    """Make the folder and hold a shared lock on it, since removing it would undo a mount."""
    while (descriptor := _lock(path)) is None:
        continue
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a child of another thread may hold a copy
        os.close(descriptor)


def _lock(path: Path) -> int | None:
    """Make and lock the folder. Return None if another run removed it just then."""
    with contextlib.suppress(FileExistsError):
        path.mkdir(0o777 | stat.S_ISVTX)
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except FileNotFoundError:
        return None
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    with contextlib.suppress(FileNotFoundError):
        if os.path.samestat(os.fstat(descriptor), path.lstat()):
            return descriptor
    os.close(descriptor)
    return None
