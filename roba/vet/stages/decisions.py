"""The decisions of the panel's coordinator and judge, and what they do to each candidate."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, ValidationError

from roba.vet.config.options import Options
from roba.vet.field_types import LOWERCASE, Share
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
    counter_evidence: Annotated[Any, inline(Quote)] = None
    """The code that makes the candidate false, for `disproved`, or less severe than claimed."""


class CandidateDecision(Assessment):
    model_config = ConfigDict(title="Decision")  # the name that the model sees

    action: Annotated[Literal["keep", "merge", "drop"], LOWERCASE]
    into: str | None = None
    """For a merge, the id of the candidate that you keep."""
    reason: Literal["disproved", "speculative", "deterministic_ci", "below_bar"] | None = None
    """For a drop."""


class Appeal(Assessment):
    restore: bool


class Coordination(ModelOutput):
    decisions: list[Annotated[Any, inline(CandidateDecision)]]
    findings: list[RawClaim] = []
    """Defects that no candidate names."""
    summary: str = ""
    """Your view of the change as a whole, in a sentence or two."""


class Judgement(ModelOutput):
    appeals: list[Annotated[Any, inline(Appeal)]]


A = TypeVar("A", bound=Assessment)


def by_candidate(shape: type[A], raw: list[Any]) -> dict[str, A]:
    """Validate each assessment and index it by candidate id, skipping malformed ones."""
    valid: dict[str, A] = {}
    for item in raw:
        with contextlib.suppress(ValidationError):
            assessment = shape.model_validate(item)
            valid.setdefault(assessment.candidate.strip().upper(), assessment)
    return valid


class CandidateOutcomes:
    """Sorts candidates into kept, merged and dropped. An invalid decision keeps its candidate."""

    def __init__(
        self, candidates: Candidates, raw: list[Any], ground: Ground, options: Options
    ) -> None:
        self._candidates, self._ground, self._options = candidates, ground, options
        self._decisions = by_candidate(CandidateDecision, raw)
        self.faults = {name: fault for name in candidates if (fault := self._error(name))}

    def kept(self, model: str) -> Iterator[Finding]:
        """Yield the candidates that stay, each with the verdict of the coordinator `model`."""
        for name in self._candidates:
            if name in self.faults:
                why = f"Kept because the coordinator's decision {self.faults[name]}."
                verdict = Verdict(status="insufficient_context", reasoning=why, verifier=model)
                yield self._with_duplicates(name).but(verdict=verdict)
            elif (decision := self._decisions[name]).action == "keep":
                evidence = self._ground(decision.counter_evidence)
                yield upheld(self._with_duplicates(name), decision, model, evidence, self._options)

    def unproven_ratings(self) -> dict[str, str]:
        """Return a complaint for each candidate that is rated below the threshold with no quote."""
        return {
            name: f"rates it below {self._options.max_severity}, which needs `counter_evidence`"
            for name, decision in self._valid_decisions("keep")
            if self._options.would_clear(self._with_duplicates(name).severity, decision.severity)
            and not self._ground(decision.counter_evidence)
        }

    def merged(self) -> Iterator[Dropped]:
        """Yield the candidates that were merged into others, as dropped duplicates."""
        for name, decision in self._valid_decisions("merge"):
            into = self._candidates[self._target(name) or name].id
            finding, why = self._candidates[name], decision.explanation
            yield dropped(finding, "duplicate", why, "coordinator", merged_into=into)

    def drops(self) -> dict[str, Dropped]:
        """Return the dropped candidates by id, for the judge."""
        return {
            name: dropped(
                self._with_duplicates(name),
                decision.reason or "",
                decision.explanation,
                "coordinator",
                counter_evidence=self._ground(decision.counter_evidence),
            )
            for name, decision in self._valid_decisions("drop")
        }

    def _valid_decisions(self, action: str) -> Iterator[tuple[str, CandidateDecision]]:
        for name in self._candidates:
            if name not in self.faults and self._decisions[name].action == action:
                yield name, self._decisions[name]

    def _error(self, name: str) -> str | None:
        """Return what is wrong with the decision on a candidate, or None if it is valid."""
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
        """Follow a chain of merges to its end. Return None for a cycle or an unknown id."""
        for _ in self._candidates:
            decision = self._decisions.get(name)
            if name in self._candidates and not (decision and decision.action == "merge"):
                return name
            name = (decision.into or "").strip().upper() if decision else ""
        return None

    def _with_duplicates(self, name: str) -> Finding:
        """Return a candidate with the worst severity and confidence of those merged into it.

        Otherwise a merge could push a defect below the thresholds for delivery.
        """
        group = [f for other, f in self._candidates.items() if name in (other, self._target(other))]
        return self._candidates[name].but(
            personas=sorted({persona for finding in group for persona in finding.personas}),
            severity=min(group, key=lambda finding: finding.priority).severity,
            confidence=max(finding.confidence for finding in group),
            stage="coordinator",
        )


def upheld(
    finding: Finding, by: Assessment, model: str, evidence: Evidence | None, options: Options
) -> Finding:
    """Return a finding as confirmed by `model`, with that model's severity and confidence.

    Without evidence, its severity does not fall below the threshold.
    """
    is_unproven = not evidence and options.would_clear(finding.severity, by.severity)
    verdict = Verdict(
        status="confirmed",
        reasoning=by.explanation,
        confidence=by.confidence,
        grounding=evidence,
        verifier=model,
    )
    return finding.rated(None if is_unproven else by.severity).but(
        confidence=finding.confidence if by.confidence is None else by.confidence, verdict=verdict
    )
