"""Permission sets, as the layers of rules that they stand for."""

from collections.abc import Iterable, Iterator

from roba.config.inheritance import Lineage, Suspect, nobody
from roba.config.options import Options
from roba.config.pool import SETS, Pool
from roba.config.settings import Settings
from roba.config.source import Layer

_LISTS = {"allow": Options.allow_tool, "deny": Options.deny_tool}


def with_sets(pool: Pool, layers: Iterable[Layer], left_out: Suspect = nobody) -> Iterator[Layer]:
    """Each layer, and after it the sets that it names."""
    lineage = Lineage(pool, SETS, left_out)
    for layer in layers:
        yield layer
        starts_afresh = layer.source.is_flags_or_variables and "allow_tool" in layer.values
        if starts_afresh or layer.values.get(Options.readonly.key):
            lineage = Lineage(pool, SETS, left_out)  # a set that was dropped can be named again
        via = layer.source.at(Options.permissions.key)
        for name in layer.values.get(via.key, ()):
            yield from rule_layers(lineage.layers(name.strip(), via))


def settings_of_set(pool: Pool, name: str) -> Settings:
    """Its rules, and nothing else."""
    return Settings(rule_layers(Lineage(pool, SETS).layers(name)), pool.cwd)


def rule_layers(sets: Iterable[Layer]) -> Iterator[Layer]:
    for each in sets:
        source = each.source._replace(safe_flags_only=each.values.get("safe_flags_only", False))
        for key, option in _LISTS.items():
            rules = each.values.get(key)
            yield Layer(source.at(key), {option.key: rules} if rules else {})
