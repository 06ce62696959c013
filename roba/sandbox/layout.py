"""What a confined command may read and write, whichever mechanism enforces it."""

import copy
import os
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

from roba.system.files import real

OWN_FOLDER = Path("/run/roba")
"""Inside the sandbox, the folder for what roba itself provides."""
SYSTEM = ("usr", "etc", "opt", "sys", "bin", "sbin", "lib", "lib32", "lib64", "nix", "snap")
TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
_MOST_LINKS = 40


class Access(Enum):
    ABSENT = auto()
    READ = auto()
    WRITE = auto()
    PRIVATE = auto()
    """An empty, writable folder of the run's own stands in for it."""
    COPY = auto()
    """It can be read and written, but the changes are thrown away."""
    DENIED = auto()


class Layout:
    """The access that a command has to each path."""

    def __init__(self, cwd: Path, home: Path, is_sandbox: bool = True) -> None:
        """Start a sandbox with the system alone, and the default level with all of it readable."""
        self.cwd, self.home, self.is_sandbox = cwd, real(home), is_sandbox
        self.places: dict[Path, Access] = {}
        """The access to each real path. The deepest place above a path decides on it."""
        self.links: dict[Path, str] = {}
        """The links that lead to the places, with their targets."""
        self.files: dict[Path, str] = {}
        """Texts that commands find at these paths, in place of what is there."""
        self.substitutes: dict[Path, Path] = {}
        """Folders that commands find, writable, at these paths in place of what is there."""
        self.views: dict[Path, Path] = {}
        """Folders of the machine that commands find, read-only, at these other paths."""
        self.stand_ins: dict[Path, dict[str, str]] = {}
        """By hidden credential, the variables that lead tools to a harmless file instead."""
        self.protected: set[Path] = set()
        """The protected files and folders that exist inside writable places."""
        self.reserved: set[Path] = set()
        """Protected paths that are absent or are links. No mount can hold those."""
        self.placeholders: list[Path] = []
        """Absent folders that are made for the run, so that they can be mounted read-only."""
        self.credentials: set[Path] = set()
        """The denied places that hold the user's credentials. A flag can open them."""
        self.carved_out: set[Path] = set()
        """Places that must be restricted even if that limits the writable folder round them."""
        self.variables: dict[str, str] = {}
        """What roba sets in the environment of every command."""
        self.limits_network = is_sandbox
        if not is_sandbox:
            self.places[Path("/")] = Access.READ
            for path in (*TEMPORARY, Path("/dev"), Path("/proc")):
                if os.path.isdir(path):
                    self.grant(path, Access.WRITE)
            return
        for private in (*TEMPORARY, home):
            if private != private.parent:
                self.grant(private, Access.PRIVATE)
        for name in SYSTEM:
            self.show(Path("/", name))

    def copy(self) -> "Layout":
        return copy.deepcopy(self)

    def access(self, path: Path) -> Access:
        return self.places.get(self.place_of(path), Access.ABSENT)

    def place_of(self, path: Path) -> Path:
        """Return the deepest place that holds the path."""
        return next((each for each in (path, *path.parents) if each in self.places), Path("/"))

    def shows(self, path: Path) -> bool:
        """Return whether a command can read what is really at the path."""
        return self.access(path) in (Access.READ, Access.WRITE, Access.COPY)

    def grant(self, path: Path, access: Access) -> None:
        self.links |= links_on(path)
        self.places[real(path)] = access

    def show(self, path: Path) -> None:
        """Make a path readable, unless it does not exist or can be read already."""
        if os.path.exists(path):
            self.links |= links_on(path)
            if not self.shows(real(path)):
                self.places[real(path)] = Access.READ

    def restrict(self, path: Path, access: Access) -> None:
        """Lower a path, and every grant below it, to READ or DENIED."""
        for place in list(self.places) if os.path.isdir(path) else ():
            if place.is_relative_to(path) and self.shows(place):
                self.places[place] = access
        if self.access(path) is Access.WRITE or (self.shows(path) and access is Access.DENIED):
            self.places[path] = access

    def carve_out(self, path: Path) -> None:
        """Make a path read-only under every mechanism, if it lies in a writable folder."""
        if self.access(path) is Access.WRITE:
            self.places[path] = Access.READ
            self.carved_out.add(path)


def links_on(path: Path) -> dict[Path, str]:
    """Return each link that is followed on the way to the real path, with its target."""
    return dict(_links_on(path, _MOST_LINKS))


def _links_on(path: Path, depth: int) -> Iterator[tuple[Path, str]]:
    for step in (*reversed(path.parents), path):
        if os.path.islink(step):
            link, target = real(step.parent) / step.name, os.readlink(step)
            yield link, target
            if depth and os.path.exists(step):
                yield from _links_on(link.parent / target, depth - 1)
