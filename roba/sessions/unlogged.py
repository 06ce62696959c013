"""What claude spent on requests that it logs no response for, such as a compaction.

Each launch ends with a running total, which a resume or a fork carries on from. What the last
one holds beyond the session's own responses was spent unlogged.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

from roba.pricing.tokens import Tokens
from roba.sessions.records import Record

_ROUNDING_USD = 1e-7


class Spend(NamedTuple):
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
    """That request's."""
    spends: dict[str, Spend]
    """By the model that was asked for."""

    @classmethod
    def of(cls, record: Record, after: int, timestamp: str) -> Self:
        models = (record.model_usage or {}).items()
        return cls(after, timestamp, {name: Spend(each.tokens, each.usd) for name, each in models})


class RunningTotals:
    """Is given sessions oldest first, so that a fork comes after its original."""

    def __init__(self) -> None:
        self._originals: dict[int, list[Total]] = {}

    def unlogged(
        self, totals: list[Total], logged: Mapping[str, Spend], last_copied: int | None
    ) -> dict[str, Spend] | None:
        """None if the totals do not account for the responses, as after a killed launch."""
        if not totals:
            return None
        inherited = {} if last_copied is None else self._inherited(last_copied, totals[0])
        for total in totals:
            self._originals.setdefault(total.after, totals)
        if inherited is None:
            return None
        rest = dict(totals[-1].spends)
        for model, spend in [*logged.items(), *inherited.items()]:
            rest[model] = rest.get(model, Spend()).minus(spend)
        if any(min(spend.tokens[:4]) < 0 for spend in rest.values()):
            return None
        return {
            model: Spend(tokens._replace(cache_write_1h=max(tokens.cache_write_1h, 0)), max(usd, 0))
            for model, (tokens, usd) in rest.items()
            if tokens.total or usd > _ROUNDING_USD
        }

    def _inherited(self, last_copied: int, first: Total) -> dict[str, Spend] | None:
        """What the original had spent when a fork was made."""
        totals = reversed(self._originals.get(last_copied, []))
        return next((each.spends for each in totals if each.timestamp <= first.timestamp), None)
