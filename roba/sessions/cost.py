"""Tokens and dollars, by project, model and day."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from typing import Any

from roba.pricing.tokens import Usage
from roba.sessions.store import Log
from roba.sessions.tallies import Tally

Figures = dict[str, Any]


class Sum:
    """The tokens and dollars of several tallies, added up."""

    def __init__(self, tallies: Iterable[Tally] = ()) -> None:
        self.logs: set[Log] = set()
        self.responses = 0
        self.usage = Usage()
        self.usd: float | None = None
        """None if no model has a rate."""
        self.unknown_models: set[str] = set()
        self.lacking_compaction: set[Log] = set()
        for tally in tallies:
            self.add(tally)

    def add(self, tally: Tally) -> None:
        self.logs.add(tally.log)
        self.responses += tally.responses
        self.usage.add(tally.model, tally.tokens)
        if tally.usd is None:
            self.unknown_models.add(tally.model)
        else:
            self.usd = round((self.usd or 0) + tally.usd, 9)
        if tally.lacks_compaction:
            self.lacking_compaction.add(tally.log)

    @property
    def is_partial(self) -> bool:
        """Whether the dollars leave out a model with no rate, or a compaction."""
        return bool(self.unknown_models or self.lacking_compaction)

    @property
    def whole_usd(self) -> float | None:
        """The dollars, or None unless every model has a rate."""
        return None if self.unknown_models else self.usd

    def figures(self, has_dollars: bool) -> Figures:
        """Return the sum as the JSON fields of `roba cost`."""
        tokens = self.usage.tokens
        figures: Figures = {
            "sessions": len(self.logs),
            "messages": self.responses,
            "total_tokens": tokens.total,
            "usage": tokens._asdict() if tokens.total else None,
        }
        if has_dollars:
            figures |= {
                "cost_usd": self.usd,
                "partial": self.is_partial,
                "unknown_models": sorted(self.unknown_models) or None,
                "sessions_lacking_compaction": len(self.lacking_compaction) or None,
            }
        return {name: value for name, value in figures.items() if value is not None}


def cost_report(tallies: Iterable[Tally], rates_as_of: date | None) -> Figures:
    """Return the JSON of `roba cost`. With no `rates_as_of`, it has tokens but no dollars."""
    whole, has_dollars = Sum(), rates_as_of is not None
    parts: dict[str, dict[str, Sum]] = {key: defaultdict(Sum) for key in ("slug", "model", "day")}
    for tally in tallies:
        whole.add(tally)
        for key, name in (("slug", tally.log.slug), ("model", tally.model), ("day", tally.day)):
            parts[key][name].add(tally)

    def rows(key: str) -> list[Figures]:
        return [{key: name} | parts[key][name].figures(has_dollars) for name in sorted(parts[key])]

    def largest_first(key: str) -> list[Figures]:
        return sorted(rows(key), key=lambda row: -row["total_tokens"])

    return whole.figures(has_dollars) | {
        "rates_as_of": rates_as_of.isoformat() if rates_as_of else None,
        "projects": largest_first("slug"),
        "models": largest_first("model"),
        "days": rows("day")[::-1],
    }
