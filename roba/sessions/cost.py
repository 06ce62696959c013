"""Tokens and dollars, by project, model and day."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from roba.pricing.rates import Rates
from roba.pricing.tokens import Usage
from roba.sessions.responses import Tally
from roba.sessions.store import Log

Figures = dict[str, Any]


class _Sum:
    def __init__(self) -> None:
        self.logs: set[Log] = set()
        self.responses = 0
        self.usage = Usage()

    def add(self, tally: Tally) -> None:
        self.logs.add(tally.log)
        self.responses += tally.responses
        self.usage.add(tally.model, tally.tokens)

    def figures(self, rates: Rates | None) -> Figures:
        tokens = self.usage.tokens
        figures: Figures = {
            "sessions": len(self.logs),
            "messages": self.responses,
            "total_tokens": tokens.total,
        }
        if tokens.total:
            figures["usage"] = tokens._asdict()
        if rates:
            usd, unknown = rates.cost(self.usage)
            figures |= {} if usd is None else {"cost_usd": usd}
            figures |= {"partial": bool(unknown)} | ({"unknown_models": unknown} if unknown else {})
        return figures


def cost_report(tallies: Iterable[Tally], rates: Rates | None) -> Figures:
    """Without rates, it has no dollars."""
    whole = _Sum()
    parts: dict[str, dict[str, _Sum]] = {key: defaultdict(_Sum) for key in ("slug", "model", "day")}
    for tally in tallies:
        whole.add(tally)
        for key, name in (("slug", tally.log.slug), ("model", tally.model), ("day", tally.day)):
            parts[key][name].add(tally)

    def rows(key: str) -> list[Figures]:
        return [{key: name} | parts[key][name].figures(rates) for name in sorted(parts[key])]

    def largest_first(key: str) -> list[Figures]:
        return sorted(rows(key), key=lambda row: -row["total_tokens"])

    return whole.figures(rates) | {
        "rates_as_of": rates.as_of.isoformat() if rates else None,
        "projects": largest_first("slug"),
        "models": largest_first("model"),
        "days": rows("day")[::-1],
    }
