"""From the options to the change."""

import os
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from roba.errors import UsageError
from roba.git import GitError
from roba.vet.change import base as bases
from roba.vet.change.base import Base
from roba.vet.change.capture import Capture, capture_index, capture_worktree
from roba.vet.change.diff import FileChange, changed_files, changed_paths, with_hunks
from roba.vet.change.repository import Workspace
from roba.vet.change.snapshot import Snapshot
from roba.vet.coverage import Gap
from roba.vet.options import Options


@dataclass(frozen=True)
class Change:
    kind: str
    """`worktree`, `staged` or `commit`."""
    base: Base
    head: str | None
    """None before the first commit."""
    index_tree: str | None
    before: Snapshot
    after: Snapshot
    files: dict[str, FileChange]
    """In a survey, every file, and none has hunks."""
    gaps: dict[str, Gap]
    """The changed files that no model will see."""

    @property
    def readable(self) -> list[FileChange]:
        return [file for path, file in self.files.items() if path not in self.gaps]


def select_change(workspace: Workspace, options: Options) -> Change:
    head = workspace.commit("HEAD")
    if options.head or options.patch:
        kind, head = "commit", bases.require_commit(workspace, options.head or "HEAD", "--head")
        tree = workspace.text("rev-parse", f"{head}^{{tree}}")
        capture = Capture(tree, tree, {})
    elif options.staged:
        if not (staged := capture_index(workspace)):
            raise UsageError("--staged: the index has conflicts; resolve them first")
        kind, capture = "staged", Capture(staged, staged, {})
    else:
        kind, capture = "worktree", capture_worktree(workspace)
    if options.patch and head:
        base, binaries = bases.base_before_patch(workspace, options.patch, head)
        capture.left_out.update(dict.fromkeys(binaries, Gap.BINARY))
    else:
        base = _base(workspace, options, head, capture.tree)
    files, gaps = _files(workspace, options, base.revision, capture)
    before, after = Snapshot(workspace, base.revision), Snapshot(workspace, capture.tree)
    return Change(kind, base, head, capture.index_tree, before, after, files, gaps)


def _base(workspace: Workspace, options: Options, head: str | None, tree: str) -> Base:
    if options.base:
        return bases.named_base(workspace, options.base, head)
    if options.is_survey or not head:
        return Base(workspace.empty_tree, "the beginning")
    if options.staged or options.uncommitted_only:
        return Base(head, "HEAD")
    base = bases.best_base(workspace, head)
    # Such a clone takes whatever it checked out for the main branch.
    is_blind = base.revision == head and not workspace.commit(f"{head}^")
    if is_blind and bases.is_shallow(workspace) and not changed_paths(workspace, head, tree, []):
        raise UsageError(f"there is no history to compare the head with. {bases.DEEPEN}")
    return base


def _files(
    workspace: Workspace, options: Options, base: str, capture: Capture
) -> tuple[dict[str, FileChange], dict[str, Gap]]:
    def matching(pathspecs: list[str], start: str = base) -> set[str]:
        try:
            found = changed_paths(workspace, start, capture.tree, pathspecs) if pathspecs else set()
        except GitError as problem:
            raise UsageError(f"check the paths and excludes: {problem}") from None
        return found | {path for path in capture.left_out if _matches(path, pathspecs)}

    wanted = [_from_root(workspace, path) for path in options.paths]
    for typed, pathspec in zip(options.paths, wanted, strict=True):
        if not (matching([pathspec]) or matching([pathspec], workspace.empty_tree)):
            raise UsageError(f"`{typed}` matches no file of the repository; check its spelling")
    chosen, excluded = matching(wanted), matching(options.excludes)
    files = [
        replace(
            file, gap=Gap.EXCLUDED if file.path in excluded else capture.left_out.get(file.path)
        )
        for file in changed_files(workspace, base, capture.tree)
        if not wanted or chosen & {file.path, file.old_path}
    ]
    files = files if options.is_survey else with_hunks(workspace, files)
    gaps = {
        path: Gap.EXCLUDED if path in excluded else gap
        for path, gap in capture.left_out.items()
        if not wanted or path in chosen
    }
    return {f.path: f for f in files}, gaps | {f.path: f.gap for f in files if f.gap}


def _from_root(workspace: Workspace, path: str) -> str:
    if path.startswith(":"):
        return path
    target = Path(os.path.normpath(workspace.cwd.resolve() / path))
    if not target.is_relative_to(workspace.root):
        raise UsageError(f"`{path}` is outside the repository")
    return str(target.relative_to(workspace.root))


def _matches(path: str, pathspecs: list[str]) -> bool:
    """For the files that were left out of the tree, where git cannot match them."""
    return any(
        spec == "." or fnmatchcase(path, spec) or path.startswith(spec.rstrip("/") + "/")
        for spec in pathspecs
    )
