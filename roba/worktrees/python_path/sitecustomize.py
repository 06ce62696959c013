"""Make a check in a worktree import the worktree's code, and not the checkout's.

An editable install ties an environment to the checkout's folders. roba puts this module's folder on
a check's PYTHONPATH, so Python runs it at start-up, after it has read the `.pth` files. It runs in
the project's Python, which may be old, and so uses nothing of roba's.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # importing `typing` would slow every Python that a check starts
if TYPE_CHECKING:
    from typing import Any

CHECKOUT = os.environ.get("ROBA_CHECKOUT_ROOT", "")
WORKTREE = os.environ.get("ROBA_WORKTREE_ROOT", "")
_NOT_SOURCE = {".claude", "site-packages", "dist-packages", "__pypackages__"}


def counterpart(path: str) -> str:
    """Return the worktree's copy of a path among the checkout's sources, or else the path."""
    parts = os.path.relpath(os.path.realpath(path or "."), CHECKOUT).split(os.sep)
    actual = os.path.realpath(path or ".") + os.sep
    is_elsewhere = parts[0] == os.pardir or actual.startswith(WORKTREE + os.sep)
    is_python = actual.startswith(os.path.realpath(sys.base_prefix) + os.sep + "lib")
    if is_elsewhere or is_python or _NOT_SOURCE.intersection(parts):
        return path
    return os.path.normpath(os.path.join(WORKTREE, *parts))


class Redirected:
    """Wraps the import hook of an editable install, which names each package's folder."""

    def __init__(self, finder: Any) -> None:
        self._finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = self._finder.find_spec(name, path, target)
        if not (spec and spec.has_location and str(spec.origin).endswith(".py")):
            return spec
        if (moved := counterpart(str(spec.origin))) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, moved) if os.path.exists(moved) else None


def _run_the_environments_own() -> None:
    """Run the `sitecustomize` that this one hides, if there is one."""
    spec = PathFinder.find_spec("sitecustomize", sys.path)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    _here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != _here]
    _run_the_environments_own()
    if CHECKOUT and WORKTREE:
        sys.path[:] = map(counterpart, sys.path)
        sys.meta_path[:] = [
            Redirected(finder) if "edit" in str(getattr(finder, "__module__", "")) else finder
            for finder in sys.meta_path
        ]
