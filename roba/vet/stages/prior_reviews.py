"""What a review takes from earlier ones: excused and open findings, and the diffs already read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple, TypeVar

from roba.vet.change.diff import FileDiff, Hunk
from roba.vet.change.selection import Change
from roba.vet.config.options import Options
from roba.vet.result.coverage import SkipReason
from roba.vet.result.finding import Dropped, Finding
from roba.vet.result.matching import Dismissal, KnownFinding, digest, pair_up
from roba.vet.result.review import Review, Since
from roba.vet.stages.grounding import relocate

_Known = TypeVar("_Known", bound=KnownFinding | Finding)
_CONTEXT_LINES = 3


class PriorReviews:
    """Applies the baseline, the dismissals and the `--since` review to the present change."""

    def __init__(
        self,
        change: Change,
        baseline: Sequence[KnownFinding],
        dismissals: Sequence[Dismissal],
        earlier: Review | None,
        options: Options,
    ) -> None:
        self._change, self.earlier, self._options = change, earlier, options
        self._baseline, self._dismissals = self._renamed(baseline), self._renamed(dismissals)
        self.shortfall = _shortfall(earlier, change, options) if earlier else None
        """Why the earlier review's reading does not count, if it does not."""
        read = earlier.pieces_read if earlier and not self.shortfall else {}
        parts = {
            file.path: unread_part(file, read[file.path]) if file.path in read else file
            for file in change.readable
        }
        self.unread = [part for part in parts.values() if part]
        """The files to read, each with only the hunks that the earlier review did not read."""
        self.unchanged = [path for path, part in parts.items() if not part]
        self.open: list[Finding] = []
        """The earlier review's findings, until they are found fixed or false."""
        self.edited: set[str] = set()
        """The ids of the open findings whose quoted code has been edited."""
        self.fixed: list[Finding] = []
        self.doubted: list[Finding] = []
        """The fixed findings that a verifier confirmed without quoting any code."""
        for finding in self._renamed(list(self._earlier_findings())):
            self._carry_over(finding)

    @property
    def since(self) -> Since | None:
        if not (earlier := self.earlier):
            return None
        return Since(run_id=earlier.run_id, head=earlier.head, unchanged=self.unchanged)

    def excused(self, findings: Sequence[Finding]) -> list[Finding]:
        """Return the findings, with those in the baseline or dismissed marked as such."""
        known = pair_up(findings, self._baseline)
        false = pair_up(findings, [each for each in self._dismissals if not each.is_unmerged])
        waiting = pair_up(findings, [each for each in self._dismissals if each.is_unmerged])
        return [
            finding.but(
                baselined=finding.id in known,
                dismissed=false[finding.id].reason if finding.id in false else None,
                dismissal_is_unmerged=finding.id in waiting.keys() - false.keys(),
            )
            for finding in findings
        ]

    def unsettled(self) -> Iterator[tuple[Dropped, Finding]]:
        """Yield the claims that the earlier review dropped without disproof, if still in place."""
        for drop in self.earlier.dropped_findings if self.earlier else ():
            if drop.finding and not (drop.is_settled or self._is_owed_verdict(drop)):
                (renamed,) = self._renamed([drop.finding])
                if self._is_wanted(renamed) and (intact := relocate(self._change, renamed)):
                    yield drop.model_copy(update={"file": intact.file, "finding": intact}), intact

    def _is_owed_verdict(self, drop: Dropped) -> bool:
        """Return whether a claim was dropped as unsure, but would go to this review's verifier."""
        is_unsure, options = drop.drop_reason == "below_confidence_floor", self._options
        return is_unsure and options.verifies and options.is_serious(drop.severity)

    def _earlier_findings(self) -> Iterator[Finding]:
        """Yield the earlier findings to check again, with the claims that had no verdict."""
        if not (earlier := self.earlier):
            return
        owed = (d.finding for d in earlier.dropped_findings if self._is_owed_verdict(d))
        for finding in (*earlier.findings, *earlier.ungated_findings, *filter(None, owed)):
            claimed, verdict = finding.lowered_from, finding.verdict
            is_unproven = not (verdict and verdict.grounding)
            if is_unproven and claimed and self._options.would_clear(claimed, finding.severity):
                finding = finding.rated(claimed)  # the earlier review had another threshold
            if self._is_wanted(finding):
                yield finding.but(status="open", baselined=False, dismissed=None)

    def _is_wanted(self, finding: Finding) -> bool:
        return self._change.withheld.get(finding.file) is not SkipReason.EXCLUDED

    def _carry_over(self, finding: Finding) -> None:
        """Mark an earlier finding as open, or as fixed if its file is gone."""
        change = self._change
        if intact := relocate(change, finding):
            self.open.append(intact)
        elif finding.file in change.after.entries or finding.file in change.skip_reasons:
            self.open.append(finding.but(suggestion=None, in_diff=False))
            self.edited.add(finding.id)
        else:
            self.fixed.append(finding)

    def _renamed(self, known: Sequence[_Known]) -> list[_Known]:
        """Update the paths of earlier findings for the files that the change renames."""
        moves = {file.old_path: file.path for file in self._change.files.values()}
        return [
            each.model_copy(update={"file": moves.get(each.file, each.file)})  # type: ignore[misc]
            for each in known
        ]


def _shortfall(earlier: Review, change: Change, options: Options) -> str | None:
    """Return how the earlier review fell short of this one, or None if it did not."""
    was_verified = earlier.verified or any(each.role == "verifier" for each in earlier.passes)
    shortfalls = {
        "was --quick": earlier.quick and not options.quick,
        "had no verifier": options.verifies and not was_verified,
        "was not --interactive": options.interactive and not (options.quick or earlier.interactive),
        "was no --panel": options.panel,
    }
    if earlier.review_kind == "panel":
        shortfalls.clear()
    shortfalls["had other rules"] = earlier.rules_digest not in (None, change.rules.digest)
    return next((shortfall for shortfall, holds in shortfalls.items() if holds), None)


class _Piece(NamedTuple):
    """A run of a hunk's lines between blank lines, with at least one changed line."""

    name: str
    hunk: int
    lines: range


def piece_hashes(file: FileDiff) -> list[str]:
    """Hash each piece of a file's diff, so that a later review can tell which are new."""
    return [_file_hash(file), *(piece.name for piece in _pieces(file))]


def unread_part(file: FileDiff, read: Sequence[str]) -> FileDiff | None:
    """Return the file with only the pieces that are not in `read`, or None if all are."""
    now, before = Counter(piece_hashes(file)), Counter(read)
    if now == before:
        return None
    new = now - before
    # If pieces were only removed, read the whole diff: any other piece may have relied on them.
    if _file_hash(file) in new or not new:
        return file
    shown: dict[int, set[int]] = {}
    for name, number, lines in _pieces(file):
        if name in new:
            around = range(lines.start - _CONTEXT_LINES, lines.stop + _CONTEXT_LINES)
            shown.setdefault(number, set()).update(around)
    return replace(file, hunks=[part for n in shown for part in _cut(file.hunks[n], shown[n])])


def _file_hash(file: FileDiff) -> str:
    return digest(file.summary, "" if file.hunks else file.new.object_id)


def _pieces(file: FileDiff) -> Iterator[_Piece]:
    for number, hunk in enumerate(file.hunks):
        lines = hunk.lines
        starts = [n for n in range(len(lines)) if n == 0 or not lines[n - 1][1:].strip()]
        follows = ""  # the line before is hashed too, so a piece is new when it moves
        for start, stop in zip(starts, [*starts[1:], len(lines)], strict=True):
            text = [line for line in lines[start:stop] if line[1:].strip()]
            if any(line[0] in "+-" for line in text):
                yield _Piece(digest(follows, *text), number, range(start, stop))
            follows = text[-1] if text else follows


def _cut(hunk: Hunk, shown: set[int]) -> Iterator[Hunk]:
    """Yield the runs of a hunk whose line indexes are in `shown`, each as a hunk."""
    old, new = hunk.old_start, hunk.new_start
    for is_shown, run in groupby(enumerate(hunk.lines), key=lambda line: line[0] in shown):
        part = Hunk(old, new, [line for _, line in run])
        if is_shown:
            yield part
        old, new = old + part.counts()[0], new + part.counts()[1]
