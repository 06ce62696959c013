"""Passes tool calls from goose's extension process to the pass that owns the tools.

Calls and results are files in a private folder: no other user can reach them, and neither side
can block the other.
"""

import json
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from roba.system.files import atomic_path

READY = "ready"
"""The file that the extension makes when goose has asked for its tools."""
_POLL_SECONDS = 0.02


def ask(folder: Path, name: str, arguments: Any) -> tuple[str, bool]:
    """Post a tool call, wait for it, and return its text and whether it failed."""
    call = folder / f"{time.monotonic_ns()}-{uuid.uuid4()}.call"
    _post(call, [name, arguments])
    while not (result := call.with_suffix(".result")).exists():
        folder.stat()  # raises once the pass is over
        time.sleep(_POLL_SECONDS)
    text, failed = json.loads(result.read_bytes())
    return text, failed


def waiting(folder: Path) -> list[Path]:
    """Return the unanswered calls, oldest first."""
    return sorted(folder.glob("*.call"))


def answer_all(calls: list[Path], answer: Callable[[str, Any], tuple[str, bool]]) -> None:
    """Run each call through `answer`, and post its result."""
    for call in calls:
        _post(call.with_suffix(".result"), answer(*json.loads(call.read_bytes())))
        call.unlink()


def _post(path: Path, value: Any) -> None:
    with atomic_path(path) as draft:
        draft.write_text(json.dumps(value), "ascii")
