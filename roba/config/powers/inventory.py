"""Powers and guards, and their digests."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roba.text import printable


class Place(NamedTuple):
    """A file, or one table of it."""

    file: str
    """Relative to the project, so that a worktree has the same places as its checkout."""
    table: str = ""

    def __str__(self) -> str:
        return f"{self.file}: in [{self.table}]," if self.table else f"{self.file}:"

    @property
    def digest(self) -> str:
        return _digest(self)[:12]


class Claim(NamedTuple):
    place: Place
    key: str
    value: Any
    is_guard: bool = False
    risk: str = ""
    """Why a person should look twice. It is no part of the digest."""

    def __str__(self) -> str:
        value = json.dumps(self.value, ensure_ascii=False, default=str)
        risk = f" {self.risk}:" if self.risk else " ="
        return printable(f"{self.place} `{self.key}`{risk} {value}")

    @property
    def digest(self) -> str:
        """A guard's digest begins with that of its place, which can then be named if it is lost."""
        own = _digest([self.place, self.key, self.value])
        return f"{self.place.digest}.{own}" if self.is_guard else own


class Inventory(NamedTuple):
    claims: list[Claim]
    places: list[Place]
    """All that exist, with or without a claim."""

    @property
    def powers(self) -> list[Claim]:
        return [claim for claim in self.claims if not claim.is_guard]

    def digests(self) -> list[str]:
        return sorted({claim.digest for claim in self.claims}) if self.powers else []


def unapproved(inventory: Inventory, approved: Sequence[str]) -> Iterator[str]:
    """Describe each power that is not approved, and each place that has lost a guard."""
    known = set(approved)
    yield from (str(power) for power in inventory.powers if power.digest not in known)
    if inventory.powers:
        lost = {digest.partition(".")[0] for digest in known.difference(inventory.digests())}
        for place in (place for place in inventory.places if place.digest in lost):
            yield printable(f"{place} a restriction was removed or changed")


def content_claim(place: Place, file: Path, key: str, risk: str = "") -> Claim:
    """Return a power that changes with any byte of the file."""
    try:
        with file.open("rb") as stream:
            value = hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    except OSError as cause:
        value = f"unreadable ({cause.strerror})"
    return Claim(place, key, value, risk=risk)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]
