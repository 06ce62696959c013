"""Open what a project's tools must write though it is no working folder, or is protected."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from roba.sandbox.layout import Access, Layout
from roba.sandbox.toolchains import show_pythons

_BUILD_FOLDERS = ("target", "node_modules", ".venv", "build", ".gradle", ".turbo", ".nx", ".tox")
"""A workspace keeps these at its top, and tools write in them from any of its subfolders."""
_FIRST_BUILD = {
    "Cargo.toml": "target",
    "pnpm-workspace.yaml": "node_modules",
    "package-lock.json": "node_modules",
    "settings.gradle": ".gradle",
    "settings.gradle.kts": ".gradle",
}
_LOCK_FILES = ("Cargo.lock", "uv.lock", "package-lock.json", "yarn.lock", "bun.lock", "go.work.sum")
"""A build in a subfolder rewrites these when that subfolder's dependencies have changed."""
_CACHES_IN_NODE_MODULES = (".cache", ".vite", ".vite-temp")


def make_build_folders(cwd: Path, root: Path) -> None:
    """Make the build folders of a workspace that was never built, so that they can be granted."""
    for folder in _folders_above(cwd, root):
        for mark, name in _FIRST_BUILD.items():
            if os.path.exists(folder / mark):
                with contextlib.suppress(OSError):
                    (folder / name).mkdir()


def open_workspace(layout: Layout, root: Path) -> None:
    """Let a run in a subfolder build. A sandbox's changes above that subfolder are thrown away."""
    for folder in _folders_above(layout.cwd, root):
        for path in (folder / name for name in (*_BUILD_FOLDERS, *_LOCK_FILES)):
            if os.path.islink(path) or layout.access(path) is Access.WRITE:
                continue
            if layout.is_sandbox and os.path.isdir(path) and not layout.cwd.is_relative_to(path):
                layout.grant(path, Access.COPY)
                show_pythons(layout, [path])
            elif not layout.is_sandbox and os.path.exists(path):
                layout.grant(path, Access.WRITE)


def share_node_modules(layout: Layout, checkout: Path) -> None:
    """Let a worktree use the checkout's packages, which Node finds in the folders above it."""
    packages = checkout / "node_modules"
    if os.path.islink(packages) or not (os.path.isdir(packages) and checkout in layout.cwd.parents):
        return
    if layout.is_sandbox:
        layout.grant(packages, Access.COPY)
        return
    for cache in (packages / name for name in _CACHES_IN_NODE_MODULES):
        with contextlib.suppress(OSError):
            cache.mkdir(exist_ok=True)
            if not cache.is_symlink():
                layout.grant(cache, Access.WRITE)


def copy_husky_helper(layout: Layout, scratch: Path) -> None:
    """Give commands a copy of the folder `_` that husky keeps among the hooks, up to version 8.

    Every `npm install` writes it again, and fails if it cannot. Later versions go on without.
    """
    for folder in (hooks / "_" for hooks in sorted(layout.protected)):
        is_huskys = os.path.isfile(folder / "husky.sh") and not os.path.lexists(folder / "h")
        if is_huskys and not os.path.islink(folder):
            copy = scratch / "husky" / str(len(layout.substitutes))
            layout.substitutes[folder] = shutil.copytree(folder, copy, symlinks=True)


def is_installed(path: Path, cwd: Path) -> bool:
    """Return whether a path is in the project's `node_modules`, as some packages' git hooks are.

    A mount there would stop `npm ci` half-way through removing that folder. It would guard little,
    since those hooks run the programs beside them.
    """
    return path.is_relative_to(cwd / "node_modules") and not path.is_file()


def _folders_above(cwd: Path, root: Path) -> Iterator[Path]:
    return (folder for folder in cwd.parents if folder.is_relative_to(root))
