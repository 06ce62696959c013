"""What roba needs from a way of confining commands."""

import sys
from collections.abc import Mapping
from pathlib import Path

from roba.errors import PolicyError
from roba.sandbox.layout import Layout
from roba.system.files import real

PYTHON = str(real(Path(getattr(sys, "_base_executable", sys.executable))))
"""The interpreter outside any virtual environment, which a command could have changed."""
INTERPRETER = "bin/roba-run"
"""A link to it in the run's folder. Under this name, `killall python3` spares roba's programs."""


def program(folder: Path, name: str) -> list[str]:
    """Return the command that runs one of `programs`, from the run's folder."""
    return [str(folder / INTERPRETER), "-I", "-S", str(folder / name)]


class UnavailableMechanism(PolicyError):
    """A mechanism cannot confine this run here. The message gives the cause and the remedy."""


class Mechanism:
    """A way of confining commands. This base class confines nothing."""

    name: str | None = None
    holds_protected_files = False
    """Whether it can keep a file read-only inside a writable folder."""
    has_own_loopback = False
    """Whether it limits the network by a namespace."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        """`folder` is the run's own, and `environ` has a PATH that no command can change."""
        self.folder, self.environ = folder, environ

    def prefix(self, layout: Layout, scratch: Path) -> tuple[list[str], list[int]]:
        """Return the words that confine the program after them, and the descriptors they need.

        `scratch` is an empty folder. This raises UnavailableMechanism.
        """
        return [], []

    def variables(self, layout: Layout) -> dict[str, str]:
        """Return what commands need in their environment to work under this mechanism."""
        return {}

    def left_open(self, layout: Layout) -> list[str]:
        """Return what this mechanism leaves open, beyond what the level does."""
        return ["every file and socket that you can use"]

    def remedy(self, complaint: str) -> str:
        """Return the advice for a server that did not start, or a self-test that failed."""
        return ""

    def fallback(self, complaint: str) -> "Mechanism | None":
        """Return a simpler form of this mechanism that may not have this complaint."""
        return None
