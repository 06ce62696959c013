"""What tokens cost, from a dated table."""

import math
import re
from datetime import date
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from roba.config import document
from roba.errors import ConfigError
from roba.pricing.tokens import Tokens, Usage
from roba.system.files import MIB, read_text

BUNDLED = Path(__file__).with_name("rates.toml")

_Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
_Factor = Annotated[float, msgspec.Meta(ge=0, le=1e3)]
_LATER_VERSION = re.compile(r"\d|-[1-9]\d?(?!\d)")


class Terms(NamedTuple):
    """What makes a request dearer than the list price."""

    is_fast: bool = False
    is_us_only: bool = False
    is_long: bool = False


class Rate(msgspec.Struct, forbid_unknown_fields=True):
    """One model's prices in dollars per million tokens, and the factors of its surcharges."""

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars
    cache_write: _Dollars
    cache_write_1h: _Dollars | None = None
    web_search: _Dollars = 0.01
    fast: _Factor = 1
    us_only: _Factor = 1.1
    long: _Factor = 1
    long_above: int | None = None

    def is_long(self, prompt_tokens: int) -> bool:
        return self.long_above is not None and prompt_tokens > self.long_above

    def price(self, tokens: Tokens, terms: Terms | None = None, searches: int = 0) -> float:
        """Return the dollars for these tokens and web searches."""
        hourly = 2 * self.input if self.cache_write_1h is None else self.cache_write_1h
        kept_an_hour = min(tokens.cache_write_1h, tokens.cache_write)
        listed = (
            tokens.input * self.input
            + tokens.output * self.output
            + tokens.cache_read * self.cache_read
            + (tokens.cache_write - kept_an_hour) * self.cache_write
            + kept_an_hour * hourly
        ) / 1e6
        factors = compress((self.fast, self.us_only, self.long), terms or ())
        return listed * math.prod(factors) + searches * self.web_search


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


class Rates:
    """A dated table of rates. `of(model)` returns a model's rate, or None."""

    def __init__(self, path: Path, as_of: date, models: dict[str, Rate]) -> None:
        self.path, self.as_of, self.models = path, as_of, models
        self.is_bundled = path == BUNDLED
        self.of = cache(self._find)

    def _find(self, model: str) -> Rate | None:
        """Return the rate whose name is the longest prefix of the model's id.

        The bundled table does not guess at versions newer than itself.
        """
        plain = _plain_id(model)
        for name in sorted(self.models, key=len, reverse=True):
            is_later = self.is_bundled and _LATER_VERSION.match(plain, len(name))
            if (model.startswith(name) or plain.startswith(name)) and not is_later:
                return self.models[name]
        return None

    def cost(self, usage: Usage) -> Cost:
        """Price a usage at list prices, since a sum of requests does not show their surcharges."""
        prices = {m: rate.price(tokens) for m, tokens in usage.items() if (rate := self.of(m))}
        usd = round(sum(prices.values()), 9) if prices else None
        return Cost(usd, sorted(usage.keys() - prices.keys()))


def _plain_id(model: str) -> str:
    """Normalise ids such as `anthropic/claude-opus-4.6` and `us.anthropic.claude-opus-4-6`."""
    return re.sub(r"^.*?(?=claude-)", "", model.lower()).replace(".", "-")


def load_rates(path: Path | None) -> Rates:
    """Read a rates file, or the bundled one if `path` is None."""
    path = path or BUNDLED
    try:
        file = msgspec.convert(document.parse(read_text(path, MIB), path), _File)
    except msgspec.ValidationError as problem:
        raise ConfigError(f"{path} is not a rates file: {problem}. See {BUNDLED}.") from None
    return Rates(path, file.meta.as_of, file.models)
