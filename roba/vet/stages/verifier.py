"""The verifier stage: a second model confirms or refutes each finding."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from roba.vet.field_types import LOWERCASE, Share
from roba.vet.passes.scheduler import Pass, PassRequest, StageLimits
from roba.vet.result.finding import Dropped, Finding, ModelOutput, Quote, Verdict, dropped, inline
from roba.vet.result.severity import AnySeverity
from roba.vet.stages.finder import GRACE_SECONDS, WORK_SECONDS
from roba.vet.stages.grounding import UNPLACED, as_claimed, evidence_in, moved_to
from roba.vet.stages.state import ReviewState

_UNASKED = Verdict(status="insufficient_context", reasoning="It is past --max-verified.")
_QUOTE_THE_DEFECT = "To confirm the claim, quote in `evidence` the lines that now have the defect."
_NEEDS_EVIDENCE = "needs `evidence`: code that is in that file, copied exactly."


class Ruling(ModelOutput):
    reasoning: str
    """The path that you followed, and what you found on it. Write this first."""
    status: Annotated[Literal["confirmed", "refuted", "insufficient_context"], LOWERCASE]
    confidence: Share | None = None
    """How sure you are of the status, from 0 to 1."""
    evidence: Annotated[Any, inline(Quote)] = None
    """The code that decides it. A refutation must have this, and so should a lower severity."""
    recalibrated_severity: AnySeverity | None = None


def verify(state: ReviewState) -> None:
    """Have each finding verified, and drop those that are refuted.

    A serious claim whose quote was not found is verified too. It becomes a finding if the verifier
    confirms it and quotes the code, and otherwise stays dropped.
    """
    unplaced = {
        finding.id: (drop, finding)
        for drop in state.dropped
        if state.options.is_serious(drop.severity) and (finding := as_claimed(state.change, drop))
    }
    asked = state.findings + [finding for _, finding in unplaced.values()]
    judged, state.findings = with_verdicts(state, asked), []
    for finding in judged:
        verdict = finding.verdict or _UNASKED
        if finding.id in unplaced:
            if verdict.undecided or not verdict.grounding:
                continue
            state.dropped.remove(unplaced[finding.id][0])
        if verdict.status == "refuted":
            state.dropped.append(refuted(finding, verdict))
        elif finding.id in unplaced and verdict.grounding:
            state.findings.append(moved_to(state.change, finding, verdict.grounding))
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
        instructions += f"\n\nThe quoted code has been edited. {_QUOTE_THE_DEFECT}"
    elif finding.stage == UNPLACED:
        instructions += f"\n\nThe quoted code was not found in that file. {_QUOTE_THE_DEFECT}"
    limit, needs_quote = state.options.max_severity, {"confirmed" if is_edited else "refuted"}
    needs_quote |= {"confirmed"} if finding.stage == UNPLACED else set()

    def objection(ruling: Ruling) -> str | None:
        if evidence_in(state.change, ruling.evidence):
            return None
        if ruling.status in needs_quote:
            return f"`{ruling.status}` {_NEEDS_EVIDENCE}"
        is_cleared = state.options.would_clear(finding.severity, ruling.recalibrated_severity)
        if ruling.status == "confirmed" and is_cleared:
            return f"A severity below {limit} {_NEEDS_EVIDENCE}"
        return None

    return PassRequest(seat, instructions, prompt, Ruling, state.snapshot_tools.tools(), objection)


def _verdict(state: ReviewState, finding: Finding, outcome: Pass[Ruling]) -> Verdict:
    """Turn the verifier's pass into a verdict.

    Without evidence, a refutation is undecided, and a severity does not fall below the threshold.
    """
    if not (ruling := outcome.output):
        why = f"The verifier failed: {outcome.error}"
        return Verdict(status="insufficient_context", reasoning=why)
    status, reasoning = ruling.status, ruling.reasoning
    evidence = evidence_in(state.change, ruling.evidence)
    if status == "refuted" and not (evidence or finding.id in state.prior.edited):
        status, reasoning = "insufficient_context", f"Disputed, but with no code cited: {reasoning}"
    lower = ruling.recalibrated_severity
    falls = status == "confirmed" and lower and not lower.reaches(finding.severity)
    if falls and not evidence and state.options.would_clear(finding.severity, lower):
        falls, reasoning = False, f"Rated {lower}, but with no code cited: {reasoning}"
    return Verdict(
        status=status,
        reasoning=reasoning,
        confidence=ruling.confidence,
        grounding=evidence,
        recalibrated_severity=lower if falls else None,
        verifier=outcome.job.seat.model,
    )
