"""Groups the changed files that belong in one batch."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from posixpath import basename

from roba.vet.change import kinds
from roba.vet.context.focus import Focus

_AFFIXES = re.compile(r"^test_|([._-](test|spec)|Tests?|Spec)?\.\w+$")
_MOST_NAMESAKES = 3
"""Files are not grouped by a name that more than this many share, such as `index`."""


def rank_of(path: str) -> int:
    """Return a sort key that puts source first, then tests, then other files."""
    if not kinds.is_code(path):
        return 2
    return 1 if kinds.is_test(path) else 0


def groups_of(paths: Sequence[str], focuses: Mapping[str, Focus]) -> list[list[str]]:
    """Group each file with its test or header, and with files whose changed functions it calls."""
    links, groups, placed = _links(paths, focuses), list[list[str]](), set[str]()
    for start in sorted(paths, key=rank_of):
        group, waiting = [], [start]
        while waiting:
            if (path := waiting.pop()) not in placed:
                placed.add(path)
                group.append(path)
                waiting += reversed(links[path])
        groups += filter(None, [group])
    return groups


def _links(paths: Sequence[str], focuses: Mapping[str, Focus]) -> dict[str, list[str]]:
    namesakes, owners = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for path in paths:
        namesakes[_AFFIXES.sub("", basename(path))].append(path)
    for focus in focuses.values():
        for name in focus.names:
            owners[name].append(focus.path)
    pairs = [(some[0], some) for some in namesakes.values()]
    pairs += [
        (focus.path, owners.get(name, [])) for focus in focuses.values() for name in focus.calls
    ]
    links = defaultdict[str, list[str]](list)
    for path, others in pairs:
        for other in others if len(others) <= _MOST_NAMESAKES else ():
            links[path].append(other)
            links[other].append(path)
    return links
