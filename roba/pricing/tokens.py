"""Counts of tokens, by kind and by model."""

from collections.abc import Iterable
from operator import add, sub
from typing import NamedTuple, Self


class Tokens(NamedTuple):
    """Token counts by kind. `input` counts only what was neither read from nor put in the cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour."""

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def by_kind(self) -> dict[str, int]:
        """Return the counts as a dict, without `cache_write_1h`, which only claude's logs have."""
        return {kind: count for kind, count in self._asdict().items() if kind != "cache_write_1h"}

    def cache_summary(self) -> str:
        """Return words such as "82% of input read from the cache", or "" if none was."""
        sent = self.total - self.output
        return (
            f"{self.cache_read / sent:.0%} of input read from the cache" if self.cache_read else ""
        )

    def plus(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(add, self, other))

    def minus(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(sub, self, other))


class Usage(dict[str, Tokens]):
    """Token counts for each model."""

    @classmethod
    def sum(cls, usages: Iterable["Usage"]) -> Self:
        total = cls()
        for usage in usages:
            for model, tokens in usage.items():
                total.add(model, tokens)
        return total

    def add(self, model: str, tokens: Tokens) -> None:
        self[model] = self.get(model, Tokens()).plus(tokens)

    @property
    def tokens(self) -> Tokens:
        return Tokens(*map(sum, zip(*self.values(), strict=True)))
