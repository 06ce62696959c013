"""Add the protected files and the path denials to a layout."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from roba.config.source import DEFAULT
from roba.policy import paths
from roba.policy.denied_paths import DeniedPaths
from roba.policy.policy import Folder, Policy
from roba.policy.secrets import withheld_files
from roba.sandbox.layout import Access, Layout, links_on
from roba.sandbox.placeholders import is_placeholder
from roba.sandbox.repository import module_folders
from roba.system.files import real

_PROTECTED_IN_GIT = ("config", "config.worktree", "commondir", "hooks")
_HOLDING_HOOKS = (".claude", "hooks")
"""What the links in these folders lead to is protected too."""
_PACKAGE_STORES = ("node_modules", "site-packages")
"""An installer must be able to replace these whole."""
_ANY_NAME = "\1" * 99


def protect_folder(layout: Layout, folder: Path, found: Iterable[Path]) -> None:
    """Protect the settings at the top of a working folder, present or not, and those `found`."""
    settings = folder / ".claude"
    is_absent = not os.path.lexists(settings) and os.access(folder, os.W_OK)
    if layout.is_sandbox and (is_absent or is_placeholder(settings)):
        layout.placeholders.append(settings)  # another claude could load it before it is undone
    at_top = [folder / name for name in paths.PROTECTED_NAMES]
    # `git init` is ordinary work, unless it would make a stranger's settings the user's own.
    if not layout.is_sandbox and not any(map(os.path.lexists, at_top)):
        at_top.remove(folder / ".git")
    for path in dict.fromkeys([*at_top, *found]):
        if path.name.casefold() == ".git" and path.is_dir():
            _reserve_links(layout, path)
            protect_git_folder(layout, real(path))
        elif path not in layout.placeholders:
            protect(layout, path)


def protect_git_folder(layout: Layout, folder: Path) -> None:
    """Protect the files in git's folder that name programs, or that lead git elsewhere."""
    for name in _PROTECTED_IN_GIT:
        protect(layout, folder / name)
    if not layout.is_sandbox:
        for module in module_folders(folder):
            protect(layout, module / "config")
            protect(layout, module / "hooks")
        return
    protect(layout, folder / "modules")
    worktrees = folder / "worktrees"
    if os.path.exists(folder / "commondir") or layout.access(worktrees) is not Access.WRITE:
        return
    layout.places[worktrees] = Access.READ
    if is_placeholder(worktrees) or not os.path.lexists(worktrees):
        layout.placeholders.append(worktrees)  # the user may make the first one during the run


def protect(layout: Layout, path: Path) -> None:
    """Keep a path as it is, or keep it absent, if it lies in a writable place."""
    _reserve_links(layout, path)
    if layout.access(actual := real(path)) is not Access.WRITE or actual.is_relative_to("/dev"):
        return
    if os.path.exists(actual):
        layout.places[actual] = Access.READ
        layout.protected.add(actual)
        for link in _links_in(actual) if path.name in _HOLDING_HOOKS else ():
            protect(layout, link)
    elif not any(map(actual.is_relative_to, layout.placeholders)):
        layout.reserved.add(actual)


def linked_hooks(folder: Path) -> list[Path]:
    """Return where the links among a folder's skills and hooks lead."""
    holders = folder / ".claude", folder / ".git/hooks"
    return [real(path) for holder in holders for path in (holder, *_links_in(holder))]


def _links_in(folder: Path) -> Iterator[Path]:
    return _search(folder, os.DirEntry.is_symlink, ("worktrees", *_PACKAGE_STORES))


def _reserve_links(layout: Layout, path: Path) -> None:
    layout.reserved |= {link for link in links_on(path) if layout.access(link) is Access.WRITE}


def apply_denials(layout: Layout, policy: Policy, granted: Sequence[Path]) -> None:
    """Hide what is denied to Read, and make read-only what is denied to Edit.

    A relative pattern holds in all of `granted`, as it does in every working folder.
    """
    policy = policy._replace(folders=[*policy.folders, *(Folder(p, DEFAULT) for p in granted)])
    named = {real(area.folder) for rule in policy.deny for area in paths.denied_areas(rule, policy)}
    for tool, access in (("Read", Access.DENIED), ("Write", Access.READ)):
        denied = DeniedPaths(policy, tool, real)
        spares_packages = access is Access.READ or not layout.is_sandbox
        starts = {path for path in (*granted, *named) if denied.may_lie_in(path)}
        if not layout.is_sandbox:  # `Read(//**/*.pem)` must not search the whole machine
            starts = {p for p in starts if p in granted or not layout.home.is_relative_to(p)}
        passed_over = _PACKAGE_STORES if spares_packages else ()
        for path in list(_denied_paths(layout, denied, starts, passed_over)):
            if os.path.exists(path) and (layout.is_sandbox or not _is_installed(path)):
                _reserve_links(layout, path)
                layout.restrict(real(path), access)


def _is_installed(path: Path) -> bool:
    """Return whether a tool keeps packages or builds there. Those are denied to save tokens."""
    marks = (path / "pyvenv.cfg", path / "CACHEDIR.TAG")
    return path.name in _PACKAGE_STORES or any(map(os.path.exists, marks))


def hide_secrets(layout: Layout, policy: Policy, granted: Sequence[Path]) -> None:
    """Hide the secrets that the policy withholds, in each granted folder.

    git cannot work without its config, so that file stays readable.
    """
    for folder in set(granted):
        if set(granted).isdisjoint(folder.parents):
            for path in withheld_files(policy, folder, real):
                is_named = path in granted and policy.secrets_are_lenient
                if not (is_named or ".git" in path.parts or path.is_symlink()):
                    layout.restrict(path, Access.DENIED)


def _denied_paths(
    layout: Layout, denied: DeniedPaths, starts: set[Path], passed_over: Sequence[str]
) -> Iterator[Path]:
    def is_denied(path: Path | os.DirEntry[str]) -> bool:
        """Return whether a file is denied, or all that a folder could hold would be."""
        name = os.path.join(path, _ANY_NAME) if _is_folder(path) else os.fspath(path)
        return bool(denied.rule_for_name(name))

    yield from filter(is_denied, {*starts, *layout.places})
    searched = {start for start in starts if layout.shows(start) and not is_denied(start)}
    for start in searched:
        if searched.isdisjoint(start.parents):
            yield from _search(start, is_denied, passed_over)


def _is_folder(path: Path | os.DirEntry[str]) -> bool:
    try:
        return path.is_dir()
    except OSError:
        return False


def _search(
    folder: Path, is_wanted: Callable[[os.DirEntry[str]], bool], passed_over: Sequence[str]
) -> Iterator[Path]:
    """Yield the wanted paths below a folder. No link is followed, and no match is entered."""
    waiting = [str(folder)]
    while waiting:
        try:
            entries = list(os.scandir(waiting.pop()))
        except OSError:
            continue
        for entry in entries:
            if is_wanted(entry):
                yield Path(entry)
            elif entry.is_dir(follow_symlinks=False) and entry.name not in (".git", *passed_over):
                waiting.append(entry.path)
