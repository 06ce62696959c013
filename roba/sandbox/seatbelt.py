"""Confine commands on macOS with Seatbelt, through a profile for `sandbox-exec`."""

import os
from collections.abc import Iterator
from pathlib import Path

from roba.sandbox.layout import Access, Layout
from roba.sandbox.mechanism import Mechanism, UnavailableMechanism

_PROGRAM = "/usr/bin/sandbox-exec"
_START = """\
(version 1)
(allow default)
(deny process-info*)
(allow process-info* (target same-sandbox))
(deny file-write*)
"""
_ONLY_LOOPBACK = """\
(deny network-outbound (remote ip))
(allow network-outbound (remote ip "localhost:*"))
"""
_RULES = {
    Access.WRITE: "allow file-read-data file-write*",
    Access.READ: "deny file-write*",
    Access.DENIED: "deny file-read-data file-write*",
}


class Seatbelt(Mechanism):
    name = "seatbelt"
    holds_protected_files = True

    def prefix(self, layout: Layout, scratch: Path) -> tuple[list[str], list[int]]:
        if not os.path.exists(_PROGRAM):
            raise UnavailableMechanism(f"there is no {_PROGRAM}")
        text, parameters = profile(layout)
        (scratch / "profile.sb").write_text(text)
        given = (word for name, path in parameters.items() for word in ("-D", f"{name}={path}"))
        return [_PROGRAM, "-f", str(scratch / "profile.sb"), *given], []

    def left_open(self, layout: Layout) -> list[str]:
        return ["the keychain, and programs that macOS starts on request", "your ssh agent"]

    def remedy(self, complaint: str) -> str:
        return "It cannot start inside another sandbox"


def profile(layout: Layout) -> tuple[str, dict[str, Path]]:
    """Return the profile's text, and the paths that it takes as parameters.

    The last rule that matches wins, so the rules go from the shortest path to the longest.
    """
    parameters: dict[str, Path] = {}
    lines = [_START, _ONLY_LOOPBACK if layout.limits_network else ""]
    for rule, path, is_tree in _rules(layout):
        parameters[name := f"P{len(parameters)}"] = path
        below = f' (subpath (param "{name}"))' if is_tree else ""
        lines.append(f'({rule} (literal (param "{name}")){below})\n')
    return "".join(lines), parameters


def _rules(layout: Layout) -> Iterator[tuple[str, Path, bool]]:
    """Yield each rule with its path, and whether it covers what lies below."""
    places = dict.fromkeys(layout.reserved, Access.READ) | layout.places
    for path, access in sorted(places.items()):
        if path != path.parent or access is Access.WRITE:
            yield _RULES[access], path, True
        if access is Access.READ and layout.access(path.parent) is Access.DENIED:
            yield "allow file-read-data", path, True
    # Renaming a folder would carry a guarded path away from its rule.
    guarded = (path for path, access in places.items() if access is not Access.WRITE)
    for parent in sorted({parent for path in guarded for parent in path.parents}):
        if layout.access(parent) is Access.WRITE:
            yield "deny file-write-unlink", parent, False
