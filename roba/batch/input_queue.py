"""The inputs of a batch, kept on disk so that their number costs no memory."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from itertools import starmap
from typing import Literal

from roba.batch.digests import input_digest
from roba.batch.inputs import FailedRun, Input, digest
from roba.batch.results import StoredResult
from roba.text import one_line


class InputQueue:
    """The inputs in the order given, each with what earlier results say about it.

    They are in an unnamed SQLite database, so a crash leaves no file behind.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA cache_size = -512; PRAGMA journal_mode = OFF;"
            "CREATE TABLE inputs (key BLOB UNIQUE, input TEXT, state DEFAULT 'new', failed_run)"
        )
        self.count = self.repeats = 0

    def add(self, given: Input) -> None:
        """Queue an input. An exact repeat is dropped, and another use of its key will fail."""
        key = digest(given.key)
        row = self._database.execute("SELECT input FROM inputs WHERE key = ?", [key]).fetchone()
        if not row:
            insert = "INSERT INTO inputs (key, input) VALUES (?, ?)"
            self._database.execute(insert, [key, json.dumps(given)])
            self.count += 1
        elif given.problem or _same_work(_loaded(row[0]), given):
            self.repeats += 1
        else:
            clash = f"an earlier input has the key `{one_line(given.key)}`; give each its own"
            self.add(Input(given.item, given.item, problem=clash))

    def apply_result(self, record: StoredResult, digest_of: Callable[[Input], str]) -> None:
        """Update an input from one stored result. Call it with the results in their order.

        An input is done if its last success was for the input as it is now, by `digest_of`. A run
        that paused for approval stands for its input whatever has become of the input's files.
        """
        key, select = (
            digest(record.key),
            "SELECT input, state, failed_run FROM inputs WHERE key = ?",
        )
        if not (row := self._database.execute(select, [key]).fetchone()):
            return
        given, state, failed_run = _loaded(row[0], row[2]), row[1], FailedRun()
        is_current = not record.digest or digest_of(given) in record.digest.input
        if record.ok:
            state = "done" if is_current else "changed"
        elif is_current or (record.digest and input_digest(given, []) in record.digest.input):
            failed_run = _after(given.failed_run, record)
        update = "UPDATE inputs SET state = ?, failed_run = ? WHERE key = ?"
        self._database.execute(update, [state, json.dumps(failed_run), key])

    def count_of(self, state: Literal["done", "changed"]) -> int:
        """Return how many inputs have succeeded as they are now, or before they changed."""
        select = "SELECT count(*) FROM inputs WHERE state = ?"
        return int(self._database.execute(select, [state]).fetchone()[0])

    def pending(self) -> Iterator[Input]:
        """Yield the inputs that are not done."""
        select = "SELECT input, failed_run FROM inputs WHERE state != 'done' ORDER BY rowid"
        return starmap(_loaded, self._database.execute(select))

    def close(self) -> None:
        self._database.close()


def _loaded(text: str, failed_run: str | None = None) -> Input:
    return Input(*json.loads(text))._replace(failed_run=FailedRun(*json.loads(failed_run or "[]")))


def _after(earlier: FailedRun, record: StoredResult) -> FailedRun:
    """Combine two failures of an input. One that never got to start leaves the earlier as it is."""
    later = record.failed_run
    if later.worktree and later.worktree != earlier.worktree:
        return later
    session_id = later.session_id or (None if record.is_judged else earlier.session_id)
    return FailedRun(session_id, later.base or earlier.base, earlier.worktree)


def _same_work(one: Input, other: Input) -> bool:
    return {"key": one.key, **one.fields} == {"key": other.key, **other.fields}
