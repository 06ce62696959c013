"""How each input ended, and the file of JSON lines that is a batch's only state."""

import contextlib
import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple, cast

from roba.batch.digests import Digest
from roba.batch.inputs import FailedRun, digest
from roba.claude.wire import number
from roba.errors import RobaError, UnavailableError, UsageError
from roba.output import envelope
from roba.run.answer import Answer
from roba.sessions.store import split_worktree
from roba.system.files import atomic_path, real
from roba.system.json_data import at, dict_at

_LINE_START = b'{"key": '
_NO_VERDICT = ("cancelled", "unavailable", "auth", "budget", "approval")
"""Kinds of failure that say nothing against the run's work."""
_PADDING = b"\0\xef\xbb\xbf \t\r\n"
# CrashWriter's program. It reads `RUN LINE` to hold a line and `RUN ` to drop it, and it writes
# the lines that it holds when it reads anything else.
_PROGRAM = """
import os, sys
held = {}
for told in sys.stdin.buffer:
    run, _, line = told.partition(b" ")
    if not line.endswith(b"\\n"):
        break
    held[run] = line
    if line == b"\\n":
        del held[run]
if held:
    os.write(os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND), b"".join(held.values()))
"""


class Result(NamedTuple):
    """How one input ended: with an answer, or with an error."""

    key: str
    answer: Answer | None = None
    error: RobaError | None = None
    warnings: Sequence[str] = ()
    digest: Digest | None = None
    worktree: str | None = None
    """The name of the run's worktree, if it has one."""

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def cost_usd(self) -> float | None:
        outcome = self.error or self.answer
        return outcome.cost_usd if outcome else None

    @property
    def session_id(self) -> str | None:
        outcome = self.error or self.answer
        return outcome.session_id if outcome else None

    def as_json(self) -> dict[str, Any]:
        own = {"key": self.key, "digest": self.digest and self.digest._asdict()}
        own |= {"worktree": self.worktree} if self.worktree else {}
        if self.error:
            return {**own, **envelope.of_error(self.error, self.warnings)}
        assert self.answer
        return {**own, **envelope.of_answer(self.answer)}

    def line(self) -> str:
        """Return the result as one line of JSON, without a line break."""
        # A file's name need not be UTF-8, and its key must read back the same.
        text = envelope.dumps(self.as_json(), indent=None)
        return text.encode(errors="backslashreplace").decode()


class StoredResult(NamedTuple):
    """The fields of a line of the results file that a later batch needs."""

    key: str
    ok: bool
    cost_usd: float | None
    is_judged: bool = True
    """False for a failure that says nothing against the run's work."""
    failed_run: FailedRun = FailedRun()
    digest: Digest | None = None
    """None in a line that version 0.2.0 stored."""

    def without_session(self) -> "StoredResult":
        """Return the result as one whose session no later run is to resume."""
        return self._replace(is_judged=True, failed_run=self.failed_run._replace(session_id=None))


class ResultsFile:
    """The `--out` file: one result a line, only ever appended to, by one batch at a time."""

    def __init__(self, path: Path) -> None:
        self.path = real(path)
        self._file: BinaryIO | None = None
        self._crash_writer: CrashWriter | None = None
        self._lock = threading.Lock()
        self.damaged_lines = 0

    def claim(self) -> None:
        """Open and lock the file, until `close` is called or the process ends."""
        with self._reporting(UsageError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.path.exists() and not self.path.is_file():
                raise UsageError(f"{self.path} is no regular file; leave -o out to use stdout")
            self._open()

    def records(self) -> Iterator[StoredResult]:
        """Yield the stored results. Then, if the file is claimed, cut off a half-written line."""
        if not self.path.is_file():
            return
        has_records, has_other_text, torn_bytes = False, False, 0
        with self._reporting(UsageError), self.path.open("rb") as file:
            for raw in file:
                line = raw.strip(_PADDING)
                # `cat` joins one shard's torn line to the next one's first.
                if record := _record(line) or _record(line[line.rfind(_LINE_START) :]):
                    has_records = True
                    yield record
                    continue
                has_other_text |= bool(line) and not _is_torn(line)
                if raw.endswith(b"\n"):
                    self.damaged_lines += bool(line)
                else:
                    torn_bytes = len(raw)
        if has_other_text and not has_records:
            raise UsageError(f"{self.path} holds no results of a batch; name another file")
        if torn_bytes and self._file:
            self._file.truncate(self._file.seek(-torn_bytes, os.SEEK_END))

    def append_if_killed(self, result: Result) -> None:
        """Arrange for this result to be appended if roba dies before it stores one for the key."""
        assert self._file
        with self._lock, self._reporting(RobaError):
            self._crash_writer = self._crash_writer or CrashWriter(self.path, self._file)
            self._crash_writer.hold(digest(result.key).hex(), result.line())

    def append(self, result: Result) -> None:
        """Append a result and sync it to disk. A failed write leaves no partial line."""
        with self._lock, self._reporting(RobaError):
            if self._crash_writer:
                self._crash_writer.hold(digest(result.key).hex(), "")
            file = self._file_at_its_path()
            end = file.seek(0, os.SEEK_END)
            is_mid_line = end and os.pread(file.fileno(), 1, end - 1) != b"\n"
            data = (("\n" if is_mid_line else "") + result.line() + "\n").encode()
            try:
                while data:
                    data = data[file.write(data) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(end)
                raise

    def close(self) -> None:
        if self._crash_writer:
            self._crash_writer.close()
        if self._file:
            self._file.close()

    def _open(self) -> None:
        self._file = self.path.open("a+b", buffering=0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UnavailableError(
                f"another batch is writing to {self.path}; wait for it, or name another file"
            ) from None

    def _file_at_its_path(self) -> BinaryIO:
        """Return the open file, after restoring it if a run's `git clean` has deleted it."""
        assert self._file
        if not os.fstat(self._file.fileno()).st_nlink:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file.seek(0)
            with atomic_path(self.path) as draft, draft.open("wb") as copy:
                shutil.copyfileobj(self._file, copy)
            self._file.close()
            self._open()
        return self._file

    @contextlib.contextmanager
    def _reporting(self, error: type[RobaError]) -> Iterator[None]:
        try:
            yield
        except OSError as cause:
            raise error(f"cannot keep results in {self.path}: {cause.strerror}") from None


def _record(line: bytes) -> StoredResult | None:
    try:
        data = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(key := at(data, "key"), str) or not data.keys() & {"result", "error"}:
        return None
    cost = at(data, "error", "cost_usd") or at(data, "result", "roba", "cost_usd")
    if "error" not in data:
        return StoredResult(key, True, number(cost), digest=_digest_in(data))
    is_judged = at(data, "error", "kind") not in _NO_VERDICT
    error = dict_at(data, "error")
    folder = str(at(error, "changes", "folder"))
    failed_run = FailedRun(
        None if is_judged else _matching("[0-9a-f-]{36}", error.get("session_id")),
        _matching("[0-9a-f]{40,64}", at(error, "changes", "base") or error.get("base")),
        _matching(r"\w[\w./-]*", data.get("worktree") or split_worktree(Path(folder))[1]),
    )
    return StoredResult(key, False, number(cost), is_judged, failed_run, _digest_in(data))


def _digest_in(data: dict[str, Any]) -> Digest | None:
    prompt, policy, inputs = (at(data, "digest", field) for field in Digest._fields)
    return Digest(str(prompt), str(policy), inputs) if isinstance(inputs, list) else None


def _matching(pattern: str, value: object) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(pattern, value, re.ASCII) else None


def _is_torn(line: bytes) -> bool:
    """Return whether the line is the start of a JSON object that was cut short."""
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return line[:2] in (b"{", b'{"')
    return False


class CrashWriter:
    """A child process that appends the results of the runs in flight if roba is killed."""

    def __init__(self, path: Path, locked: BinaryIO) -> None:
        """Start the process. It shares the file's lock, so no other batch reads it too soon."""
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _PROGRAM, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[locked.fileno()],
            start_new_session=True,
        )

    def hold(self, run: str, line: str) -> None:
        """Set the line to write for a run, replacing its last. An empty line withdraws it."""
        pipe = cast(IO[bytes], self._process.stdin)
        with contextlib.suppress(BrokenPipeError):  # the batch can do without it
            pipe.write(f"{run} {line}\n".encode())
            pipe.flush()

    def close(self) -> None:
        # A fork of the caller may hold the pipe open, so closing it is not enough.
        self._process.communicate(b"\n")
