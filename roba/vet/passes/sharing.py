"""Work out which passes of a stage begin alike, so that the prompt cache is written once for them.

A request is its tools, its instructions and its message, in that order, and the cache holds a start
of it. An entry can be read only once the response that wrote it has begun. So of the passes that
begin alike, one starts first, and the others wait for its response.
"""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, Protocol

from roba.prompt.framing import common_start
from roba.vet.config.roles import Seat
from roba.vet.result.finding import ModelOutput
from roba.vet.runners.task import Tool, schema_of

_SECTION = "\n\n# "
_SMALLEST_SAVING = 8192
"""The characters that the waiting passes must read from the cache together, to be worth a wait."""


class Request(Protocol):
    """What the cache sees of a pass."""

    @property
    def seat(self) -> Seat: ...
    @property
    def instructions(self) -> str: ...
    @property
    def prompt(self) -> str: ...
    @property
    def tools(self) -> Sequence[Tool]: ...
    @property
    def output(self) -> type[ModelOutput]: ...


class Share(NamedTuple):
    """What one pass has in common with others."""

    prefix: str = ""
    """The sections at the start of its message that other passes have too."""
    after: int | None = None
    """The index of the earlier pass whose response it waits for."""


def shares_of(requests: Sequence[Request]) -> list[Share]:
    """Return each request's share, in the same order."""
    shares = [Share()] * len(requests)
    numbered = [(n, each) for n, each in enumerate(requests) if each.seat.protocol != "goose"]
    for group in _grouped((_setup_of(each), n) for n, each in numbered):
        setup_size = _setup_size(requests[group[0]])
        if setup_size * (len(group) - 1) >= _SMALLEST_SAVING:
            for n in group[1:]:
                shares[n] = Share(after=group[0])
        for alike in _grouped((requests[n].prompt.partition(_SECTION)[0], n) for n in group):
            prefix = _common_sections([requests[n].prompt for n in alike])
            is_worth_waiting = (setup_size + len(prefix)) * (len(alike) - 1) >= _SMALLEST_SAVING
            for n in alike:
                waits = is_worth_waiting and n != alike[0]
                shares[n] = Share(prefix, alike[0] if waits else shares[n].after)
    return shares


def _grouped(keyed: Iterable[tuple[Hashable, int]]) -> list[list[int]]:
    """Return each list of two or more indexes that have the same key."""
    groups = defaultdict(list)
    for key, index in keyed:
        groups[key].append(index)
    return [group for group in groups.values() if len(group) > 1]


def _setup_of(request: Request) -> Hashable:
    """Return all that comes before the message, and all else that a cache entry depends on."""
    seat, tools = request.seat, tuple(tool.name for tool in request.tools)
    model = seat.protocol, seat.access.url, seat.model, seat.effort
    return model, tools, request.output, request.instructions


def _setup_size(request: Request) -> int:
    tools = [(tool.description, tool.schema) for tool in request.tools]
    return len(json.dumps([tools, schema_of(request.output)])) + len(request.instructions)


def _common_sections(prompts: Sequence[str]) -> str:
    """Return the sections with which all the prompts begin, leaving each at least one."""
    sections, separator, _ = common_start(prompts).rpartition(_SECTION)
    return f"{sections}\n\n" if separator else ""
