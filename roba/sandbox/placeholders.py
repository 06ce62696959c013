"""Empty folders to mount on. Runs share one, and the last to end removes it."""

import contextlib
import fcntl
import os
import shlex
import stat
from collections.abc import Iterator
from pathlib import Path


def is_placeholder(path: Path) -> bool:
    """The sticky bit tells it from an empty folder of the user's."""
    try:
        mode = path.lstat().st_mode
        return stat.S_ISDIR(mode) and bool(mode & stat.S_ISVTX) and not os.listdir(path)
    except OSError:
        return False


@contextlib.contextmanager
def holding(path: Path) -> Iterator[None]:
    """Removing it would undo the mounts of another run, so each run holds a shared lock."""
    while (descriptor := _lock(path)) is None:
        continue
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a child of another thread may hold a copy
        os.close(descriptor)


def release_script(path: Path) -> str:
    """If something was put in it meanwhile, it becomes an ordinary folder."""
    release = '[ -k "$1" ] && { rmdir "$1" || chmod -t "$1"; }'
    quoted = shlex.quote(str(path))
    return f"(set -- {quoted}; {{ flock -n 9 && {release}; }} 9<{quoted})\n"


def _lock(path: Path) -> int | None:
    """None if another run removed it just then."""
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
