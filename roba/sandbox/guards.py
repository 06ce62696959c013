"""Holding programs to the protected files and the path denials."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from roba.config.source import DEFAULT
from roba.policy import paths
from roba.policy.denied_paths import DeniedPaths
from roba.policy.policy import Folder, Policy
from roba.policy.secrets import withheld_files
from roba.sandbox.layout import Access, Layout, links_on
from roba.sandbox.placeholders import is_placeholder
from roba.system.files import real

_PROTECTED_IN_GIT = ("config", "config.worktree", "commondir", "hooks", "modules")
_HOLDING_HOOKS = (".claude", "hooks")
"""What their links lead to is protected too."""
_PACKAGE_STORES = ("node_modules", "site-packages")
"""An installer must be able to replace these whole."""
_ANY_NAME = "\1" * 99


def protect_folder(layout: Layout, folder: Path) -> list[Path]:
    """Returns the protected files that are there."""
    settings = folder / ".claude"  # it cannot wait for a sweep: claude loads new hooks in mid-run
    if is_placeholder(settings) or (not os.path.lexists(settings) and os.access(folder, os.W_OK)):
        layout.placeholders.append(settings)
    found = list(
        _search(folder, lambda entry: entry.name in paths.PROTECTED_NAMES, _PACKAGE_STORES)
    )
    for path in dict.fromkeys([*(folder / name for name in paths.PROTECTED_NAMES), *found]):
        if path.name == ".git" and path.is_dir():
            _reserve_links(layout, path)
            protect_git_folder(layout, real(path))
        elif path not in layout.placeholders:
            protect(layout, path)
    return [path for path in found if path.name != ".git"]


def protect_git_folder(layout: Layout, folder: Path) -> None:
    for name in _PROTECTED_IN_GIT:
        protect(layout, folder / name)
    if (folder / "worktrees").exists():  # not reserved: another run may make the first one
        protect(layout, folder / "worktrees")


def protect(layout: Layout, path: Path) -> None:
    _reserve_links(layout, path)
    if layout.access(actual := real(path)) is not Access.WRITE:
        return
    if os.path.exists(actual):
        layout.places[actual] = Access.READ
        for link in _links_in(actual) if path.name in _HOLDING_HOOKS else ():
            protect(layout, link)
    elif not any(map(actual.is_relative_to, layout.placeholders)):
        layout.reserved.setdefault(actual, "")


def linked_hooks(folder: Path) -> list[Path]:
    """Where the links among a folder's skills and hooks lead."""
    holders = folder / ".claude", folder / ".git/hooks"
    return [real(path) for holder in holders for path in (holder, *_links_in(holder))]


def _links_in(folder: Path) -> Iterator[Path]:
    return _search(folder, os.DirEntry.is_symlink, ("worktrees", *_PACKAGE_STORES))


def _reserve_links(layout: Layout, path: Path) -> None:
    for link, target in links_on(path).items():
        if layout.access(link) is Access.WRITE:
            layout.reserved[link] = target


def apply_denials(layout: Layout, policy: Policy, granted: Sequence[Path]) -> None:
    """A relative pattern holds in all of `granted`, as it does in every working folder."""
    policy = policy._replace(folders=[*policy.folders, *(Folder(p, DEFAULT) for p in granted)])
    named = {real(area.folder) for rule in policy.deny for area in paths.denied_areas(rule, policy)}
    for tool, access in (("Read", Access.DENIED), ("Write", Access.READ)):
        denied = DeniedPaths(policy, tool, real)
        passed_over = () if access is Access.DENIED else _PACKAGE_STORES
        starts = {path for path in (*granted, *named) if denied.may_lie_in(path)}
        for path in list(_denied_paths(layout, denied, starts, passed_over)):
            if os.path.exists(path):
                _reserve_links(layout, path)
                layout.restrict(real(path), access)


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
        """A folder is, if all that it could hold would be."""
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
    """Follows no link, and looks neither into a match nor into git's folder."""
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
