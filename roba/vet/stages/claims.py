"""Collects the claims of one pass. A claim is discarded only when a corrected one replaces it."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from roba.vet.change.selection import Change
from roba.vet.result.finding import Claim, Finding
from roba.vet.runners.task import ToolError, parse_output
from roba.vet.stages.grounding import ground


class _Flaw(IntEnum):
    NONE = 0
    NO_FIX = 1
    UNUSABLE = 2


_RatedClaim = tuple[Any, _Flaw]


class Claims:
    """The claims that one model has made in one pass, valid or not."""

    def __init__(self, change: Change, wants_fix: bool = False) -> None:
        self._change, self._wants_fix = change, wants_fix
        self._seen: list[Any] = []
        self._kept: list[_RatedClaim] = []

    def final(self, last: Iterable[Any]) -> list[Any]:
        """Add the claims that the pass submitted at its end, and return all that are kept."""
        self.take(last)
        return [claim for claim, _ in self._kept]

    def take(self, claims: Iterable[Any]) -> str | None:
        """Keep these claims, valid or not, and return what the model must correct, if anything."""
        flawed, complaints = [entry for entry in self._kept if entry[1]], []
        for number, claim in enumerate(claims, 1):
            flaw, complaint = self._examine(claim)
            if complaint:
                complaints.append(f"Finding {number} {complaint}.")
            if claim in self._seen:
                continue
            self._seen.append(claim)
            if earlier := self._corrected_by(claim, flawed):
                flawed.remove(earlier)
                if flaw > earlier[1]:
                    continue
                self._kept.remove(earlier)
            self._kept.append((claim, flaw))
        return " ".join(complaints) or None

    def _corrected_by(self, claim: Any, flawed: list[_RatedClaim]) -> _RatedClaim | None:
        """Return the flawed claim that `claim` corrects; None if it is new or a repeat."""
        sound = [entry for entry in self._kept if not entry[1]]
        nearest = max(flawed + sound, key=lambda entry: _similarity(claim, *entry), default=None)
        return nearest if nearest and nearest[1] and _similarity(claim, *nearest) else None

    def _examine(self, claim: Any) -> tuple[_Flaw, str]:
        """Return a claim's flaw, and the complaint that tells the model about it."""
        try:
            parse_output(Claim, claim)
        except ToolError as problem:
            return _Flaw.UNUSABLE, f"does not meet the schema: {problem}"
        result = ground(self._change, claim, "")
        if isinstance(result, Finding):
            if self._wants_fix and not result.fixed_code:
                return _Flaw.NO_FIX, "has no `fixed_code`; add it if you can, and keep the finding"
        elif result.is_unchecked:
            remedy = "check `file`, and copy `code_quote` from it exactly, line by line"
            return _Flaw.UNUSABLE, f"cannot be placed, as {result.explanation}; {remedy}"
        return _Flaw.NONE, ""


def _similarity(claim: Any, earlier: Any, flaw: _Flaw) -> int:
    """Score how likely `claim` is `earlier` sent again. Zero means a different claim."""
    if not (isinstance(claim, dict) and isinstance(earlier, dict)):
        return 0
    same = {key for key, value in claim.items() if value and value == earlier.get(key)}
    if flaw is _Flaw.NO_FIX:  # the earlier claim is usable as it is, so keep both if in doubt
        is_alike = "code_quote" in same or {"title", "description"} <= same
        return len(same) if is_alike and {"severity", "file"} <= same else 0
    is_reworded = {"severity", "file"} <= same or {"severity", "description"} <= same
    is_alike = "title" in same or is_reworded
    return len(same) if is_alike else 0
