"""`must_allow`, `must_ask` and `must_deny`: the tests of a permission set or a profile."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from roba.config.permission_sets import settings_of_set
from roba.config.pool import SETS, Pool, home_folder
from roba.config.resolve import resolve
from roba.config.source import Layer, Source
from roba.errors import ConfigError
from roba.policy.calls import written_call
from roba.policy.gate import decide
from roba.policy.policy import Policy, build_policy
from roba.run.policy import policy_of

TESTED_TABLES = (SETS, "profile")
_KEYS = {"must_allow": "allow", "must_ask": "ask", "must_deny": "deny"}


class Expectation(NamedTuple):
    """One listed call, and what the gate made of it."""

    source: Source
    call: str
    passed: bool
    reason: str

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"source": self.source.as_json(), "key": self.source.key}

    def __str__(self) -> str:
        return f"`{self.call}` of `{self.source.key}` in [{self.source.layer}]: {self.reason}"


def expectations(table: Layer, pool: Pool, environ: Mapping[str, str]) -> Iterator[Expectation]:
    """Put each call that a table lists to the gate, and yield the outcome.

    Relative paths start at the table's file, wherever the command is typed.
    """
    if not table.values.keys() & _KEYS:
        return
    pool = pool._replace(cwd=table.source.base or pool.cwd)
    policy = _policy(table.source.layer, pool, environ)
    for key, verdict in _KEYS.items():
        source = table.source.at(key)
        for text in table.values.get(key, ()):
            try:
                decision = decide(policy, written_call(text, pool.cwd))
            except ValueError as problem:
                raise ConfigError(f"{source.locate(key)}: `{text}`: {problem}") from None
            yield Expectation(source, text, decision.verdict == verdict, decision.reason)


def _policy(table: str, pool: Pool, environ: Mapping[str, str]) -> Policy:
    """Return the policy to test: a set by itself, or a profile with no ROBA_* variable set."""
    kind, _, name = table.partition(".")
    if kind == SETS:
        return build_policy(settings_of_set(pool, name), home_folder(environ))
    plain = {key: value for key, value in environ.items() if not key.startswith("ROBA_")}
    return policy_of(resolve(pool, plain, {"profile": name, "trust": True}))  # nothing is run
