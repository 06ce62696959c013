"""Read files within a limit, write them safely, and match them with globs."""

import contextlib
import os
import select
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from roba.errors import ConfigError, RobaError

MIB = 1024 * 1024
DRAFT_PREFIX = ".draft-"
_CHUNK_BYTES = 1 << 16
_POLL_MILLISECONDS = 100


def read_bytes(
    path: Path,
    limit: int,
    error: type[RobaError] = ConfigError,
    tick: Callable[[], None] = lambda: None,
) -> bytes:
    """Read a file or pipe of at most `limit` bytes, or raise `error`. `tick` can end the wait."""
    data = bytearray()
    try:
        with open(path, "rb", 0, opener=_open_without_waiting) as file:
            for chunk in _chunks_of(file.fileno()):
                tick()
                data += chunk
                if len(data) > limit:
                    size = f"the limit of {limit // MIB} MiB"
                    raise error(f"{path} is larger than {size}; use a smaller file")
    except OSError as cause:
        raise error(f"cannot read {path}: {cause.strerror}") from None
    return bytes(data)


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)


def _chunks_of(descriptor: int) -> Iterator[bytes]:
    """Yield the data until its end, and b"" during silence so that the caller can time out."""
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    while True:
        try:
            if not poller.poll(_POLL_MILLISECONDS):
                yield b""
            elif chunk := os.read(descriptor, _CHUNK_BYTES):
                yield chunk
            else:
                return
        except BlockingIOError:  # macOS cannot poll a terminal, and returns at once
            time.sleep(_POLL_MILLISECONDS / 1000)
            yield b""


def read_text(
    path: Path,
    limit: int,
    error: type[RobaError] = ConfigError,
    tick: Callable[[], None] = lambda: None,
) -> str:
    """Read a UTF-8 file like `read_bytes`, dropping a BOM and turning CRLF into LF."""
    return text_in(read_bytes(path, limit, error, tick), path, error)


def text_in(data: bytes, path: Path, error: type[RobaError]) -> str:
    """Decode a file's bytes as `read_text` does, or raise `error` if they are not text."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise error(f"{path} is binary or not UTF-8; save it as UTF-8 text, or leave it out")
    return text.replace("\r\n", "\n")


def require_writable(path: Path, error: type[RobaError]) -> None:
    """Raise `error` unless a file could be written at `path`, after making missing folders."""
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if nearest.is_dir() == (nearest == path) or not os.access(nearest, os.W_OK):
        raise error(f"cannot write a file at {path}; choose another path")


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def write_bytes(path: Path, content: bytes) -> None:
    """Write an output file that the user named, atomically unless it is a stream or a mount."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if _is_replaceable(path):
            write_atomic(path, content)
        else:
            path.write_bytes(content)
    except OSError as cause:
        raise RobaError(f"cannot write {path}: {cause.strerror}") from None


def open_private(path: Path, appends: bool = False) -> BinaryIO:
    """Open a file to replace or append to, which only its owner can read, even if it exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not is_stream(path) and path.stat().st_mode & 0o077:
        path.chmod(0o600)  # in place, since `tail -f` may be following it
    flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if appends else os.O_TRUNC)
    return open(os.open(path, flags, 0o600), "wb")


def is_stream(path: Path) -> bool:
    """Return whether the path is a device, a pipe or an open stream, such as /dev/stdout."""
    if not path.exists():
        return False
    found = path.stat()
    return (
        not stat.S_ISREG(found.st_mode)
        or path.parent in (Path("/dev/fd"), Path("/proc/self/fd"))
        or any(os.path.samestat(found, os.fstat(stream)) for stream in (1, 2))
    )


def _is_replaceable(path: Path) -> bool:
    """Return false for a stream, a mounted file and a file in a read-only folder."""
    if not path.exists():
        return True
    target = real(path)
    return not is_stream(path) and os.access(target.parent, os.W_OK) and not os.path.ismount(target)


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it to `path` if the block succeeds."""
    draft = path.with_name(f"{DRAFT_PREFIX}{os.urandom(6).hex()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        remove(draft)


def write_new(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Create a file that must not exist yet, and sync it to disk."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_atomic(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Write a file atomically, keeping an existing file's mode and any symlink to it."""
    path = real(path)
    kept_mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
    with atomic_path(path) as draft:
        write_new(draft, content, mode if kept_mode is None else kept_mode)
        if kept_mode is not None:
            draft.chmod(kept_mode)  # undo the umask


def remove(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it exists."""
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):
        path.unlink(missing_ok=True)


def real(path: Path) -> Path:
    """Return the path with links resolved, whether or not it exists."""
    return Path(os.path.realpath(path))


def matching_files(pattern: str, base: Path) -> list[Path]:
    """Return the files that a glob matches, sorted. A relative one starts at `base`."""
    pattern = os.path.expanduser(pattern)
    if os.path.isfile(base / pattern):  # a name such as `[id].tsx` is no glob
        return [base / pattern]
    from wcmatch import glob  # the standard one follows links under `**`, round any loop

    matches = (base / match for match in glob.iglob(pattern, root_dir=base, flags=glob.GLOBSTAR))
    return sorted(path for path in matches if path.is_file())
