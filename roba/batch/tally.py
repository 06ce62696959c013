"""How far a batch has come, and what its end means."""

from collections import Counter
from typing import Any, NamedTuple

from roba.batch.results import Result
from roba.errors import RobaError


class Example(NamedTuple):
    """The first failure of a kind."""

    key: str
    error: RobaError


class Tally:
    def __init__(self, inputs: int, skipped: int) -> None:
        """`skipped` inputs had succeeded before."""
        self.inputs, self.skipped = inputs, skipped
        self.succeeded, self.cost_usd = 0, 0.0
        self.failures = Counter[str]()
        self.examples: dict[str, Example] = {}

    def add(self, result: Result) -> None:
        self.cost_usd = round(self.cost_usd + (result.cost_usd or 0), 9)
        if result.error:
            self.failures[result.error.kind] += 1
            self.examples.setdefault(result.error.kind, Example(result.key, result.error))
        else:
            self.succeeded += 1

    @property
    def failed(self) -> int:
        return self.failures.total()

    @property
    def left(self) -> int:
        return self.inputs - self.skipped - self.succeeded - self.failed

    def failure(self) -> RobaError | None:
        """Of the commonest kind, whose remedy mends the most."""
        for kind, _ in self.failures.most_common(1):
            error = RobaError(f"{self.failed} of {self.inputs} failed")
            error.kind, error.exit_code = kind, self.examples[kind].error.exit_code
            return error
        return None

    def as_json(self) -> dict[str, Any]:
        names = "inputs", "skipped", "succeeded", "failed", "left", "failures", "cost_usd"
        return {name: getattr(self, name) for name in names}
