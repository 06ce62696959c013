"""Compares a review with the findings that are on the pull request already."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from roba.vet.posting.diff import HunkLines
from roba.vet.posting.markers import PostedFinding, scope_of
from roba.vet.result.finding import Finding
from roba.vet.result.matching import KnownFinding, anchors_of, is_no_worse, is_same, pair_up
from roba.vet.result.review import Review

Diff = Mapping[str, list[HunkLines]]
"""The pull request's hunks, by path."""


class Repeat(NamedTuple):
    """The posted finding that a new one repeats."""

    position: int
    is_apt: bool
    """Whether the posted one still describes it: it has the same title, on the same code."""


class Listing(NamedTuple):
    """All the findings that a summary accounts for."""

    reported: list[PostedFinding]
    standing: list[PostedFinding]
    """Those of an earlier review, which an incomplete review cannot replace."""
    gone: list[PostedFinding]
    """Those that were posted, and are no longer reported."""
    fixed: list[PostedFinding]
    """Those that a review with `--since` found to be fixed."""
    unchanged: Collection[str] = ()
    """The keys of the `gone` ones whose code is known to be still there."""

    @property
    def all(self) -> list[PostedFinding]:
        return [*self.reported, *self.standing, *self.gone, *self.fixed]


def listing_of(
    review: Review,
    head: str,
    explained: Collection[str],
    listed: Sequence[PostedFinding],
    threads: Sequence[PostedFinding],
    diff: Diff,
) -> Listing:
    """Work out what became of each finding that was posted before.

    `explained` has the ids of the findings that an inline comment explains. `listed` is from the
    earlier summary's marker, and `threads` is from the markers of the inline comments.
    """
    known = {key for entry in listed for key in entry.threads}
    unlisted = {t.key: t for t in threads if t.scope == scope_of(review) and t.key not in known}
    earlier = [*listed, *(_changed(each, threads=[key]) for key, each in unlisted.items())]
    findings = [*sorted(review.findings, key=lambda each: each.rank), *review.fixed_findings]
    repeated, keys = repeats(findings, earlier, diff), {thread.key for thread in threads}
    now = []
    for finding in findings:
        entry = PostedFinding.listed(finding, head, finding.id in explained)
        inherited = earlier[repeated[finding.id].position].threads if finding.id in repeated else []
        now.append(_changed(entry, threads=sorted({entry.key, *keys.intersection(inherited)})))
    taken = {repeat.position for repeat in repeated.values()}
    rest = [entry for index, entry in enumerate(earlier) if index not in taken]
    if not review.failure:
        rest = [_changed(each, fate="gone") if each.fate == "open" else each for each in rest]
    standing, gone, fixed = (
        [each for each in rest if each.fate == fate] for fate in ("open", "gone", "fixed")
    )
    count = len(review.findings)
    return Listing(
        reported=now[:count],
        standing=standing,
        gone=[_changed(each, explanation="") for each in gone],
        fixed=[_changed(each, fate="fixed", explanation="") for each in now[count:]] + fixed,
        unchanged={e.key for e in gone if e.head == head or _is_shown(e, diff.get(e.file, []))},
    )


def repeats(
    findings: Sequence[Finding], posted: Sequence[KnownFinding], diff: Diff
) -> dict[str, Repeat]:
    """Map the id of each finding that was posted before to the posted finding that it repeats."""
    titles = {finding.title.casefold() for finding in findings}
    # A worse finding on the same code is news, unless it is the old one rated anew.
    olds = [
        each.model_copy(update={"severity": None} if each.title.casefold() in titles else {})
        for each in posted
    ]
    pairs, left = pair_up(findings, olds, is_same), {id(old): n for n, old in enumerate(olds)}
    found = {
        f.id: Repeat(left.pop(id(pairs[f.id])), _has_same_title(f, pairs[f.id]))
        for f in findings
        if f.id in pairs
    }
    for finding in (each for each in findings if each.id not in pairs):
        versions = (
            olds[n] for n in left.values() if _is_earlier_version_of(olds[n], finding, diff)
        )
        if old := next(versions, None):
            found[finding.id] = Repeat(left.pop(id(old)), is_apt=False)
    return found


def _changed(entry: PostedFinding, **changes: Any) -> PostedFinding:
    return entry.model_copy(update=changes)


def _is_earlier_version_of(old: KnownFinding, finding: Finding, diff: Diff) -> bool:
    """Return whether `old` is this finding before its code moved or changed, or its CWE did."""
    hunks, is_in_place = diff.get(old.file, []), old.file == finding.file
    if not is_in_place and _is_shown(old, hunks):
        return False
    may_be_here = is_in_place or not any(hunks)
    old = old.model_copy(update={"file": finding.file})
    if not _has_same_title(finding, old):
        return is_same(finding, old) and is_no_worse(finding, old)
    is_rewritten = may_be_here and not _is_shown(old, diff.get(finding.file, []))
    return is_rewritten or is_same(finding.but(cwe=None), old)


def _has_same_title(finding: Finding, old: KnownFinding) -> bool:
    return finding.title.casefold() == old.title.casefold()


def _is_shown(old: KnownFinding, hunks: list[HunkLines]) -> bool:
    """Return whether the hunks still show any line of an earlier finding."""
    lines = [line for hunk in hunks for line in hunk.values()]
    names = anchors_of("\n".join(lines), 1, len(lines))
    return not set(old.anchors).isdisjoint(name for line in names for name in line)
