"""The inputs of a batch, kept on disk so that their number costs no memory."""

import json
import sqlite3
from collections.abc import Iterator

from roba.batch.inputs import Input, Interruption, digest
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
            "CREATE TABLE inputs (key BLOB UNIQUE, input TEXT, is_done DEFAULT 0, session, base)"
        )
        self.count = self.done = self.repeats = 0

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

    def apply_result(self, record: StoredResult) -> None:
        """Mark an input as done or as interrupted. Call it with the stored results in order."""
        key = digest(record.key)
        if record.ok:
            update = "UPDATE inputs SET is_done = 1 WHERE key = ? AND NOT is_done"
            self.done += self._database.execute(update, [key]).rowcount
        elif record.is_judged or record.interruption:
            update = "UPDATE inputs SET session = ?, base = ? WHERE key = ?"
            self._database.execute(update, [*(record.interruption or (None, None)), key])

    def pending(self) -> Iterator[Input]:
        """Yield the inputs that have not succeeded yet."""
        select = "SELECT input, session, base FROM inputs WHERE NOT is_done ORDER BY rowid"
        for text, session, base in self._database.execute(select):
            yield _loaded(text)._replace(interruption=session and Interruption(session, base))

    def close(self) -> None:
        self._database.close()


def _loaded(text: str) -> Input:
    return Input(*json.loads(text))


def _same_work(one: Input, other: Input) -> bool:
    return {"key": one.key, **one.fields} == {"key": other.key, **other.fields}
