"""What tokens cost, from a dated table."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from roba.config import document
from roba.errors import ConfigError
from roba.pricing.tokens import Tokens, Usage
from roba.system.files import MIB, read_text

BUNDLED = Path(__file__).with_name("rates.toml")

_Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
_LATER_VERSION = re.compile(r"\d|-\d{1,2}(?!\d)")


class Rate(msgspec.Struct, forbid_unknown_fields=True):
    input: _Dollars
    output: _Dollars
    cache_read: _Dollars
    cache_write: _Dollars
    cache_write_1h: _Dollars | None = None

    def price(self, tokens: Tokens) -> float:
        hourly = 2 * self.input if self.cache_write_1h is None else self.cache_write_1h
        kept_an_hour = min(tokens.cache_write_1h, tokens.cache_write)
        return (
            tokens.input * self.input
            + tokens.output * self.output
            + tokens.cache_read * self.cache_read
            + (tokens.cache_write - kept_an_hour) * self.cache_write
            + kept_an_hour * hourly
        ) / 1e6


class _Meta(msgspec.Struct):
    as_of: date
    source: str = ""


class _File(msgspec.Struct, forbid_unknown_fields=True):
    meta: _Meta
    models: dict[str, Rate]


class Cost(NamedTuple):
    usd: float | None
    """None if no model has a rate."""
    unknown_models: list[str]

    @property
    def whole(self) -> float | None:
        """None unless every model has a rate."""
        return None if self.unknown_models else self.usd


class Rates(NamedTuple):
    path: Path
    as_of: date
    models: dict[str, Rate]

    def of(self, model: str) -> Rate | None:
        """By the longest prefix. The bundled table does not guess at versions newer than itself."""
        for name in sorted(filter(model.startswith, self.models), key=len, reverse=True):
            if self.path != BUNDLED or not _LATER_VERSION.match(model, len(name)):
                return self.models[name]
        return None

    def cost(self, usage: Usage) -> Cost:
        prices = {m: rate.price(tokens) for m, tokens in usage.items() if (rate := self.of(m))}
        usd = round(sum(prices.values()), 9) if prices else None
        return Cost(usd, sorted(usage.keys() - prices.keys()))


def load_rates(path: Path | None) -> Rates:
    path = path or BUNDLED
    try:
        file = msgspec.convert(document.parse(read_text(path, MIB), path), _File)
    except msgspec.ValidationError as problem:
        raise ConfigError(f"{path} is not a rates file: {problem}. See {BUNDLED}.") from None
    return Rates(path, file.meta.as_of, file.models)
