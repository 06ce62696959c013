"""Resolve `extends`: list the tables that make up a profile or a permission set."""

from collections.abc import Callable, Iterator

from roba.config.pool import Pool
from roba.config.source import Layer, Source
from roba.errors import ConfigError
from roba.suggest import unknown_name

DEPTH_LIMIT = 32

SourceFilter = Callable[[Source], bool]
"""Selects the sources to exclude, in order to see what a run would be without them."""


def no_source(_source: Source) -> bool:
    """Select no source. This is the default `SourceFilter`."""
    return False


class Inheritance:
    """Follows `extends` within one kind of table, and returns each table only once."""

    def __init__(self, pool: Pool, table: str, is_excluded: SourceFilter = no_source) -> None:
        self._pool, self._table, self._left_out = pool, table, is_excluded
        self._seen: set[str] = set()

    def layers(self, name: str, via: Source | None = None) -> list[Layer]:
        """Return the layers of `name`, lowest first: its parents, then its table in each file.

        `via` is the setting that named it.
        """
        return list(self._walk(name, via, ()))

    def _walk(self, name: str, via: Source | None, chain: tuple[str, ...]) -> Iterator[Layer]:
        """Yield the layers of `name`. `chain` holds the tables that led to it, to detect cycles."""
        if via:
            self._require_valid_link(name, via, chain)
        if name in self._seen:
            return
        self._seen.add(name)
        defined = _reached_via(via, self._pool.tables(self._table, name))
        own = [layer for layer in defined if not self._left_out(layer.source)]
        starter = self._pool.starter(self._table, name)
        yield from self._with_parents(own or _reached_via(via, starter), starter, (*chain, name))

    def _with_parents(
        self, own: list[Layer], starter: list[Layer], chain: tuple[str, ...]
    ) -> Iterator[Layer]:
        """Yield what the layers in `own` extend, and then those layers."""
        links: dict[str, Source] = {}
        for layer in own:
            for parent in layer.values.get("extends", ()):
                links.setdefault(parent, layer.source.at("extends"))
        for parent, link in links.items():
            if parent == chain[-1] and starter:
                yield from self._with_parents(_reached_via(link, starter), [], chain)
            else:
                yield from self._walk(parent, link, chain)
        yield from own

    def _require_valid_link(self, name: str, via: Source, chain: tuple[str, ...]) -> None:
        place, noun = via._replace(via=None).locate(via.key), self._table.replace("_", " ")
        if name in chain:
            cycle = " -> ".join((*chain[chain.index(name) :], name))
            raise ConfigError(f"{place}: the {noun}s make a cycle, {cycle}; remove one link")
        if len(chain) > DEPTH_LIMIT:
            raise ConfigError(f"{place}: {noun}s extend each other more than {DEPTH_LIMIT} deep")
        require_defined(self._pool, self._table, name, via._replace(via=None))


def require_defined(pool: Pool, table: str, name: str, named_by: Source) -> None:
    """Raise an error at `named_by` unless `[table.name]` exists in a file or as a starter."""
    if not pool.tables(table, name):
        problem = unknown_name(table.replace("_", " "), name, pool.names(table))
        raise named_by.error(f"{named_by.locate(named_by.key)}: {problem}")


def _reached_via(via: Source | None, layers: list[Layer]) -> list[Layer]:
    """Return the layers with `via` recorded as what brought them into the run."""
    return [layer._replace(source=layer.source._replace(via=via)) for layer in layers]


def profile_layers(pool: Pool, name: str, is_excluded: SourceFilter = no_source) -> list[Layer]:
    """Return the settings of a profile and of all that it extends, lowest first."""
    return [layer.as_settings() for layer in Inheritance(pool, "profile", is_excluded).layers(name)]
