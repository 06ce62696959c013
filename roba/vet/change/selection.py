"""Builds the `Change` that the options ask for: its base, its files, its rules and its intent."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from roba.errors import UsageError
from roba.vet.change import base as bases
from roba.vet.change import kinds
from roba.vet.change.base import Base, base_before_patch
from roba.vet.change.capture import Capture, CaptureScope, capture_index, capture_worktree
from roba.vet.change.diff import DiffLine, FileDiff, changed_files
from roba.vet.change.generated import GeneratedFiles
from roba.vet.change.hunks import diff_limit, with_hunks
from roba.vet.change.masking import masked
from roba.vet.change.pathspecs import PathspecMatcher, checked_excludes, from_root, team_excludes
from roba.vet.change.repository import ScratchRepository
from roba.vet.change.rules import RuleLoader, Rules
from roba.vet.change.snapshot import Snapshot, TreeEntry, read_entry
from roba.vet.config.options import Options
from roba.vet.lines import lines_of
from roba.vet.result.coverage import SkipReason

_NAMES_SHOWN = 20
_MOST_COMMITS, _MESSAGE_LENGTH, _ALL_LENGTH = 50, 2000, 8000


@dataclass(frozen=True)
class Change:
    """The frozen change under review, with snapshots of the files before and after it."""

    kind: str
    """`worktree`, `staged` or `commit`."""
    base: Base
    head: str | None
    """None before the first commit."""
    branch: str | None
    """The branch that is checked out."""
    paths: list[str]
    """The pathspecs that limit the review, counted from the root."""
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
    before.secrets = after.secrets = _tracked_secrets(before, after, wanted.paths)
    withheld = dict.fromkeys(after.secrets, SkipReason.TRACKED_SECRET) | capture.left_out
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
        files, skip_reasons = _diffed(trusted, files, skip_reasons, wanted)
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
        *_secret_notes(files, skip_reasons, after.secrets),
        *_masked_notes(capture),
    ]
    return Change(
        kind=kind,
        base=base,
        head=head,
        branch=repo.branch(),
        paths=wanted.paths,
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


def _diffed(
    trusted: Snapshot,
    files: list[FileDiff],
    skip_reasons: dict[str, SkipReason],
    wanted: CaptureScope,
) -> tuple[list[FileDiff], dict[str, SkipReason]]:
    """Give each file its hunks: masked for a secret, and for a generated file only if small.

    A file that the user names is read in full. Also return `skip_reasons`, in which a generated
    file that was too large to capture is no longer a failure.
    """
    repo, named, limit = trusted.repo, wanted.paths, wanted.diff_bytes
    secrets = {file.path for file in files if file.skip_reason is SkipReason.TRACKED_SECRET}
    files = [replace(file, skip_reason=None) if file.path in secrets else file for file in files]
    generated = GeneratedFiles(
        trusted, {*skip_reasons, *(p for f in files for p in (f.path, f.old_path))}
    )
    bulk = [
        f for f in files if not (f.skip_reason or f.path in named) and generated.is_generated(f)
    ]
    done = {file.path: file for file in generated.with_hunks(bulk, limit)} if bulk else {}
    for file in with_hunks(repo, [file for file in files if file.path not in done], limit):
        is_named = file.path in named and not file.skip_reason
        reason = None if is_named or file.path in skip_reasons else generated.opaque_code(file)
        done[file.path] = replace(file, hunks=(), skip_reason=reason) if reason else file
    done |= {path: _with_values_masked(repo, done[path]) for path in secrets}
    uncaptured = {
        path: SkipReason.GENERATED
        for path, reason in skip_reasons.items()
        if reason in (SkipReason.OPAQUE_SOURCE, SkipReason.PAST_LIMIT)
        and path not in named
        and generated.is_declared(path)
    }
    return [done[file.path] for file in files], skip_reasons | uncaptured


def _with_values_masked(repo: ScratchRepository, file: FileDiff) -> FileDiff:
    """Replace each line of a secret file's hunks with the same line of its masked text."""

    def lines(entry: TreeEntry) -> list[str]:
        text = read_entry(repo, entry, file.path)
        return [] if isinstance(text, SkipReason) else lines_of(masked(file.path, text))

    def masked_row(row: DiffLine) -> str:
        sign = row.line[0]
        side, number = (old, row.old) if sign == "-" else (new, row.new)
        return row.line if sign == "\\" else sign + "".join(side[number - 1 : number])

    old, new = lines(file.old), lines(file.new)
    hunks = [hunk._replace(lines=list(map(masked_row, hunk.rows()))) for hunk in file.hunks]
    return replace(file, hunks=hunks, digest="named like a secret, so roba masked its values")


def _masked_notes(capture: Capture) -> list[str]:
    names = ", ".join(capture.masked[:20])
    return [f"a sandbox hides {names}, so an edit that is not staged is not seen"] if names else []


def _tracked_secrets(before: Snapshot, after: Snapshot, named: list[str]) -> set[str]:
    """Return the tracked files that are named like secrets, except those that the user named."""
    return set(filter(kinds.is_secret, before.entries.keys() | after.entries.keys())) - set(named)


def _secret_notes(
    files: list[FileDiff], skip_reasons: dict[str, SkipReason], secrets: Collection[str]
) -> list[str]:
    """Say what became of each file that is named like a secret."""
    read = {file.path for file in files if file.hunks and kinds.is_secret(file.path)}
    fates = {
        "skipped as untracked secrets": {
            path for path, reason in skip_reasons.items() if reason is SkipReason.SECRET
        },
        "git tracks these, but they are named like secrets, so their values were masked": (
            read.intersection(secrets)
        ),
        "sent to the model, though named like secrets": read.difference(secrets),
    }
    return [
        f"{fate}: {', '.join(sorted(paths)[:_NAMES_SHOWN])}"
        for fate, paths in fates.items()
        if paths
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
