"""Validates and matches the user's paths and excludes. Git does all the matching."""

import os
import re
from pathlib import Path

from roba.errors import ConfigError, UsageError
from roba.system.git import GitError
from roba.vet.change.capture import Capture
from roba.vet.change.diff import changed_paths
from roba.vet.change.repository import ScratchRepository, path_name
from roba.vet.change.team_file import TEAM_FILE

_NEGATION = re.compile(r"^:([!^]:?|\(exclude\))")


def checked_excludes(repo: ScratchRepository, typed: list[str]) -> list[str]:
    """Validate excludes, and strip git's own negation, so that `:!vendor` excludes `vendor`."""
    pathspecs = [_NEGATION.sub("", pathspec) for pathspec in typed]
    _require_valid(repo, pathspecs)
    return pathspecs


def team_excludes(repo: ScratchRepository, written: list[str]) -> list[str]:
    """Validate the team's excludes, in which a leading slash is the root, as in `.gitignore`."""
    try:
        return checked_excludes(repo, [each.lstrip("/") for each in written])
    except UsageError as problem:
        raise ConfigError(f"{TEAM_FILE} at the base: {problem}") from None


def from_root(repo: ScratchRepository, typed: list[str]) -> list[str]:
    """Turn paths typed in the current folder into valid pathspecs from the repository's root."""
    pathspecs = [_from_root(repo, path) for path in typed]
    _require_valid(repo, pathspecs)
    return pathspecs


class PathspecMatcher:
    """Matches pathspecs against a captured change, including the files left out of it."""

    def __init__(self, repo: ScratchRepository, base: str, capture: Capture) -> None:
        self._repo, self._base, self._capture = repo, base, capture
        self._index_of_left_out = {"GIT_INDEX_FILE": str(repo.scratch.folder / "left-out")}

    def changed(self, pathspecs: list[str]) -> set[str]:
        """Return the changed files that the pathspecs match."""
        if not pathspecs:
            return set()
        in_tree = changed_paths(self._repo, self._base, self._capture.tree, pathspecs)
        return in_tree | self._left_out(pathspecs)

    def present(self, pathspecs: list[str]) -> set[str]:
        """Return the files of the captured tree that the pathspecs match, changed or not."""
        start, tree = self._repo.empty_tree, self._capture.tree
        return changed_paths(self._repo, start, tree, pathspecs) if pathspecs else set()

    def unused_exclude_notes(self, pathspecs: list[str]) -> list[str]:
        """Return a warning for each of the team's excludes that matches no file."""
        idle = (each for each in pathspecs if not (self.present([each]) or self.changed([each])))
        return [
            f"the exclude `{each}` in {TEAM_FILE} has no effect: it matches no file"
            for each in idle
        ]

    def chosen(self, typed: list[str], pathspecs: list[str]) -> set[str]:
        """Return the changed files that the user's paths select.

        A path that matches no file raises an error, so that a typo cannot pass for a clean review.
        """
        chosen = self.changed(pathspecs)
        known = chosen | self.present([each for each in pathspecs if each not in chosen])
        for path, each in zip(typed, pathspecs, strict=True):
            if not (each in known or self.changed([each]) or self.present([each])):
                raise UsageError(
                    f"`{path}` matches no file, or only ignored ones; check its spelling. "
                    "A revision goes after --base or --head."
                )
        return chosen

    def _left_out(self, pathspecs: list[str]) -> set[str]:
        """Match the files that are in no tree, by putting them in an index of their own."""
        repo, index = self._repo, self._index_of_left_out
        if not self._capture.left_out:
            return set()
        if not os.path.exists(index["GIT_INDEX_FILE"]):
            rows = (f"160000 {repo.empty_tree}\t{path}\0" for path in self._capture.left_out)
            repo.run("update-index", "-z", "--index-info", stdin="".join(rows).encode(), **index)
        return set(map(path_name, repo.fields("ls-files", "--", *pathspecs, **index)))


def _require_valid(repo: ScratchRepository, pathspecs: list[str]) -> None:
    try:
        if pathspecs:
            changed_paths(repo, repo.empty_tree, repo.empty_tree, pathspecs)
    except GitError as problem:
        raise UsageError(f"check the paths and excludes: {problem}") from None


def _from_root(repo: ScratchRepository, path: str) -> str:
    if path.startswith(":"):
        return path
    target = Path(os.path.normpath(repo.cwd.resolve() / path))
    # The way to the repository may lead through a link. Within it, a link is a file.
    for start in reversed((target, *target.parents)):
        if Path(os.path.realpath(start)) == repo.root:
            return str(target.relative_to(start))
    raise UsageError(f"`{path}` is outside the repository")
