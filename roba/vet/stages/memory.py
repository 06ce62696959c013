"""What a review knows from earlier ones: what is excused, what was read, and what is open."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from roba.vet.change.selection import Change
from roba.vet.result.coverage import Gap
from roba.vet.result.finding import Dropped, Finding
from roba.vet.result.review import Review, Since
from roba.vet.result.sameness import Dismissal, Sighting, pair_up
from roba.vet.stages.grounding import placed_again
from roba.vet.stages.pieces import unread_part

_Known = TypeVar("_Known", bound=Sighting | Finding)


class Memory:
    def __init__(
        self,
        change: Change,
        baseline: Sequence[Sighting],
        dismissals: Sequence[Dismissal],
        earlier: Review | None,
    ) -> None:
        self._change, self.earlier = change, earlier
        self._baseline, self._dismissals = self._renamed(baseline), self._renamed(dismissals)
        read = earlier.pieces_read if earlier else {}
        parts = {
            file.path: unread_part(file, read[file.path]) if file.path in read else file
            for file in change.readable
        }
        self.unread = [part for part in parts.values() if part]
        """The changed files, each with the hunks that are new."""
        self.unchanged = [path for path, part in parts.items() if not part]
        self.open: list[Finding] = []
        """The earlier review's findings, until they are found fixed or false."""
        self.edited: set[str] = set()
        """The ids of those whose code is no longer as they quote it."""
        self.fixed: list[Finding] = []
        self.doubted: list[Finding] = []
        """Those of the fixed that a verifier confirmed, though it could show no code."""
        for finding in self._renamed(list(self._earlier_findings())):
            self._carry_over(finding)

    @property
    def since(self) -> Since | None:
        if not (earlier := self.earlier):
            return None
        return Since(run_id=earlier.run_id, head=earlier.head, unchanged=self.unchanged)

    def excused(self, findings: Sequence[Finding]) -> list[Finding]:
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
        """What the earlier review dropped without a disproof, where the code is as it was."""
        for drop in self.earlier.dropped_findings if self.earlier else ():
            if drop.finding and not drop.is_settled:
                (renamed,) = self._renamed([drop.finding])
                if self._is_wanted(renamed) and (intact := placed_again(self._change, renamed)):
                    yield drop.model_copy(update={"file": intact.file, "finding": intact}), intact

    def _earlier_findings(self) -> Iterator[Finding]:
        earlier = self.earlier
        for finding in (*earlier.findings, *earlier.ungated_findings) if earlier else ():
            if self._is_wanted(finding):
                yield finding.but(status="open", baselined=False, dismissed=None)

    def _is_wanted(self, finding: Finding) -> bool:
        return self._change.withheld.get(finding.file) is not Gap.EXCLUDED

    def _carry_over(self, finding: Finding) -> None:
        change = self._change
        if intact := placed_again(change, finding):
            self.open.append(intact)
        elif finding.file in change.after.entries or finding.file in change.gaps:
            self.open.append(finding.but(suggestion=None, in_diff=False))
            self.edited.add(finding.id)
        else:
            self.fixed.append(finding)

    def _renamed(self, known: Sequence[_Known]) -> list[_Known]:
        moves = {file.old_path: file.path for file in self._change.files.values()}
        return [
            each.model_copy(update={"file": moves.get(each.file, each.file)})  # type: ignore[misc]
            for each in known
        ]
