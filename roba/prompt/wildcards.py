"""Expand a pattern of `--attach` or `--each`, without ignored and withheld files."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from roba.prompt.git_context import Git
from roba.system.files import matching_files, real
from roba.system.git import GitError, find_root, without_git_variables
from roba.system.process import Tick


class Matches(NamedTuple):
    """The files that a pattern matches, sorted by what becomes of them."""

    kept: list[Path]
    ignored: list[Path]
    withheld: list[Path]
    warning: str | None
    """Set if git could not say what it ignores."""
    problem: str | None
    """Why no file is kept, if none is."""


def expand(
    pattern: str,
    base: Path,
    environ: Mapping[str, str],
    is_withheld: Callable[[Path], bool],
    tick: Tick = lambda: None,
) -> Matches:
    """Match a pattern, starting at `base`. A file that it names outright is always kept."""
    top = named_part(pattern, base)
    if os.path.isfile(top) and (found := matching_files(pattern, base)):
        return Matches(found, [], [], None, None)
    found, warning, problem = matching_files(pattern, base), None, None
    try:
        wanted = _without_ignored(found, top, environ, tick)
    except GitError as error:
        wanted, warning = found, f"{pattern} may take files that git ignores, since {error}"
    withheld = set(filter(is_withheld, wanted))
    kept = [path for path in wanted if path not in withheld]
    if not found:
        is_folder = os.path.isdir(base / os.path.expanduser(pattern))
        hint = f"; for a folder's files, write '{Path(pattern, '**')}'" if is_folder else ""
        problem = f"no file matches {pattern}{hint}"
    elif not kept:
        reason = "the policy withholds" if wanted else "git ignores"
        problem = f"{reason} every file that matches {pattern}; name one outright"
    return Matches(kept, sorted({*found} - {*wanted}), sorted(withheld), warning, problem)


def named_part(pattern: str, base: Path) -> Path:
    """Return the path that a pattern spells out before its first wildcard."""
    path = Path(os.path.expanduser(pattern))
    if os.path.isfile(base / path):
        return base / path
    return base.joinpath(*takewhile(lambda part: not re.search(r"[*?[]", part), path.parts))


def _without_ignored(
    paths: list[Path], top: Path, environ: Mapping[str, str], tick: Tick
) -> list[Path]:
    """Return the paths that git does not ignore.

    All are under `top`, which the user named. So if git ignores `top` itself, they all stay.
    """

    @cache
    def ignored_in(folder: Path) -> set[Path]:
        is_root = os.path.lexists(folder / ".git")
        git = Git(folder, without_git_variables(environ), tick)
        if is_root or (folder == top and find_root(real(top)) and not git.ignores_folder()):
            return git.ignored_paths()
        return set()

    def is_ignored(path: Path) -> bool:
        tick()
        folders = [folder for folder in path.parents if len(folder.parts) >= len(top.parts)]
        # Each repository on the way down has a say.
        return any(not ignored_in(each).isdisjoint([path, *folders]) for each in folders[::-1])

    return [path for path in paths if not is_ignored(path)]
