"""The first shape's second half: another model confirms or refutes each finding."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from roba.vet.change.selection import Change
from roba.vet.field_types import FOLDED, Share
from roba.vet.passes.scheduler import Allowance, Job, Pass
from roba.vet.result.finding import Dropped, Finding, ModelOutput, Quote, Verdict, dropped, inline
from roba.vet.result.severity import AnySeverity
from roba.vet.stages.finder import GRACE_SECONDS, WORK_SECONDS
from roba.vet.stages.grounding import evidence_in
from roba.vet.stages.state import ReviewState

_UNASKED = Verdict(status="insufficient_context", reasoning="It is past --max-verified.")


class Ruling(ModelOutput):
    reasoning: str
    """The path that you followed, and what you found on it. Write this first."""
    status: Annotated[Literal["confirmed", "refuted", "insufficient_context"], FOLDED]
    confidence: Share | None = None
    """How sure you are of the status, from 0 to 1."""
    evidence: Annotated[Any, inline(Quote)] = None
    """The code that decides it. A refutation must have this."""
    recalibrated_severity: AnySeverity | None = None


def verify(work: ReviewState) -> None:
    judged, work.findings = ruled_on(work, work.findings), []
    for finding in judged:
        if finding.verdict and finding.verdict.status == "refuted":
            work.dropped.append(refuted(finding, finding.verdict))
        else:
            work.findings.append(finding)


def ruled_on(work: ReviewState, findings: Sequence[Finding]) -> list[Finding]:
    """Each with its verdict. The worst are asked about first."""
    ranked = sorted(findings, key=lambda finding: finding.rank)
    most = work.options.max_verified or len(ranked)
    ends_at = work.passes.share_of_time_left(1)
    allowance = Allowance(work.options.work_seconds(WORK_SECONDS), GRACE_SECONDS, ends_at)
    outcomes = work.passes.run([job_for(work, finding) for finding in ranked[:most]], allowance)
    verdicts = [_verdict(work, *pair) for pair in zip(ranked, outcomes, strict=False)]
    if rest := ranked[most:]:
        work.notes.append(f"{len(rest)} of the findings went unverified; raise --max-verified")
    return [
        finding.rated(verdict.recalibrated_severity).but(verdict=verdict)
        for finding, verdict in zip(ranked, verdicts + [_UNASKED] * len(rest), strict=True)
    ]


def refuted(finding: Finding, verdict: Verdict) -> Dropped:
    reason, evidence = "refuted_by_verifier", verdict.grounding
    return dropped(finding, reason, verdict.reasoning, "verifier", counter_evidence=evidence)


def job_for(work: ReviewState, finding: Finding) -> Job[Ruling]:
    is_edited = finding.id in work.memory.edited
    seat = (work.seats.get("verifier") or work.seats["judge"])[0]
    instructions = work.instructions("verifier", is_recheck=finding.status == "open")
    prompt = work.prompter.finding(work.change, finding)
    if is_edited:
        instructions += (
            "\n\nThe quoted code has been edited. To confirm the claim, quote in `evidence` the "
            "lines that now have the defect."
        )
    objection = _wanting_evidence(work.change, "confirmed" if is_edited else "refuted")
    return Job(seat, instructions, prompt, Ruling, work.navigator.tools(), objection)


def _wanting_evidence(change: Change, status: str) -> Callable[[Ruling], str | None]:
    def objection(ruling: Ruling) -> str | None:
        if ruling.status == status and not evidence_in(change, ruling.evidence):
            return f"`{status}` needs `evidence`: code that is in that file, copied exactly."
        return None

    return objection


def _verdict(work: ReviewState, finding: Finding, outcome: Pass[Ruling]) -> Verdict:
    if not (ruling := outcome.output):
        why = f"The verifier failed: {outcome.error}"
        return Verdict(status="insufficient_context", reasoning=why)
    status, reasoning = ruling.status, ruling.reasoning
    evidence = evidence_in(work.change, ruling.evidence)
    if status == "refuted" and not (evidence or finding.id in work.memory.edited):
        status, reasoning = "insufficient_context", f"Disputed, but with no code cited: {reasoning}"
    lower = ruling.recalibrated_severity
    falls = status == "confirmed" and lower and not lower.reaches(finding.severity)
    return Verdict(
        status=status,
        reasoning=reasoning,
        confidence=ruling.confidence,
        grounding=evidence,
        recalibrated_severity=lower if falls else None,
        verifier=outcome.job.seat.model,
    )
