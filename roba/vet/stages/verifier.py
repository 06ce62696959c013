"""The verifier stage: a second model confirms or refutes each finding."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from roba.vet.change.selection import Change
from roba.vet.field_types import LOWERCASE, Share
from roba.vet.passes.scheduler import Pass, PassRequest, StageLimits
from roba.vet.result.finding import Dropped, Finding, ModelOutput, Quote, Verdict, dropped, inline
from roba.vet.result.severity import AnySeverity
from roba.vet.stages.finder import GRACE_SECONDS, WORK_SECONDS
from roba.vet.stages.grounding import evidence_in
from roba.vet.stages.state import ReviewState

_UNASKED = Verdict(status="insufficient_context", reasoning="It is past --max-verified.")


class Ruling(ModelOutput):
    reasoning: str
    """The path that you followed, and what you found on it. Write this first."""
    status: Annotated[Literal["confirmed", "refuted", "insufficient_context"], LOWERCASE]
    confidence: Share | None = None
    """How sure you are of the status, from 0 to 1."""
    evidence: Annotated[Any, inline(Quote)] = None
    """The code that decides it. A refutation must have this."""
    recalibrated_severity: AnySeverity | None = None


def verify(state: ReviewState) -> None:
    """Have each finding verified, and drop those that are refuted."""
    judged, state.findings = with_verdicts(state, state.findings), []
    for finding in judged:
        if finding.verdict and finding.verdict.status == "refuted":
            state.dropped.append(refuted(finding, finding.verdict))
        else:
            state.findings.append(finding)


def with_verdicts(state: ReviewState, findings: Sequence[Finding]) -> list[Finding]:
    """Ask the verifier about the findings, worst first, and return each with its verdict."""
    ranked = sorted(findings, key=lambda finding: finding.rank)
    most = state.options.max_verified or len(ranked)
    ends_at = state.passes.stage_deadline(1)
    stage_limits = StageLimits(state.options.explore_seconds(WORK_SECONDS), GRACE_SECONDS, ends_at)
    outcomes = state.passes.run(
        [job_for(state, finding) for finding in ranked[:most]], stage_limits
    )
    verdicts = [_verdict(state, *pair) for pair in zip(ranked, outcomes, strict=False)]
    if rest := ranked[most:]:
        state.notes.append(f"{len(rest)} of the findings went unverified; raise --max-verified")
    return [
        finding.rated(verdict.recalibrated_severity).but(verdict=verdict)
        for finding, verdict in zip(ranked, verdicts + [_UNASKED] * len(rest), strict=True)
    ]


def refuted(finding: Finding, verdict: Verdict) -> Dropped:
    """Return a finding as a dropped claim, with the verifier's reasoning and evidence."""
    reason, evidence = "refuted_by_verifier", verdict.grounding
    return dropped(finding, reason, verdict.reasoning, "verifier", counter_evidence=evidence)


def job_for(state: ReviewState, finding: Finding) -> PassRequest[Ruling]:
    """Build the verifier's request about one finding."""
    is_edited = finding.id in state.prior.edited
    seat = (state.seats.get("verifier") or state.seats["judge"])[0]
    instructions = state.instructions("verifier", is_recheck=finding.status == "open")
    prompt = state.prompter.finding(state.change, finding)
    if is_edited:
        instructions += (
            "\n\nThe quoted code has been edited. To confirm the claim, quote in `evidence` the "
            "lines that now have the defect."
        )
    objection = _evidence_check(state.change, "confirmed" if is_edited else "refuted")
    return PassRequest(seat, instructions, prompt, Ruling, state.snapshot_tools.tools(), objection)


def _evidence_check(change: Change, status: str) -> Callable[[Ruling], str | None]:
    """Return a check that objects to a ruling of `status` that quotes no real code."""

    def objection(ruling: Ruling) -> str | None:
        if ruling.status == status and not evidence_in(change, ruling.evidence):
            return f"`{status}` needs `evidence`: code that is in that file, copied exactly."
        return None

    return objection


def _verdict(state: ReviewState, finding: Finding, outcome: Pass[Ruling]) -> Verdict:
    """Turn the verifier's pass into a verdict. A refutation without evidence is undecided."""
    if not (ruling := outcome.output):
        why = f"The verifier failed: {outcome.error}"
        return Verdict(status="insufficient_context", reasoning=why)
    status, reasoning = ruling.status, ruling.reasoning
    evidence = evidence_in(state.change, ruling.evidence)
    if status == "refuted" and not (evidence or finding.id in state.prior.edited):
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
