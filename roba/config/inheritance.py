"""`extends`: the tables that a profile or a permission set is made of."""

from collections.abc import Callable, Iterator

from roba.config.pool import Pool
from roba.config.source import Layer, Source
from roba.errors import ConfigError
from roba.suggest import unknown_name

DEPTH_LIMIT = 32

Suspect = Callable[[Source], bool]
"""Picks the sources that a run is to be worked out without."""


def nobody(_source: Source) -> bool:
    return False


class Lineage:
    """Gives each table once, however many others extend it."""

    def __init__(self, pool: Pool, table: str, left_out: Suspect = nobody) -> None:
        self._pool, self._table, self._left_out = pool, table, left_out
        self._seen: set[str] = set()

    def layers(self, name: str, via: Source | None = None) -> list[Layer]:
        """Lowest first: what `name` extends, in order, then its own table in each file."""
        return list(self._walk(name, via, ()))

    def _walk(self, name: str, via: Source | None, heirs: tuple[str, ...]) -> Iterator[Layer]:
        if via:
            self._require_sound(name, via, heirs)
        if name in self._seen:
            return
        self._seen.add(name)
        defined = _through(via, self._pool.tables(self._table, name))
        own = [layer for layer in defined if not self._left_out(layer.source)]
        starter = self._pool.starter(self._table, name)
        yield from self._extended(own or _through(via, starter), starter, (*heirs, name))

    def _extended(
        self, own: list[Layer], starter: list[Layer], heirs: tuple[str, ...]
    ) -> Iterator[Layer]:
        links: dict[str, Source] = {}
        for layer in own:
            for parent in layer.values.get("extends", ()):
                links.setdefault(parent, layer.source.at("extends"))
        for parent, link in links.items():
            if parent == heirs[-1] and starter:
                yield from self._extended(_through(link, starter), [], heirs)
            else:
                yield from self._walk(parent, link, heirs)
        yield from own

    def _require_sound(self, name: str, via: Source, heirs: tuple[str, ...]) -> None:
        place, noun = via._replace(via=None).locate(via.key), self._table.replace("_", " ")
        if name in heirs:
            cycle = " -> ".join((*heirs[heirs.index(name) :], name))
            raise ConfigError(f"{place}: the {noun}s make a cycle, {cycle}; remove one link")
        if len(heirs) > DEPTH_LIMIT:
            raise ConfigError(f"{place}: {noun}s extend each other more than {DEPTH_LIMIT} deep")
        require_defined(self._pool, self._table, name, via._replace(via=None))


def require_defined(pool: Pool, table: str, name: str, named_by: Source) -> None:
    if not pool.tables(table, name):
        problem = unknown_name(table.replace("_", " "), name, pool.names(table))
        raise named_by.error(f"{named_by.locate(named_by.key)}: {problem}")


def _through(via: Source | None, layers: list[Layer]) -> list[Layer]:
    return [layer._replace(source=layer.source._replace(via=via)) for layer in layers]


def profile_layers(pool: Pool, name: str, left_out: Suspect = nobody) -> list[Layer]:
    return [layer.as_settings() for layer in Lineage(pool, "profile", left_out).layers(name)]
