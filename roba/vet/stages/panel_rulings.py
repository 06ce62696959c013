"""What the coordinator and the judge say of the candidates, and what roba makes of it."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ValidationError

from roba.vet.field_types import FOLDED, Share
from roba.vet.result.finding import (
    Dropped,
    Evidence,
    Finding,
    ModelOutput,
    Quote,
    RawClaim,
    Verdict,
    dropped,
    inline,
)
from roba.vet.result.severity import AnySeverity

Candidates = Mapping[str, Finding]
Ground = Callable[[Any], Evidence | None]


class Assessment(ModelOutput):
    candidate: str
    """Its id."""
    explanation: str
    severity: AnySeverity | None = None
    confidence: Share | None = None


class Decision(Assessment):
    action: Annotated[Literal["keep", "merge", "drop"], FOLDED]
    into: str | None = None
    """For a merge, the id of the candidate that you keep."""
    reason: Literal["disproved", "speculative", "deterministic_ci", "below_bar"] | None = None
    """For a drop."""
    counter_evidence: Annotated[Any, inline(Quote)] = None
    """For `disproved`, the code that makes the candidate false."""


class Appeal(Assessment):
    restore: bool


class Coordination(ModelOutput):
    decisions: list[Annotated[Any, inline(Decision)]]
    findings: list[RawClaim] = []
    """Defects that no candidate names."""
    summary: str = ""
    """Your view of the change as a whole, in a sentence or two."""


class Judgement(ModelOutput):
    appeals: list[Annotated[Any, inline(Appeal)]]


A = TypeVar("A", bound=Assessment)


def by_candidate(shape: type[A], raw: list[Any]) -> dict[str, A]:
    """One that is malformed costs the others nothing."""
    valid: dict[str, A] = {}
    for item in raw:
        with contextlib.suppress(ValidationError):
            assessment = shape.model_validate(item)
            valid.setdefault(assessment.candidate.strip().upper(), assessment)
    return valid


class Settlement:
    """Every candidate ends up kept, merged or dropped. Where a decision is at fault, kept."""

    def __init__(self, candidates: Candidates, raw: list[Any], ground: Ground) -> None:
        self._candidates, self._ground = candidates, ground
        self._decisions = by_candidate(Decision, raw)
        self.faults = {name: fault for name in candidates if (fault := self._fault(name))}

    def kept(self, model: str) -> Iterator[Finding]:
        for name in self._candidates:
            if name in self.faults:
                why = f"Kept because the coordinator's decision {self.faults[name]}."
                verdict = Verdict(status="insufficient_context", reasoning=why, verifier=model)
                yield self._with_duplicates(name).but(verdict=verdict)
            elif self._decisions[name].action == "keep":
                yield upheld(self._with_duplicates(name), self._decisions[name], model)

    def merged(self) -> Iterator[Dropped]:
        for name, decision in self._sound("merge"):
            into = self._candidates[self._target(name) or name].id
            finding, why = self._candidates[name], decision.explanation
            yield dropped(finding, "duplicate", why, "coordinator", merged_into=into)

    def drops(self) -> dict[str, Dropped]:
        return {
            name: dropped(
                self._with_duplicates(name),
                decision.reason or "",
                decision.explanation,
                "coordinator",
                counter_evidence=self._ground(decision.counter_evidence),
            )
            for name, decision in self._sound("drop")
        }

    def _sound(self, action: str) -> Iterator[tuple[str, Decision]]:
        for name in self._candidates:
            if name not in self.faults and self._decisions[name].action == action:
                yield name, self._decisions[name]

    def _fault(self, name: str) -> str | None:
        if not (decision := self._decisions.get(name)):
            return "is missing or malformed"
        if decision.action == "merge" and not self._target(name):
            return "merges it into no other candidate"
        if decision.action != "drop":
            return None
        if not (decision.reason and decision.explanation.strip()):
            return "drops it without a reason"
        if decision.reason == "disproved" and not self._ground(decision.counter_evidence):
            return "calls it disproved, but quotes no code that is in the repository"
        return None

    def _target(self, name: str) -> str | None:
        """Where a chain of merges ends. None for a circle, or an unknown id."""
        for _ in self._candidates:
            decision = self._decisions.get(name)
            if name in self._candidates and not (decision and decision.action == "merge"):
                return name
            name = (decision.into or "").strip().upper() if decision else ""
        return None

    def _with_duplicates(self, name: str) -> Finding:
        """It ranks with the worst of them, or a merge could keep a defect from delivery."""
        group = [f for other, f in self._candidates.items() if name in (other, self._target(other))]
        return self._candidates[name].but(
            personas=sorted({persona for finding in group for persona in finding.personas}),
            severity=min(group, key=lambda finding: finding.priority).severity,
            confidence=max(finding.confidence for finding in group),
            stage="coordinator",
        )


def upheld(finding: Finding, by: Assessment, model: str) -> Finding:
    return finding.rated(by.severity).but(
        confidence=finding.confidence if by.confidence is None else by.confidence,
        verdict=Verdict(
            status="confirmed", reasoning=by.explanation, confidence=by.confidence, verifier=model
        ),
    )
