"""The API responses in one session's logs, and claude's running totals.

A response takes a line for each of its blocks. Most of a log's bytes are in other lines, which
are passed over unparsed.
"""

import re
from itertools import filterfalse
from typing import NamedTuple

from roba.pricing.rates import Rates
from roba.sessions.charges import Charge, charges_of
from roba.sessions.decoding import shaped
from roba.sessions.records import Message, Record
from roba.sessions.store import Log
from roba.sessions.unlogged import Total

# Tool results and copies of requests name their type before they open any inner object.
_BULKY = re.compile(rb'\{[^{]*"type":"(?:user|api-request)')


class Reading(NamedTuple):
    """All that one session's logs say of its cost."""

    requests: dict[int, list[Charge]]
    """In order, each under a number that its copies in forks share. A compaction has no charge."""
    totals: list[Total]


def read_costs(log: Log, rates: Rates) -> Reading:
    reading = Reading({}, [])
    for file in (log, *log.subagents()):
        numbers: dict[str | None, int] = {}
        previous = Record("")
        for _, record in shaped(filterfalse(_BULKY.match, file.lines()), Record):
            if record.type == "assistant" and (message := record.message):
                is_new = message.id not in numbers or _is_another(record, message, previous)
                if is_new:
                    numbers[message.id] = _number_of(record, message.id)
                if is_new or message != previous.message:
                    _keep_larger(reading, numbers[message.id], charges_of(record, message, rates))
                previous = record
            elif record.subtype == "compact_boundary" and file is log:
                reading.requests[_number_of(record, None)], previous = [], record
            elif record.type == "cost-state" and record.start_time and file is log:
                after = next(reversed(reading.requests), 0)
                reading.totals.append(Total.of(record, after, previous.timestamp or ""))
    return reading


def _number_of(record: Record, message_id: str | None) -> int:
    """The id alone would not do: some relays give every response the same one."""
    own = record.request_ref or record.uuid or record.request_id or record.timestamp
    return hash((message_id, own))


def _is_another(record: Record, message: Message, previous: Record) -> bool:
    """Whether a line whose id has been seen begins a response all the same."""
    if record.request_ref:
        return record.request_ref != previous.request_ref
    if not (before := previous.message) or message.id != before.id:
        return not message.id
    if not message.id or record.request_id != previous.request_id:
        return True
    if record.parent_uuid == previous.uuid:
        return False
    # A tool's result can come between two blocks of one response.
    if record.api_block_index is not None:
        return record.api_block_index == 0
    has_ended = before.stop_reason not in (None, "tool_use")
    return has_ended or message.usage.prompt != before.usage.prompt


def _keep_larger(reading: Reading, number: int, charges: list[Charge]) -> None:
    """An early line of a response can hold only the tokens counted so far."""
    if known := reading.requests.get(number):
        reading.requests[number] = max(known, charges, key=_size)
    elif any(charges[0][1]) or len(charges) > 1:
        reading.requests[number] = charges


def _size(charges: list[Charge]) -> int:
    return sum(sum(counts) for _, counts in charges)
