"""The API responses in logs, each counted once.

A response takes a line for each of its blocks, and a fork copies them all. Most of a log's bytes
are in other lines, which are passed over without being split or parsed.
"""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from roba.claude.tokens import Tokens, Usage
from roba.sessions.store import Log, reading

_NEEDLE = b'"usage"'
_CHUNK_BYTES = 1 << 18
_LARGEST_COUNT = 2**40


class _CacheWrites(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = 0


class _Usage(msgspec.Struct, gc=False):
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cache_read_input_tokens: int | None = 0
    cache_creation_input_tokens: int | None = 0
    cache_creation: _CacheWrites | None = None


class _Message(msgspec.Struct, gc=False):
    usage: _Usage
    id: str | None = None
    model: str | None = None


class _Record(msgspec.Struct, gc=False):
    type: str
    message: _Message
    timestamp: str | None = None


_decode = msgspec.json.Decoder(_Record).decode

_TABLE = """CREATE TABLE response (
    id TEXT UNIQUE, log, day, model, total, input, output, cache_read, cache_write, cache_write_1h
)"""
# An early line of a response can hold only the tokens counted so far.
_INSERT = """INSERT INTO response VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET
        total = excluded.total, input = excluded.input, output = excluded.output,
        cache_read = excluded.cache_read, cache_write = excluded.cache_write,
        cache_write_1h = excluded.cache_write_1h
    WHERE excluded.total > total"""
_SUMS = """SELECT log, day, model, count(*),
        sum(input), sum(output), sum(cache_read), sum(cache_write), sum(cache_write_1h)
    FROM response GROUP BY log, day, model"""


class Tally(NamedTuple):
    """The responses of one model in one session on one local day."""

    log: Log
    day: str
    model: str
    responses: int
    tokens: Tokens


def tallies(logs: list[Log]) -> Iterator[Tally]:
    """A response that is in several logs counts for the first of them."""
    # A nameless database spills to a temporary file, so the ids take no growing memory.
    with contextlib.closing(sqlite3.connect("")) as database:
        database.execute(_TABLE)
        for number, log in enumerate(logs):
            for path in log.files():
                database.executemany(_INSERT, _rows(number, _lines_with_usage(path)))
        for number, day, model, responses, *counts in database.execute(_SUMS):
            yield Tally(logs[number], day, model, responses, Tokens(*counts))


def usage_of(log: Log) -> Usage:
    return Usage.sum(Usage({tally.model: tally.tokens}) for tally in tallies([log]))


def _rows(number: int, lines: Iterable[memoryview]) -> Iterator[tuple[object, ...]]:
    for line in lines:
        try:
            record = _decode(line)
        except (ValueError, RecursionError):
            continue
        message, usage = record.message, record.message.usage
        counts = (
            usage.input_tokens or 0,
            usage.output_tokens or 0,
            usage.cache_read_input_tokens or 0,
            usage.cache_creation_input_tokens or 0,
            (usage.cache_creation and usage.cache_creation.ephemeral_1h_input_tokens) or 0,
        )
        total = sum(counts[:4])
        if (
            record.type == "assistant"
            and total
            and min(counts) >= 0
            and max(counts) < _LARGEST_COUNT
        ):
            stamp = record.timestamp or ""
            day = _local_day(f"{stamp[:16]}Z" if stamp.endswith("Z") else stamp)
            yield message.id, number, day, message.model or "unknown", total, *counts


@lru_cache(maxsize=1024)
def _local_day(minute: str) -> str:
    try:
        return datetime.fromisoformat(minute).astimezone().date().isoformat()
    except (ValueError, OverflowError):
        return ""


def _lines_with_usage(path: Path) -> Iterator[memoryview]:
    with reading(path), path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            chunk += file.readline()
            view, end = memoryview(chunk), 0
            while (found := chunk.find(_NEEDLE, end)) >= 0:
                start = chunk.rfind(b"\n", 0, found) + 1
                end = chunk.find(b"\n", found) + 1 or len(chunk)
                yield view[start:end]
