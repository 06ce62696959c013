"""Builds the `Change` that the options ask for: its base, its files, its rules and its intent."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from roba.errors import UsageError
from roba.vet.change import base as bases
from roba.vet.change import kinds
from roba.vet.change.base import Base, base_before_patch
from roba.vet.change.capture import Capture, CaptureScope, capture_index, capture_worktree
from roba.vet.change.diff import FileDiff, changed_files
from roba.vet.change.generated import GeneratedFiles
from roba.vet.change.hunks import diff_limit, with_hunks
from roba.vet.change.pathspecs import PathspecMatcher, checked_excludes, from_root, team_excludes
from roba.vet.change.repository import ScratchRepository
from roba.vet.change.rules import RuleLoader, Rules
from roba.vet.change.snapshot import Snapshot
from roba.vet.config.options import Options
from roba.vet.result.coverage import SkipReason

_NAMES_SHOWN = 20
_SECRET_NOTES = {
    SkipReason.SECRET: "skipped as untracked secrets: {}",
    SkipReason.TRACKED_SECRET: "git tracks these, but they are named like secrets, so no model "
    "got them: {}. Untrack them, or pass their paths to have them read",
    None: "sent to the model, though named like secrets: {}",
}
_MOST_COMMITS, _MESSAGE_LENGTH, _ALL_LENGTH = 50, 2000, 8000


@dataclass(frozen=True)
class Change:
    """The frozen change under review, with snapshots of the files before and after it."""

    kind: str
    """`worktree`, `staged` or `commit`."""
    base: Base
    head: str | None
    """None before the first commit."""
    index_tree: str | None
    trusted: Snapshot
    """Where rules and dismissals come from: the base branch, or in a survey the head."""
    before: Snapshot
    after: Snapshot
    files: dict[str, FileDiff]
    """In a survey, every file, and none has hunks."""
    skip_reasons: dict[str, SkipReason]
    """The changed files that no model will see."""
    withheld: dict[str, SkipReason]
    """What no tool shows, changed or not: it is excluded, or `after` lacks its content."""
    rules: Rules
    intent: str
    """The task and the commit messages. It is untrusted."""
    notes: list[str]

    @property
    def readable(self) -> list[FileDiff]:
        """The changed files that models will read."""
        return [file for path, file in self.files.items() if path not in self.skip_reasons]


def select_change(repo: ScratchRepository, options: Options) -> Change:
    """Find the base, snapshot the files, and diff those that the options select."""
    notes: list[str] = []
    kind, head = _head(repo, options)
    base, binaries = _base(repo, options, head, notes)
    before = Snapshot(repo, base.revision)
    tip = head if options.is_survey else base.tip
    trusted = Snapshot(repo, tip) if tip and tip != base.revision else before
    rule_loader = RuleLoader(trusted, options, notes)
    teams = team_excludes(repo, rule_loader.file.excludes)
    excludes = checked_excludes(repo, options.excludes) + teams
    wanted = CaptureScope(from_root(repo, options.paths), excludes, diff_limit(options))
    capture = _capture(repo, kind, head, wanted)
    if not (options.base or options.staged or options.uncommitted_only or options.patch):
        bases.require_history(repo, base, head, capture.tree, notes.append)
    after, matcher = Snapshot(repo, capture.tree), PathspecMatcher(repo, base.revision, capture)
    capture.left_out.update(
        {path: SkipReason.BINARY for path in binaries if path not in after.entries}
    )
    withheld = _tracked_secrets(before, after, wanted.paths) | capture.left_out
    withheld |= dict.fromkeys(
        matcher.changed(excludes) | matcher.present(excludes), SkipReason.EXCLUDED
    )
    chosen = matcher.chosen(options.paths, wanted.paths) if options.paths else None
    changed = list(changed_files(repo, base.revision, capture.tree))
    _require_distinct_names(changed)
    files = _selected_files(changed, withheld, chosen)
    skip_reasons = {
        path: withheld[path] for path in capture.left_out if chosen is None or path in chosen
    }
    if not options.is_survey:
        files, skip_reasons = _without_generated(trusted, files, skip_reasons, wanted.paths, notes)
        files = with_hunks(repo, files, wanted.diff_bytes)
    skip_reasons = {
        file.path: file.skip_reason for file in files if file.skip_reason
    } | skip_reasons
    unread = {
        path: skip_reason
        for path, skip_reason in skip_reasons.items()
        if skip_reason is SkipReason.PAST_LIMIT
    }
    if unread and capture.index_tree:
        after = after.with_files_of(Snapshot(repo, capture.index_tree), unread)
    read = [
        path
        for file in files
        if file.path not in skip_reasons
        for path in (file.path, file.old_path)
    ]
    edited = set() if options.is_survey else {file.path for file in changed}
    rules = rule_loader.rules_for(read, edited, after)
    notes += [
        *matcher.unused_exclude_notes(teams),
        *_secret_notes(files, skip_reasons),
        *_masked_notes(capture),
    ]
    return Change(
        kind=kind,
        base=base,
        head=head,
        index_tree=capture.index_tree,
        trusted=trusted,
        before=before,
        after=after,
        files={file.path: file for file in files},
        skip_reasons=skip_reasons,
        withheld=withheld | unread,
        rules=rules,
        intent=intent_of(repo, options, base, head),
        notes=notes,
    )


def _head(repo: ScratchRepository, options: Options) -> tuple[str, str | None]:
    """Return the kind of change, and the commit that it ends at or builds on."""
    if options.head or options.patch:
        return "commit", bases.require_commit(repo, options.head or "HEAD", "--head")
    return "staged" if options.staged else "worktree", repo.commit("HEAD")


def _base(
    repo: ScratchRepository, options: Options, head: str | None, notes: list[str]
) -> tuple[Base, list[str]]:
    """Return the base, and with `--patch` the files that the patch calls binary."""
    if options.patch and head:
        return base_before_patch(repo, options.patch, head)
    merging = None if options.head else repo.commit("MERGE_HEAD")
    tips = [commit for commit in (head, merging) if commit]
    if options.base:
        return bases.named_base(repo, options.base, tips), []
    if options.is_survey or not head:
        return Base(repo.empty_tree, "the beginning"), []
    if options.staged or options.uncommitted_only:
        return Base(head, "HEAD"), []
    return bases.default_base(repo, tips, notes.append), []


def _capture(repo: ScratchRepository, kind: str, head: str | None, wanted: CaptureScope) -> Capture:
    if kind == "worktree":
        return capture_worktree(repo, wanted)
    if kind == "commit":
        tree = repo.text("rev-parse", "--verify", f"{head}^{{tree}}")
        return Capture(tree, tree, {})
    if not (staged := capture_index(repo)):
        raise UsageError("--staged: the index has conflicts; resolve them first")
    return Capture(staged, staged, {})


def _require_distinct_names(files: list[FileDiff]) -> None:
    """Raise if two paths look alike once their bytes that are not UTF-8 are escaped."""
    for path, count in Counter(file.path for file in files).items():
        if count > 1:
            raise UsageError(f"two changed files are both shown as {path}; rename one")


def _selected_files(
    files: Iterable[FileDiff], left_out: dict[str, SkipReason], chosen: set[str] | None
) -> list[FileDiff]:
    """Return the files in `chosen`, or all, with the skip reasons of `left_out` set."""

    def conceals(file: FileDiff) -> bool:
        """Return whether a rename would show a withheld file, or hide that source is gone."""
        return file.old_path in left_out or (file.path in left_out and kinds.is_code(file.old_path))

    return [
        replace(file, skip_reason=left_out.get(file.path))
        for changed in files
        for file in (changed.unpaired() if conceals(changed) else [changed])
        if chosen is None or chosen & {file.path, file.old_path}
    ]


def _without_generated(
    trusted: Snapshot,
    files: list[FileDiff],
    skip_reasons: dict[str, SkipReason],
    named: list[str],
    notes: list[str],
) -> tuple[list[FileDiff], dict[str, SkipReason]]:
    """Replace generated files with summaries, except those that the user named."""
    generated = GeneratedFiles(
        trusted, {*skip_reasons, *(p for f in files for p in (f.path, f.old_path))}
    )
    bulk = [
        p
        for p, skip_reason in skip_reasons.items()
        if skip_reason.is_failure and generated.is_declared(p)
    ]
    files = [file if file.path in named else generated.summarised(file) for file in files]
    notes += generated.notes
    return files, skip_reasons | {path: SkipReason.GENERATED for path in bulk if path not in named}


def _masked_notes(capture: Capture) -> list[str]:
    names = ", ".join(capture.masked[:20])
    return [f"a sandbox hides {names}, so an edit that is not staged is not seen"] if names else []


def _tracked_secrets(before: Snapshot, after: Snapshot, named: list[str]) -> dict[str, SkipReason]:
    """Return the tracked files to withhold as secrets. Source and named files are not."""
    return {
        path: SkipReason.TRACKED_SECRET
        for path in filter(kinds.is_secret, before.entries.keys() | after.entries.keys())
        if not (path in named or kinds.is_code(path) or (after.text(path) or "").startswith("#!"))
    }


def _secret_notes(files: list[FileDiff], skip_reasons: dict[str, SkipReason]) -> list[str]:
    fates = {f.path: None for f in files if f.hunks and kinds.is_secret(f.path)} | skip_reasons
    return [
        wording.format(", ".join(paths[:_NAMES_SHOWN]))
        for fate, wording in _SECRET_NOTES.items()
        if (paths := sorted(path for path in fates if fates[path] is fate))
    ]


def intent_of(repo: ScratchRepository, options: Options, base: Base, head: str | None) -> str:
    """Return the stated intent of the change: `--task`, then its commit messages."""
    if not head or options.patch or options.is_survey:
        return options.task
    form = ("--format=%B%x00", "--no-commit-header", "--encoding=UTF-8", "--no-merges")
    span = (f"--max-count={_MOST_COMMITS}", "--reverse", head, f"^{base.revision}", "--")
    messages = list(filter(None, map(str.strip, repo.text("rev-list", *form, *span).split("\0"))))
    share = min(_MESSAGE_LENGTH, _ALL_LENGTH // max(len(messages), 1))
    commits = (f"Commit: {message[:share]}" for message in messages)
    return "\n\n".join(filter(None, [options.task.strip(), *commits]))
