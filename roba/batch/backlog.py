"""The inputs of a batch, kept on disk so that their number costs no memory."""

import json
import sqlite3
from collections.abc import Iterator

from roba.batch.inputs import Input, digest
from roba.text import one_line


class Backlog:
    """In the order given. Its database has no name, so nothing is left after a crash."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA cache_size = -512; PRAGMA journal_mode = OFF;"
            "CREATE TABLE inputs (key BLOB UNIQUE, input TEXT, is_done DEFAULT 0)"
        )
        self.count = self.done = self.repeats = 0

    def add(self, given: Input) -> None:
        key = digest(given.key)
        row = self._database.execute("SELECT input FROM inputs WHERE key = ?", [key]).fetchone()
        if not row:
            self._database.execute("INSERT INTO inputs VALUES (?, ?, 0)", [key, json.dumps(given)])
            self.count += 1
        elif given.problem or _same_work(_loaded(row[0]), given):
            self.repeats += 1
        else:
            clash = f"an earlier input has the key `{one_line(given.key)}`; give each its own"
            self.add(Input(given.item, given.item, problem=clash))

    def mark_done(self, key: str) -> None:
        update = "UPDATE inputs SET is_done = 1 WHERE key = ? AND NOT is_done"
        self.done += self._database.execute(update, [digest(key)]).rowcount

    def pending(self) -> Iterator[Input]:
        rows = self._database.execute("SELECT input FROM inputs WHERE NOT is_done ORDER BY rowid")
        return (_loaded(text) for (text,) in rows)

    def close(self) -> None:
        self._database.close()


def _loaded(text: str) -> Input:
    return Input(*json.loads(text))


def _same_work(one: Input, other: Input) -> bool:
    return {"key": one.key, **one.fields} == {"key": other.key, **other.fields}
