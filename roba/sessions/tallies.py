"""Work out what sessions cost, with each response counted once.

Claude logs no response for some requests, such as a compaction. But each launch ends with a
running total, which a resume or a fork carries on from. Whatever the last total holds beyond the
session's logged responses is counted as unlogged spend.
"""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from roba.pricing.rates import Rates
from roba.pricing.tokens import Tokens
from roba.sessions.parallel import parallel_map
from roba.sessions.responses import LoggedCosts, PriceKey, Spend, Total, read_costs
from roba.sessions.store import Log

_ROUNDING_USD = 1e-7


class Tally(NamedTuple):
    """The tokens and dollars of one model in one session on one local day."""

    log: Log
    day: str
    model: str
    responses: int
    tokens: Tokens
    usd: float | None
    """None if the model has no rate."""
    lacks_compaction: bool = False
    """The session was compacted, and claude did not log what that cost."""


def tallies(logs: list[Log], rates: Rates) -> Iterator[Tally]:
    """Yield the logs' tallies. A response in several logs counts for the one that began first."""
    logs, builder = sorted(logs, key=Log.beginning), _TallyBuilder(rates)
    with contextlib.closing(parallel_map(partial(read_costs, rates=rates), logs)) as all_costs:
        for log, costs in zip(logs, all_costs, strict=True):
            yield from builder.add(log, costs)


class _TallyBuilder:
    """Makes each session's tallies, leaving out the responses of sessions that it has seen."""

    def __init__(self, rates: Rates) -> None:
        self._rates, self._totals = rates, RunningTotals()
        self._seen: set[int] = set()

    def add(self, log: Log, costs: LoggedCosts) -> list[Tally]:
        found, logged = [], defaultdict[str, Spend](Spend)
        for key, responses, (*counts, searches) in self._new_charges(costs):
            tokens, rate = Tokens(*counts), key.rate(self._rates)
            usd = rate.price(tokens, key.terms, searches) if rate else None
            found.append(Tally(log, key.day, key.model, responses, tokens, usd))
            logged[key.requested_model] = logged[key.requested_model].plus(Spend(tokens, usd or 0))
        copied = (number for number in reversed(costs.requests) if number in self._seen)
        unlogged = self._totals.unlogged(costs.totals, logged, next(copied, None))
        day = max((tally.day for tally in found), default="")
        for model, spend in (unlogged or {}).items():
            if (usd := self._price(model, spend)) or spend.tokens.total:
                found.append(Tally(log, day, model.removesuffix("[1m]"), 0, spend.tokens, usd))
        if self._has_compaction_after(costs, None if unlogged is None else costs.totals[-1]):
            found = [tally._replace(lacks_compaction=tally.day == day) for tally in found]
        self._seen.update(costs.requests)
        return found

    def _has_compaction_after(self, costs: LoggedCosts, total: Total | None) -> bool:
        """Return whether the session has a compaction of its own that `total` does not cover."""
        later = takewhile(lambda n: not total or n != total.after, reversed(costs.requests))
        return any(not costs.requests[number] and number not in self._seen for number in later)

    def _new_charges(self, costs: LoggedCosts) -> Iterator[tuple[PriceKey, int, list[int]]]:
        """Yield each price key of the unseen responses, with their number and summed counts."""
        new = [charges for number, charges in costs.requests.items() if number not in self._seen]
        responses = Counter(charges[0][0] for charges in new if charges)
        by_key = defaultdict(list)
        for charges in new:
            for key, counts in charges:
                by_key[key].append(counts)
        for key, rows in by_key.items():
            yield key, responses[key], list(map(sum, zip(*rows, strict=True)))

    def _price(self, model: str, unlogged: Spend) -> float | None:
        """Price unlogged spend. At the bundled rates, use claude's figure: it has surcharges."""
        if not (rate := self._rates.of(model)):
            return None
        return unlogged.usd if self._rates.is_bundled else rate.price(unlogged.tokens)


class RunningTotals:
    """Finds unlogged spend. Give it sessions oldest first, so that a fork follows its original."""

    def __init__(self) -> None:
        self._originals: dict[int, list[Total]] = {}

    def unlogged(
        self, totals: list[Total], logged: Mapping[str, Spend], last_copied: int | None
    ) -> dict[str, Spend] | None:
        """Return each model's spend beyond `logged` and beyond what a fork inherited.

        Return None if the totals do not cover the responses, as after a killed launch.
        """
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
        """Return what the original session had spent when a fork was made."""
        totals = reversed(self._originals.get(last_copied, []))
        return next((each.spends for each in totals if each.timestamp <= first.timestamp), None)
