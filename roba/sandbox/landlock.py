"""Confine commands with Landlock, which needs no namespace and so works in most containers.

Landlock can only grant. To leave a path out of a folder, its siblings are granted at each level,
and no new file can then be made in that folder. A project could not work so, which is why the
protected files in it are watched, and its path denials stay open.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from roba.sandbox.layout import Access, Layout
from roba.sandbox.mechanism import Mechanism, UnavailableMechanism, program
from roba.sandbox.programs.landlock import version
from roba.system.files import real

_MOST_NAMED = 3


class Landlock(Mechanism):
    name = "landlock"

    def prefix(self, layout: Layout, scratch: Path) -> tuple[list[str], list[int]]:
        if sys.platform != "linux" or version() < 1:
            raise UnavailableMechanism("this kernel does not offer it")
        rules = [*_rules(layout), f"w{self.folder / 'tmp'}"]
        (self.folder / "tmp").mkdir(exist_ok=True)
        (scratch / "rules").write_bytes(b"".join(os.fsencode(rule) + b"\0" for rule in rules))
        return [*program(self.folder, "landlock.py"), str(scratch / "rules")], []

    def variables(self, layout: Layout) -> dict[str, str]:
        """Return another TMPDIR if no file can be made in the usual one."""
        usual = real(Path(self.environ.get("TMPDIR") or "/tmp"))
        is_split = any(path.is_relative_to(usual) for path in layout.carved_out)
        return {"TMPDIR": str(self.folder / "tmp")} if is_split else {}

    def left_open(self, layout: Layout) -> list[str]:
        found = [
            "protected files, until the command ends and they are put back",
            "path denials inside a working folder",
            "the sockets of your ssh and gpg agents",
            "chmod, on any file of yours",
        ]
        if version() < 3:
            found.append("truncating any file of yours")
        if layout.limits_network:
            found.append("the network, though claude's settings limit it")
        readable = sorted(map(str, filter(os.path.isfile, layout.credentials - _left_out(layout))))
        if readable:
            found.append(
                f"credentials inside writable folders: {', '.join(readable[:_MOST_NAMED])}"
            )
        return found


def _left_out(layout: Layout) -> set[Path]:
    """Return the places that the rules leave out of the folders round them."""
    denied = (path for path, access in layout.places.items() if access is Access.DENIED)
    return layout.carved_out | {p for p in denied if layout.access(p.parent) is not Access.WRITE}


def _rules(layout: Layout) -> Iterator[str]:
    restricted = {path for path in _left_out(layout) if layout.access(path) is not Access.WRITE}
    denied = {path for path in restricted if layout.access(path) is Access.DENIED}
    for place, access in layout.places.items():
        if access is Access.WRITE:
            yield from (f"w{path}" for path in _all_but(place, restricted))
        if access is Access.WRITE or (access is Access.READ and place not in layout.protected):
            yield from (f"r{path}" for path in _all_but(place, denied))


def _all_but(path: Path, left_out: set[Path]) -> Iterator[Path]:
    """Yield the fewest paths that cover all below `path` and none of `left_out`."""
    below = {each for each in left_out if each.is_relative_to(path)}
    if not below:
        yield path
    elif path not in below:
        on_the_way = {each.relative_to(path).parts[0] for each in below}
        for name in on_the_way:
            yield from _all_but(path / name, below)
        with contextlib.suppress(OSError), os.scandir(path) as entries:
            others = (e for e in entries if e.name not in on_the_way and not e.is_symlink())
            yield from map(Path, others)
