"""From the options to the change."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from roba.errors import UsageError
from roba.vet.change import base as bases
from roba.vet.change.base import Base
from roba.vet.change.capture import Capture, capture_index, capture_worktree
from roba.vet.change.diff import FileChange, changed_files, changed_paths, with_hunks
from roba.vet.change.pathspecs import Matcher, checked_excludes
from roba.vet.change.repository import Workspace
from roba.vet.change.snapshot import Snapshot
from roba.vet.config.options import Options
from roba.vet.result.coverage import Gap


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
    withheld: dict[str, Gap]
    """What no tool shows, changed or not: it is excluded, or `after` lacks its content."""

    @property
    def readable(self) -> list[FileChange]:
        return [file for path, file in self.files.items() if path not in self.gaps]


def select_change(workspace: Workspace, options: Options) -> Change:
    excludes = checked_excludes(workspace, options.excludes)
    kind, head, capture = _capture(workspace, options, excludes)
    if options.patch and head:
        base, binaries = bases.base_before_patch(workspace, options.patch, head)
        capture.left_out.update(dict.fromkeys(binaries, Gap.BINARY))
    else:
        base = _base(workspace, options, head, capture.tree)
    matcher = Matcher(workspace, base.revision, capture)
    chosen = matcher.chosen(options.paths) if options.paths else None
    left_out = capture.left_out | dict.fromkeys(matcher.changed(excludes), Gap.EXCLUDED)
    files = _files(changed_files(workspace, base.revision, capture.tree), left_out, chosen)
    files = files if options.is_survey else with_hunks(workspace, files)
    gaps = {p: left_out[p] for p in capture.left_out if chosen is None or p in chosen}
    return Change(
        kind=kind,
        base=base,
        head=head,
        index_tree=capture.index_tree,
        before=Snapshot(workspace, base.revision),
        after=Snapshot(workspace, capture.tree),
        files={file.path: file for file in files},
        gaps=gaps | {file.path: file.gap for file in files if file.gap},
        withheld=left_out | dict.fromkeys(matcher.present(excludes), Gap.EXCLUDED),
    )


def _capture(
    workspace: Workspace, options: Options, excludes: list[str]
) -> tuple[str, str | None, Capture]:
    if options.head or options.patch:
        head = bases.require_commit(workspace, options.head or "HEAD", "--head")
        tree = workspace.text("rev-parse", f"{head}^{{tree}}")
        return "commit", head, Capture(tree, tree, {})
    if not options.staged:
        return "worktree", workspace.commit("HEAD"), capture_worktree(workspace, excludes)
    if not (staged := capture_index(workspace)):
        raise UsageError("--staged: the index has conflicts; resolve them first")
    return "staged", workspace.commit("HEAD"), Capture(staged, staged, {})


def _base(workspace: Workspace, options: Options, head: str | None, tree: str) -> Base:
    merging = None if options.head else workspace.commit("MERGE_HEAD")
    tips = [commit for commit in (head, merging) if commit]
    if options.base:
        return bases.named_base(workspace, options.base, tips)
    if options.is_survey or not head:
        return Base(workspace.empty_tree, "the beginning")
    if options.staged or options.uncommitted_only:
        return Base(head, "HEAD")
    base = bases.best_base(workspace, tips)
    # Such a clone takes whatever it checked out for the main branch.
    is_blind = base.revision == head and not workspace.commit(f"{head}^")
    if is_blind and bases.is_shallow(workspace) and not changed_paths(workspace, head, tree, []):
        raise UsageError(f"there is no history to compare the head with. {bases.DEEPEN}")
    return base


def _files(
    files: Iterable[FileChange], left_out: dict[str, Gap], chosen: set[str] | None
) -> list[FileChange]:
    return [
        replace(file, gap=left_out.get(file.path))
        for changed in files
        # The diff of a rename would show what the excluded file held.
        for file in (changed.unpaired() if changed.old_path in left_out else [changed])
        if chosen is None or chosen & {file.path, file.old_path}
    ]
