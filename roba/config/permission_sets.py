"""Expand permission sets into layers of allow and deny rules."""

from collections.abc import Iterable, Iterator

from roba.config.inheritance import Inheritance, SourceFilter, no_source
from roba.config.options import OptionTable
from roba.config.pool import SETS, Pool
from roba.config.settings import Settings
from roba.config.source import Layer

_LISTS = {
    "allow": OptionTable.allow_tool,
    "ask": OptionTable.ask_tool,
    "deny": OptionTable.deny_tool,
    "hosts": OptionTable.allow_host,
}


def with_sets(
    pool: Pool, layers: Iterable[Layer], is_excluded: SourceFilter = no_source
) -> Iterator[Layer]:
    """Yield each layer, followed by the rules of the permission sets that it names."""
    inheritance = Inheritance(pool, SETS, is_excluded)
    for layer in layers:
        yield layer
        resets_list = layer.source.is_flags_or_variables and "allow_tool" in layer.values
        if resets_list or layer.values.get(OptionTable.readonly.key):
            inheritance = Inheritance(
                pool, SETS, is_excluded
            )  # a set that was dropped can be named again
        via = layer.source.at(OptionTable.permissions.key)
        for name in layer.values.get(via.key, ()):
            yield from rule_layers(inheritance.layers(name.strip(), via))


def settings_of_set(pool: Pool, name: str) -> Settings:
    """Return settings that hold only the rules of one permission set."""
    return Settings(rule_layers(Inheritance(pool, SETS).layers(name)), pool.cwd)


def rule_layers(sets: Iterable[Layer]) -> Iterator[Layer]:
    """Convert the lists of sets into layers of the settings that they stand for."""
    for each in sets:
        source = each.source._replace(safe_flags_only=each.values.get("safe_flags_only", False))
        for key, option in _LISTS.items():
            rules = each.values.get(key)
            yield Layer(source.at(key), {option.key: rules} if rules else {})
