"""The API responses in logs, each counted once.

A response takes a line for each of its blocks, and a fork copies them all. Most of a log's bytes
are in other lines, which are passed over unparsed.
"""

import contextlib
import re
import sqlite3
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import filterfalse
from typing import Annotated, Literal, NamedTuple

import msgspec

from roba.pricing.tokens import Tokens, Usage
from roba.sessions.decoding import shaped
from roba.sessions.store import Log

# Tool results and copies of requests name their type before they open any inner object.
_BULKY = re.compile(rb'\{[^{]*"type":"(?:user|api-request)')

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**40)]


class _CacheWrites(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: _Count | None = 0


class _Usage(msgspec.Struct, gc=False):
    input_tokens: _Count | None = 0
    output_tokens: _Count | None = 0
    cache_read_input_tokens: _Count | None = 0
    cache_creation_input_tokens: _Count | None = 0
    cache_creation: _CacheWrites | None = None


class _Message(msgspec.Struct, gc=False):
    usage: _Usage
    id: str | None = None
    model: str | None = None


class _Record(msgspec.Struct, gc=False):
    type: Literal["assistant"]
    message: _Message
    timestamp: str | None = None


_TABLE = """CREATE TABLE response (
    id PRIMARY KEY, bucket, input, output, cache_read, cache_write, cache_write_1h
) WITHOUT ROWID"""
# An early line of a response can hold only the tokens counted so far.
_INSERT = """INSERT INTO response VALUES (?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET (input, output, cache_read, cache_write, cache_write_1h)
        = (excluded.input, excluded.output, excluded.cache_read, excluded.cache_write,
           excluded.cache_write_1h)
    WHERE excluded.input + excluded.output + excluded.cache_read + excluded.cache_write
        > input + output + cache_read + cache_write"""
_SUMS = """SELECT bucket, count(*),
        sum(input), sum(output), sum(cache_read), sum(cache_write), sum(cache_write_1h)
    FROM response GROUP BY bucket"""

_Buckets = dict[tuple[int, str, str], int]
"""A number for each session, day and model."""


class Tally(NamedTuple):
    """The responses of one model in one session on one local day."""

    log: Log
    day: str
    model: str
    responses: int
    tokens: Tokens


def tallies(logs: list[Log]) -> Iterator[Tally]:
    """A response that is in several logs counts for the first of them."""
    buckets: _Buckets = {}
    # A nameless database spills to a temporary file, so the ids take no growing memory.
    with contextlib.closing(sqlite3.connect("")) as database:
        database.execute(_TABLE)
        for number, log in enumerate(logs):
            for file in (log, *log.subagents()):
                lines = filterfalse(_BULKY.match, file.lines())
                database.executemany(_INSERT, _rows(lines, number, buckets))
        keys = list(buckets)
        for bucket, responses, *counts in database.execute(_SUMS):
            number, day, model = keys[bucket]
            yield Tally(logs[number], day, model, responses, Tokens(*counts))


def usage_of(log: Log) -> Usage:
    return Usage.sum(Usage({tally.model: tally.tokens}) for tally in tallies([log]))


def _rows(lines: Iterable[bytes], number: int, buckets: _Buckets) -> Iterator[tuple[object, ...]]:
    previous = None
    for line, record in shaped(lines, _Record):
        if (message := record.message) == previous and message.id:
            continue
        previous, usage = message, message.usage
        counts = (
            usage.input_tokens or 0,
            usage.output_tokens or 0,
            usage.cache_read_input_tokens or 0,
            usage.cache_creation_input_tokens or 0,
        )
        if any(counts):
            hourly = (usage.cache_creation and usage.cache_creation.ephemeral_1h_input_tokens) or 0
            stamp = record.timestamp or ""
            day = _local_day(f"{stamp[:16]}Z" if stamp.endswith("Z") else stamp)
            bucket = buckets.setdefault((number, day, message.model or "unknown"), len(buckets))
            yield message.id or line, bucket, *counts, hourly


@lru_cache(maxsize=1024)
def _local_day(minute: str) -> str:
    try:
        return datetime.fromisoformat(minute).astimezone().date().isoformat()
    except (ValueError, OverflowError):
        return ""
