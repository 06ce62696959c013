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

    def charge(part: Usage, model: str, requested: str, speed: str | None) -> Charge:
        rate = rates.of(requested) or rates.of(model)
        is_long = rate is not None and rate.is_long(part.prompt)
        terms = (speed == "fast", usage.inference_geo == "us", is_long)
        return _kind(day, model, requested, terms), part.counts

    requested = record.requested_model or model
    if not usage.iterations:
        return [charge(usage, model, requested, usage.speed)]
    if any(step.type == "fallback_message" for step in usage.iterations):
        requested = model
    return [
        *(charge(part, model, requested, usage.speed) for part in _prompts_of(usage)),
        *(
            charge(step, step.model or "unknown", step.model or "unknown", None)
            for step in usage.iterations
            if step.type == "advisor_message"
        ),
    ]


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
def _kind(day: str, model: str, requested: str, terms: tuple[bool, bool, bool]) -> Kind:
    """One object for many charges, which takes less time and memory."""
    return Kind(day, model, requested, Terms(*terms))


@lru_cache(maxsize=1024)
def _local_day(minute: str) -> str:
    try:
        return datetime.fromisoformat(minute).astimezone().date().isoformat()
    except (ValueError, OverflowError):
        return ""
