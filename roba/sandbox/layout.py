"""The world as a confined command sees it, whatever mechanism then builds it."""

import os
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

from roba.system.files import real

OWN_FOLDER = Path("/run/roba")
"""Inside the sandbox, for what roba itself provides."""
SYSTEM = ("usr", "etc", "opt", "sys", "bin", "sbin", "lib", "lib32", "lib64", "nix", "snap")
_MOST_LINKS = 40


class Access(Enum):
    ABSENT = auto()
    READ = auto()
    WRITE = auto()
    PRIVATE = auto()
    """A writable folder of the run's own stands in for it."""
    DENIED = auto()


class Layout:
    def __init__(self, cwd: Path, home: Path) -> None:
        """At first it holds the system, a private home and private temporary folders."""
        self.cwd, self.home = cwd, real(home)
        self.places: dict[Path, Access] = {}
        """By their real paths. The deepest one above a path decides on it."""
        self.links: dict[Path, str] = {}
        """Those that lead to the places."""
        self.files: dict[Path, str] = {}
        """Texts that commands find at these paths, in place of what is there."""
        self.reserved: dict[Path, str] = {}
        """What must stay absent, or stay a link to this target. No mount can hold those."""
        self.placeholders: list[Path] = []
        """Absent folders that no command may make, even for a moment."""
        self.variables: dict[str, str] = {}
        for private in (Path("/tmp"), Path("/var/tmp"), home):
            if private != private.parent:
                self.grant(private, Access.PRIVATE)
        for name in SYSTEM:
            self.show(Path("/", name))

    def access(self, path: Path) -> Access:
        return self.places.get(self.place_of(path), Access.ABSENT)

    def place_of(self, path: Path) -> Path:
        return next((each for each in (path, *path.parents) if each in self.places), Path("/"))

    def shows(self, path: Path) -> bool:
        return self.access(path) in (Access.READ, Access.WRITE)

    def grant(self, path: Path, access: Access) -> None:
        self.links |= links_on(path)
        self.places[real(path)] = access

    def show(self, path: Path) -> None:
        """Makes it readable, unless it is absent or has some access already."""
        if os.path.exists(path):
            self.links |= links_on(path)
            if not self.shows(real(path)):
                self.places[real(path)] = Access.READ

    def restrict(self, path: Path, access: Access) -> None:
        """To READ or DENIED, and with it all that was granted below."""
        for place, granted in list(self.places.items()) if os.path.isdir(path) else ():
            if granted in (Access.READ, Access.WRITE) and place.is_relative_to(path):
                self.places[place] = access
        now = self.access(path)
        if now is Access.WRITE or (now is Access.READ and access is Access.DENIED):
            self.places[path] = access


def links_on(path: Path) -> dict[Path, str]:
    """Each link that is followed on the way to the real path, with its target."""
    return dict(_links_on(path, _MOST_LINKS))


def _links_on(path: Path, depth: int) -> Iterator[tuple[Path, str]]:
    for step in (*reversed(path.parents), path):
        if os.path.islink(step):
            link, target = real(step.parent) / step.name, os.readlink(step)
            yield link, target
            if depth and os.path.exists(step):
                yield from _links_on(link.parent / target, depth - 1)
