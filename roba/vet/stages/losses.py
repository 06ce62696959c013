"""Serious claims that are not delivered, though no code disproved them. None goes in silence."""

from collections.abc import Iterator, Sequence

from roba.vet.result.finding import Dropped, Finding
from roba.vet.result.review import Failure
from roba.vet.result.severity import Severity
from roba.vet.stages.state import ReviewState


def unchecked(work: ReviewState) -> list[Dropped]:
    """The serious claims that roba could not make a finding of."""
    return [drop for drop in work.dropped if drop.is_unchecked and _is_serious(work, drop.severity)]


def failure_by_loss(work: ReviewState) -> Failure | None:
    """A claim that might have met the threshold is no ground for exit 0."""
    limit = work.options.max_severity
    for drop in unchecked(work):
        if limit and (drop.severity is None or drop.severity.reaches(limit)):
            problem = f"{_named(drop)} could not be checked ({drop.explanation})"
            return Failure(kind="unusable", message=f"{problem}; look at it, or review again")
    return None


def held_back(work: ReviewState, ungated: Sequence[Finding]) -> Iterator[str]:
    for drop in work.dropped:
        if not drop.is_settled and _is_serious(work, drop.severity):
            reason = drop.drop_reason.replace("_", " ")
            yield f"{_named(drop)} was dropped ({reason}: {drop.explanation})"
    for finding in ungated:
        if _is_serious(work, finding.severity):
            yield f"{_named(finding)} is not delivered, at confidence {finding.confidence:g}"
    for finding in work.memory.doubted:
        if finding in work.memory.fixed and _is_serious(work, finding.severity):
            why = (
                "its code is gone or has its fix, though the verifier confirmed it without a quote"
            )
            yield f"{_named(finding)} counts as fixed: {why}"


def _is_serious(work: ReviewState, severity: Severity | None) -> bool:
    limits = filter(None, (Severity.HIGH, work.options.max_severity))
    return severity is None or any(map(severity.reaches, limits))


def _named(claim: Dropped | Finding) -> str:
    place = f" in {claim.file}" if claim.file else ""
    return f'the {claim.severity or "unrated"} claim "{claim.title}"{place}'
