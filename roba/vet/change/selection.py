"""From the options to the change."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from roba.errors import UsageError
from roba.vet.change import base as bases
from roba.vet.change import kinds
from roba.vet.change.base import Base, base_before_patch
from roba.vet.change.capture import Capture, Wanted, capture_index, capture_worktree
from roba.vet.change.diff import FileChange, changed_files
from roba.vet.change.generated import Generated
from roba.vet.change.hunks import diff_limit, with_hunks
from roba.vet.change.pathspecs import Matcher, checked_excludes, from_root, team_excludes
from roba.vet.change.repository import Workspace
from roba.vet.change.rules import Rulebook, Rules
from roba.vet.change.snapshot import Snapshot
from roba.vet.config.options import Options
from roba.vet.result.coverage import Gap

_NAMES_SHOWN = 20
_SECRET_NOTES = {
    Gap.SECRET: "skipped as untracked secrets: {}",
    Gap.TRACKED_SECRET: "git tracks these, but they are named like secrets, so no model got them: "
    "{}. Untrack them, or pass their paths to have them read",
    None: "sent to the model, though named like secrets: {}",
}
_MOST_COMMITS, _MESSAGE_LENGTH, _ALL_LENGTH = 50, 2000, 8000


@dataclass(frozen=True)
class Change:
    kind: str
    """`worktree`, `staged` or `commit`."""
    base: Base
    head: str | None
    """None before the first commit."""
    index_tree: str | None
    trusted: Snapshot
    """The revision whose word on the review counts: the base's branch, or in a survey the head."""
    before: Snapshot
    after: Snapshot
    files: dict[str, FileChange]
    """In a survey, every file, and none has hunks."""
    gaps: dict[str, Gap]
    """The changed files that no model will see."""
    withheld: dict[str, Gap]
    """What no tool shows, changed or not: it is excluded, or `after` lacks its content."""
    rules: Rules
    intent: str
    """The task and the commit messages. It is untrusted."""
    notes: list[str]

    @property
    def readable(self) -> list[FileChange]:
        return [file for path, file in self.files.items() if path not in self.gaps]


def select_change(workspace: Workspace, options: Options) -> Change:
    notes: list[str] = []
    kind, head = _head(workspace, options)
    base, binaries = _base(workspace, options, head, notes)
    before = Snapshot(workspace, base.revision)
    tip = head if options.is_survey else base.tip
    trusted = Snapshot(workspace, tip) if tip and tip != base.revision else before
    rulebook = Rulebook(trusted, options, notes)
    teams = team_excludes(workspace, rulebook.file.excludes)
    excludes = checked_excludes(workspace, options.excludes) + teams
    wanted = Wanted(from_root(workspace, options.paths), excludes, diff_limit(options))
    capture = _capture(workspace, kind, head, wanted)
    if not (options.base or options.staged or options.uncommitted_only or options.patch):
        bases.require_history(workspace, base, head, capture.tree, notes.append)
    after, matcher = Snapshot(workspace, capture.tree), Matcher(workspace, base.revision, capture)
    capture.left_out.update({path: Gap.BINARY for path in binaries if path not in after.entries})
    withheld = _tracked_secrets(before, after, wanted.paths) | capture.left_out
    withheld |= dict.fromkeys(matcher.changed(excludes) | matcher.present(excludes), Gap.EXCLUDED)
    chosen = matcher.chosen(options.paths, wanted.paths) if options.paths else None
    changed = list(changed_files(workspace, base.revision, capture.tree))
    _require_distinct_names(changed)
    files = _files(changed, withheld, chosen)
    gaps = {path: withheld[path] for path in capture.left_out if chosen is None or path in chosen}
    if not options.is_survey:
        files, gaps = _without_generated(trusted, files, gaps, wanted.paths, notes)
        files = with_hunks(workspace, files, wanted.diff_bytes)
    gaps = {file.path: file.gap for file in files if file.gap} | gaps
    unread = {path: gap for path, gap in gaps.items() if gap is Gap.PAST_LIMIT}
    if unread and capture.index_tree:
        after = after.with_files_of(Snapshot(workspace, capture.index_tree), unread)
    read = [path for file in files if file.path not in gaps for path in (file.path, file.old_path)]
    edited = set() if options.is_survey else {file.path for file in changed}
    rules = rulebook.rules_for(read, edited, after)
    notes += [*matcher.idle_excludes(teams), *_secret_notes(files, gaps), *_masked(capture)]
    return Change(
        kind=kind,
        base=base,
        head=head,
        index_tree=capture.index_tree,
        trusted=trusted,
        before=before,
        after=after,
        files={file.path: file for file in files},
        gaps=gaps,
        withheld=withheld | unread,
        rules=rules,
        intent=intent_of(workspace, options, base, head),
        notes=notes,
    )


def _head(workspace: Workspace, options: Options) -> tuple[str, str | None]:
    if options.head or options.patch:
        return "commit", bases.require_commit(workspace, options.head or "HEAD", "--head")
    return "staged" if options.staged else "worktree", workspace.commit("HEAD")


def _base(
    workspace: Workspace, options: Options, head: str | None, notes: list[str]
) -> tuple[Base, list[str]]:
    """With the files that a patch calls binary."""
    if options.patch and head:
        return base_before_patch(workspace, options.patch, head)
    merging = None if options.head else workspace.commit("MERGE_HEAD")
    tips = [commit for commit in (head, merging) if commit]
    if options.base:
        return bases.named_base(workspace, options.base, tips), []
    if options.is_survey or not head:
        return Base(workspace.empty_tree, "the beginning"), []
    if options.staged or options.uncommitted_only:
        return Base(head, "HEAD"), []
    return bases.best_base(workspace, tips, notes.append), []


def _capture(workspace: Workspace, kind: str, head: str | None, wanted: Wanted) -> Capture:
    if kind == "worktree":
        return capture_worktree(workspace, wanted)
    if kind == "commit":
        tree = workspace.text("rev-parse", "--verify", f"{head}^{{tree}}")
        return Capture(tree, tree, {})
    if not (staged := capture_index(workspace)):
        raise UsageError("--staged: the index has conflicts; resolve them first")
    return Capture(staged, staged, {})


def _require_distinct_names(files: list[FileChange]) -> None:
    """A name that is not UTF-8 is shown with escapes, which another name can spell out."""
    for path, count in Counter(file.path for file in files).items():
        if count > 1:
            raise UsageError(f"two changed files are both shown as {path}; rename one")


def _files(
    files: Iterable[FileChange], left_out: dict[str, Gap], chosen: set[str] | None
) -> list[FileChange]:
    def conceals(file: FileChange) -> bool:
        """As a rename it would show what an excluded file held, or hide that source is gone."""
        return file.old_path in left_out or (file.path in left_out and kinds.is_code(file.old_path))

    return [
        replace(file, gap=left_out.get(file.path))
        for changed in files
        for file in (changed.unpaired() if conceals(changed) else [changed])
        if chosen is None or chosen & {file.path, file.old_path}
    ]


def _without_generated(
    trusted: Snapshot,
    files: list[FileChange],
    gaps: dict[str, Gap],
    named: list[str],
    notes: list[str],
) -> tuple[list[FileChange], dict[str, Gap]]:
    """A file that the user names is read, whatever made it."""
    generated = Generated(trusted, {*gaps, *(p for f in files for p in (f.path, f.old_path))})
    bulk = [p for p, gap in gaps.items() if gap.is_failure and generated.is_declared(p)]
    files = [file if file.path in named else generated.summarised(file) for file in files]
    notes += generated.notes
    return files, gaps | {path: Gap.GENERATED for path in bulk if path not in named}


def _masked(capture: Capture) -> list[str]:
    names = ", ".join(capture.masked[:20])
    return [f"a sandbox hides {names}, so an edit that is not staged is not seen"] if names else []


def _tracked_secrets(before: Snapshot, after: Snapshot, named: list[str]) -> dict[str, Gap]:
    """Those to withhold. Source is read whatever its name, and so is a file that the user names."""
    return {
        path: Gap.TRACKED_SECRET
        for path in filter(kinds.is_secret, before.entries.keys() | after.entries.keys())
        if not (path in named or kinds.is_code(path) or (after.text(path) or "").startswith("#!"))
    }


def _secret_notes(files: list[FileChange], gaps: dict[str, Gap]) -> list[str]:
    fates = {f.path: None for f in files if f.hunks and kinds.is_secret(f.path)} | gaps
    return [
        wording.format(", ".join(paths[:_NAMES_SHOWN]))
        for fate, wording in _SECRET_NOTES.items()
        if (paths := sorted(path for path in fates if fates[path] is fate))
    ]


def intent_of(workspace: Workspace, options: Options, base: Base, head: str | None) -> str:
    if not head or options.patch or options.is_survey:
        return options.task
    form = ("--format=%B%x00", "--no-commit-header", "--encoding=UTF-8", "--no-merges")
    span = (f"--max-count={_MOST_COMMITS}", "--reverse", head, f"^{base.revision}", "--")
    messages = list(
        filter(None, map(str.strip, workspace.text("rev-list", *form, *span).split("\0")))
    )
    share = min(_MESSAGE_LENGTH, _ALL_LENGTH // max(len(messages), 1))
    commits = (f"Commit: {message[:share]}" for message in messages)
    return "\n\n".join(filter(None, [options.task.strip(), *commits]))
