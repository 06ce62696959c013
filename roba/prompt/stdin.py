"""Reading piped input to its end. An idle pipe looks like a slow one, so the wait has a bound."""

import os
import select
from collections.abc import Callable

from roba.errors import TimeLimitError, UsageError
from roba.system.files import MIB
from roba.system.process import POLL_SECONDS, Deadline, Tick

_NOTICE_SECONDS = 3


def read_stdin(limit: int, timeout: float, tick: Tick, notify: Callable[[str], None]) -> str:
    """Return all of stdin as text. Raise if no first byte comes within `timeout` seconds."""
    data = bytearray()
    notice, deadline = Deadline(_NOTICE_SECONDS), Deadline(timeout)
    while True:
        tick()
        if select.select([0], [], [], POLL_SECONDS)[0]:
            if not (chunk := _read()):
                break
            data += chunk
            notice = deadline = Deadline(0)
        if len(data) > limit:
            raise UsageError(f"stdin is longer than the limit of {limit // MIB} MiB; pipe in less")
        if notice.passed:
            notify("waiting for input on stdin; pass --no-stdin if there is none")
            notice = Deadline(0)
        if deadline.passed:
            raise TimeLimitError(
                f"nothing came on stdin in {timeout:g} s; pass --no-stdin, or raise --stdin-timeout"
            )
    if b"\0" in data:
        raise UsageError("stdin is binary or not UTF-8; pipe in UTF-8 text, or pass --no-stdin")
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _read() -> bytes:
    try:
        return os.read(0, MIB)
    except OSError as cause:
        raise UsageError(f"cannot read stdin: {cause.strerror}; pass --no-stdin") from None
