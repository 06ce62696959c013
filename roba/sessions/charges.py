"""What one response is charged for, as claude works it out."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from roba.pricing.rates import Rate, Rates, Terms
from roba.sessions.records import Message, Record, Usage


class Kind(NamedTuple):
    """What charges must share to be priced together."""

    day: str
    model: str
    requested_model: str
    terms: Terms

    def rate(self, rates: Rates) -> Rate | None:
        """Claude goes by the model that it asked for, whatever a gateway calls it in the reply."""
        return rates.of(self.requested_model) or rates.of(self.model)


Charge = tuple[Kind, tuple[int, ...]]
"""With the `counts` of a usage."""


def charges_of(record: Record, message: Message, rates: Rates) -> list[Charge]:
    """The first is the response's own."""
    stamp, usage, model = record.timestamp or "", message.usage, message.model or "unknown"
    day = _local_day(f"{stamp[:16]}Z" if stamp.endswith("Z") else stamp)
    requested, place = record.requested_model or model, usage.inference_geo
    steps = usage.iterations
    if not steps or (len(steps) == 1 and steps[0].type == "message"):
        return [_charge(usage, _kinds(rates, day, model, requested, usage.speed, place))]
    if any(step.type == "fallback_message" for step in steps):
        requested = model
    own = _kinds(rates, day, model, requested, usage.speed, place)
    charges = [_charge(part, own) for part in _prompts_of(usage)]
    for step in steps:
        if step.type == "advisor_message":
            advisor = step.model or "unknown"
            charges.append(_charge(step, _kinds(rates, day, advisor, advisor, None, place)))
    return charges


class _Kinds(NamedTuple):
    short: Kind
    long: Kind
    tiered: Rate | None
    """The rate, if it tells them apart."""


def _charge(usage: Usage, kinds: _Kinds) -> Charge:
    short, long, tiered = kinds
    return (long if tiered and tiered.is_long(usage.prompt) else short), usage.counts


@lru_cache(maxsize=1024)
def _kinds(
    rates: Rates, day: str, model: str, requested: str, speed: str | None, place: str | None
) -> _Kinds:
    terms = Terms(is_fast=speed == "fast", is_us_only=place == "us")
    short = Kind(day, model, requested, terms)
    long, rate = short._replace(terms=terms._replace(is_long=True)), short.rate(rates)
    return _Kinds(short, long, rate if rate and rate.long_above is not None else None)


def _prompts_of(usage: Usage) -> list[Usage]:
    """A long usage may be the sum of short prompts. Claude parts it if each has all its counts."""
    steps = [step for step in usage.iterations or [] if step.type == "message"]
    if len(steps) < 2 or any(step.cache_read_input_tokens is None for step in steps):
        return [usage]
    sums = tuple(map(sum, zip(*(step.counts for step in steps), strict=True)))
    if sums[:-1] != usage.counts[:-1]:
        return [usage]
    return [*steps, Usage(server_tool_use=usage.server_tool_use)]


@lru_cache(maxsize=1024)
def _local_day(minute: str) -> str:
    try:
        return datetime.fromisoformat(minute).astimezone().date().isoformat()
    except (ValueError, OverflowError):
        return ""
