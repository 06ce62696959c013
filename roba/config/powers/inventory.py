"""The inventory of a project's powers and guards, and the digests that `roba trust` stores."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roba.text import printable


class Location(NamedTuple):
    """A file, or one table of it."""

    file: str
    """Relative to the project, so that a worktree has the same locations as its checkout."""
    table: str = ""

    def __str__(self) -> str:
        return f"{self.file}: in [{self.table}]," if self.table else f"{self.file}:"

    @property
    def digest(self) -> str:
        return _digest(self)[:12]


class Item(NamedTuple):
    """One power or guard: a key and its value, at a location."""

    location: Location
    key: str
    value: Any
    is_guard: bool = False
    risk: str = ""
    """Why a person should look twice. It is no part of the digest."""

    def __str__(self) -> str:
        value = json.dumps(self.value, ensure_ascii=False, default=str)
        risk = f" {self.risk}:" if self.risk else " ="
        return printable(f"{self.location} `{self.key}`{risk} {value}")

    @property
    def digest(self) -> str:
        """The digest to store. A guard's starts with its location's, so a loss can be named."""
        own = _digest([self.location, self.key, self.value])
        return f"{self.location.digest}.{own}" if self.is_guard else own


class Inventory(NamedTuple):
    """All the powers and guards of a project."""

    items: list[Item]
    locations: list[Location]
    """Every file and table that was read, even if it holds no item."""

    @property
    def powers(self) -> list[Item]:
        return [item for item in self.items if not item.is_guard]

    def digests(self) -> list[str]:
        """Return the digests to store. Without any power, guards need no record."""
        return sorted({item.digest for item in self.items}) if self.powers else []


def unapproved(inventory: Inventory, approved: Sequence[str]) -> Iterator[str]:
    """Describe each power that is not approved, and each location that has lost a guard."""
    known = set(approved)
    yield from (str(power) for power in inventory.powers if power.digest not in known)
    if inventory.powers:
        lost = {digest.partition(".")[0] for digest in known.difference(inventory.digests())}
        for location in (location for location in inventory.locations if location.digest in lost):
            yield printable(f"{location} a restriction was removed or changed")


def content_item(location: Location, file: Path, key: str, risk: str = "") -> Item:
    """Return a power that changes with any byte of the file."""
    try:
        with file.open("rb") as stream:
            value = hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    except OSError as cause:
        value = f"unreadable ({cause.strerror})"
    return Item(location, key, value, risk=risk)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]
