"""`--trace`: a run's events as JSON lines, each written as it happens."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from roba.claude.observer import Denial, Observer
from roba.errors import RobaError, Signalled, error_of
from roba.output import envelope
from roba.system.files import open_private


class Tracer(Observer):
    """An observer that writes each event to the trace file, if one is open."""

    _trace: BinaryIO | None = None

    @contextlib.contextmanager
    def tracing(self, path: Path | None, appends: bool) -> Iterator[None]:
        """Keep the trace at `path` open for the block, and end it with any error raised."""
        if not path:
            yield
            return
        try:
            self._trace = file = open_private(path, appends)
        except OSError as cause:
            raise RobaError(f"cannot write the trace {path}: {cause.strerror}") from None
        try:
            yield
        except (RobaError, Signalled) as failure:
            self._own_event("error", envelope.of_error(error_of(failure))["error"])
            raise
        finally:
            self._trace = None
            with contextlib.suppress(OSError):  # `event` has warned of it
                file.close()

    def event(self, line: bytes) -> None:
        try:
            if self._trace:
                self._trace.write(line + b"\n")
                self._trace.flush()
        except OSError as cause:
            self._trace = None
            self.warning(f"the trace stops here: {cause.strerror}")

    def denial(self, denial: Denial) -> None:
        self._own_event("denial", denial.as_json())

    def checked(self, check: dict[str, Any]) -> None:
        self._own_event("check", check)

    def _own_event(self, subtype: str, fields: dict[str, Any]) -> None:
        event = {"type": "roba", "subtype": subtype, **fields}
        self.event(envelope.dumps(event, indent=None).encode(errors="replace"))
