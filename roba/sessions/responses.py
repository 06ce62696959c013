"""Read the API responses and claude's running totals from one session's logs.

A response takes a line for each of its blocks. Most of a log's bytes are in other lines, which
are skipped unparsed.
"""

import re
from datetime import datetime
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple, Self

from roba.claude.wire import REPLAY_ID_PREFIX
from roba.pricing.rates import Rate, Rates, Terms
from roba.pricing.tokens import Tokens
from roba.sessions.records import ApiUsage, Message, Record, decode_lines
from roba.sessions.store import Log

# Tool results and copies of requests name their type before they open any inner object.
_BULKY = re.compile(rb'\{[^{]*"type":"(?:user|api-request)')


class PriceKey(NamedTuple):
    """All that decides a charge's price. Charges with the same key are added up."""

    day: str
    model: str
    requested_model: str
    terms: Terms

    def rate(self, rates: Rates) -> Rate | None:
        """Return the rate of the requested model, as claude does, or else of the replying one."""
        return rates.of(self.requested_model) or rates.of(self.model)


Charge = tuple[PriceKey, tuple[int, ...]]
"""A price key and the `ApiUsage.counts` that are charged under it."""


def charges_of(record: Record, message: Message, rates: Rates) -> list[Charge]:
    """Return what one response is charged for: its own tokens first, then any advisor's."""
    stamp, usage, model = record.timestamp or "", message.usage, message.model or "unknown"
    day = _local_day(f"{stamp[:16]}Z" if stamp.endswith("Z") else stamp)
    requested, place = record.requested_model or model, usage.inference_geo
    steps = usage.iterations
    if not steps or (len(steps) == 1 and steps[0].type == "message"):
        return [_charge(usage, _price_keys(rates, day, model, requested, usage.speed, place))]
    if any(step.type == "fallback_message" for step in steps):
        requested = model
    own = _price_keys(rates, day, model, requested, usage.speed, place)
    charges = [_charge(part, own) for part in _prompts_of(usage)]
    for step in steps:
        if step.type == "advisor_message":
            advisor = step.model or "unknown"
            charges.append(_charge(step, _price_keys(rates, day, advisor, advisor, None, place)))
    return charges


class _PriceKeys(NamedTuple):
    """A model's keys for a short and for a long prompt."""

    short: PriceKey
    long: PriceKey
    tiered: Rate | None
    """The model's rate, if it has a surcharge for long prompts."""


def _charge(usage: ApiUsage, keys: _PriceKeys) -> Charge:
    short, long, tiered = keys
    return (long if tiered and tiered.is_long(usage.prompt) else short), usage.counts


@lru_cache(maxsize=1024)
def _price_keys(
    rates: Rates, day: str, model: str, requested: str, speed: str | None, place: str | None
) -> _PriceKeys:
    terms = Terms(is_fast=speed == "fast", is_us_only=place == "us")
    short = PriceKey(day, model, requested, terms)
    long, rate = short._replace(terms=terms._replace(is_long=True)), short.rate(rates)
    return _PriceKeys(short, long, rate if rate and rate.long_above is not None else None)


def _prompts_of(usage: ApiUsage) -> list[ApiUsage]:
    """Split a usage into its iterations if they add up to it, as claude does.

    Several short prompts must not be priced as one long one.
    """
    steps = [step for step in usage.iterations or [] if step.type == "message"]
    if len(steps) < 2 or any(step.cache_read_input_tokens is None for step in steps):
        return [usage]
    sums = tuple(map(sum, zip(*(step.counts for step in steps), strict=True)))
    if sums[:-1] != usage.counts[:-1]:
        return [usage]
    return [*steps, ApiUsage(server_tool_use=usage.server_tool_use)]


@lru_cache(maxsize=1024)
def _local_day(minute: str) -> str:
    try:
        return datetime.fromisoformat(minute).astimezone().date().isoformat()
    except (ValueError, OverflowError):
        return ""


class Spend(NamedTuple):
    """Tokens and what they cost."""

    tokens: Tokens = Tokens()
    usd: float = 0

    def plus(self, other: "Spend") -> "Spend":
        return Spend(self.tokens.plus(other.tokens), self.usd + other.usd)

    def minus(self, other: "Spend") -> "Spend":
        return Spend(self.tokens.minus(other.tokens), self.usd - other.usd)


class Total(NamedTuple):
    """Claude's running total at the end of a launch."""

    after: int
    """The number of the last request before it."""
    timestamp: str
    """The time of that request."""
    spends: dict[str, Spend]
    """The spend of each requested model."""

    @classmethod
    def of(cls, record: Record, after: int, timestamp: str) -> Self:
        models = (record.model_usage or {}).items()
        return cls(after, timestamp, {name: Spend(each.tokens, each.usd) for name, each in models})


class LoggedCosts(NamedTuple):
    """All that one session's logs say of its cost."""

    requests: dict[int, list[Charge]]
    """Each request's charges, by a number that its copies in forks share. A compaction has none."""
    totals: list[Total]


def read_costs(log: Log, rates: Rates) -> LoggedCosts:
    """Read the charges of a session and its subagents, with each response counted once."""
    costs = LoggedCosts({}, [])
    for file in (log, *log.subagents()):
        numbers: dict[str | None, int] = {}
        previous = Record("")
        for _, record in decode_lines(filterfalse(_BULKY.match, file.lines()), Record):
            if record.type == "assistant" and (message := record.message):
                if (message.id or "").startswith(REPLAY_ID_PREFIX):
                    continue
                is_new = message.id not in numbers or _is_another(record, message, previous)
                if is_new:
                    numbers[message.id] = _number_of(record, message.id)
                if is_new or message != previous.message:
                    _keep_larger(costs, numbers[message.id], charges_of(record, message, rates))
                previous = record
            elif record.subtype == "compact_boundary" and file is log:
                costs.requests[_number_of(record, None)], previous = [], record
            elif record.type == "cost-state" and record.start_time and file is log:
                after = next(reversed(costs.requests), 0)
                costs.totals.append(Total.of(record, after, previous.timestamp or ""))
    return costs


def _number_of(record: Record, message_id: str | None) -> int:
    """Return a number that identifies a response. Some relays give all the same message id."""
    own = record.request_ref or record.uuid or record.request_id or record.timestamp
    return hash((message_id, own))


def _is_another(record: Record, message: Message, previous: Record) -> bool:
    """Return whether a line begins a new response, although its message id has been seen."""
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


def _keep_larger(costs: LoggedCosts, number: int, charges: list[Charge]) -> None:
    """Store a response's charges, unless an earlier line of it counted more tokens."""
    if known := costs.requests.get(number):
        costs.requests[number] = max(known, charges, key=_size)
    elif any(charges[0][1]) or len(charges) > 1:
        costs.requests[number] = charges


def _size(charges: list[Charge]) -> int:
    return sum(sum(counts) for _, counts in charges)
