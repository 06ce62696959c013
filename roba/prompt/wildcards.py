"""The files that a pattern of `--attach` stands for."""

import os
import re
from collections.abc import Mapping
from functools import cache
from itertools import takewhile
from pathlib import Path

from roba.prompt.git_context import Git
from roba.system.files import real
from roba.system.git import find_root, without_git_variables
from roba.system.process import Tick


def named_part(pattern: str, base: Path) -> Path:
    """Return the path that a pattern spells out before its first wildcard."""
    path = Path(os.path.expanduser(pattern))
    if os.path.isfile(base / path):
        return base / path
    return base.joinpath(*takewhile(lambda part: not re.search(r"[*?[]", part), path.parts))


def without_ignored(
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
