"""Make Python in a worktree import the worktree's code, and not the checkout's.

An editable install ties an environment to the checkout's folders. roba puts this module's folder on
the PYTHONPATH of checks and confined commands, so Python runs it at start-up, after it has read the
`.pth` files. That is the project's Python, which may be old, so this uses nothing of roba's.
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


def _hidden_folders() -> list[str]:
    """Return the folders in `.pth` files that Python skipped, as a sandbox hides the checkout."""
    stores = [p for p in sys.path if os.path.basename(p) in _NOT_SOURCE and os.path.isdir(p)]
    lines = []
    for path in (os.path.join(store, name) for store in stores for name in os.listdir(store)):
        if path.endswith(".pth") and os.access(path, os.R_OK):
            with open(path, errors="replace") as file:
                lines += file.read().splitlines()
    return [line for line in lines if line.startswith(CHECKOUT) and not os.path.exists(line)]


def _redirect(finder: Any) -> Any:
    """Return an import hook that finds the worktree's files, if `finder` is an editable's."""
    module = str(getattr(finder, "__module__", ""))
    if "edit" not in module:
        return finder
    folders = getattr(sys.modules.get(module), "MAPPING", {})  # setuptools looks whether they exist
    folders.update({name: counterpart(path) for name, path in folders.items()})
    return Redirected(finder)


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
        sys.path[:] = map(counterpart, [*sys.path, *_hidden_folders()])
        sys.meta_path[:] = map(_redirect, sys.meta_path)
