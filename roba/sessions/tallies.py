"""What sessions cost, with each response counted once."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from roba.pricing.rates import Rates
from roba.pricing.tokens import Tokens
from roba.sessions.charges import Kind
from roba.sessions.parallel import mapped
from roba.sessions.responses import Reading, read_costs
from roba.sessions.store import Log
from roba.sessions.unlogged import RunningTotals, Spend, Total


class Tally(NamedTuple):
    """Of one model in one session on one local day."""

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
    """A response that is in several logs counts for the one that began first."""
    logs, ledger = sorted(logs, key=Log.beginning), _Ledger(rates)
    with contextlib.closing(mapped(partial(read_costs, rates=rates), logs)) as readings:
        for log, reading in zip(logs, readings, strict=True):
            yield from ledger.add(log, reading)


class _Ledger:
    def __init__(self, rates: Rates) -> None:
        self._rates, self._totals = rates, RunningTotals()
        self._seen: set[int] = set()

    def add(self, log: Log, reading: Reading) -> list[Tally]:
        found, logged = [], defaultdict[str, Spend](Spend)
        for kind, responses, (*counts, searches) in self._new_charges(reading):
            tokens, rate = Tokens(*counts), kind.rate(self._rates)
            usd = rate.price(tokens, kind.terms, searches) if rate else None
            found.append(Tally(log, kind.day, kind.model, responses, tokens, usd))
            logged[kind.requested_model] = logged[kind.requested_model].plus(
                Spend(tokens, usd or 0)
            )
        copied = (number for number in reversed(reading.requests) if number in self._seen)
        unlogged = self._totals.unlogged(reading.totals, logged, next(copied, None))
        day = max((tally.day for tally in found), default="")
        for model, spend in (unlogged or {}).items():
            if (usd := self._price(model, spend)) or spend.tokens.total:
                found.append(Tally(log, day, model.removesuffix("[1m]"), 0, spend.tokens, usd))
        if self._has_compaction_after(reading, None if unlogged is None else reading.totals[-1]):
            found = [tally._replace(lacks_compaction=tally.day == day) for tally in found]
        self._seen.update(reading.requests)
        return found

    def _has_compaction_after(self, reading: Reading, total: Total | None) -> bool:
        later = takewhile(lambda n: not total or n != total.after, reversed(reading.requests))
        return any(not reading.requests[number] and number not in self._seen for number in later)

    def _new_charges(self, reading: Reading) -> Iterator[tuple[Kind, int, list[int]]]:
        """For each kind, how many responses there are, and their summed counts."""
        new = [charges for number, charges in reading.requests.items() if number not in self._seen]
        responses = Counter(charges[0][0] for charges in new if charges)
        by_kind = defaultdict(list)
        for charges in new:
            for kind, counts in charges:
                by_kind[kind].append(counts)
        for kind, rows in by_kind.items():
            yield kind, responses[kind], list(map(sum, zip(*rows, strict=True)))

    def _price(self, model: str, unlogged: Spend) -> float | None:
        """Claude's own dollars are at the bundled rates, and know of every surcharge."""
        if not (rate := self._rates.of(model)):
            return None
        return unlogged.usd if self._rates.is_bundled else rate.price(unlogged.tokens)
