"""The first shape's second half: another model confirms or refutes each finding."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from roba.vet.change.selection import Change
from roba.vet.field_types import FOLDED, Share
from roba.vet.lines import lines_of, numbered
from roba.vet.passes.batches import plan_batches
from roba.vet.passes.prompting import case_of
from roba.vet.passes.scheduler import Job, Pass, Timing
from roba.vet.result.finding import Finding, ModelOutput, Quote, Verdict, dropped, inline
from roba.vet.result.severity import AnySeverity
from roba.vet.stages.finder import GRACE_SECONDS, WORK_SECONDS
from roba.vet.stages.grounding import evidence_in
from roba.vet.stages.state import ReviewState

_LINES_AROUND = 150
_EXCERPT_BYTES = 60_000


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
    ranked, work.findings = sorted(work.findings, key=lambda finding: finding.rank), []
    most = work.options.max_verified or len(ranked)
    ends_at = work.passes.share_of_time_left(1)
    timing = Timing(work.options.work_seconds(WORK_SECONDS), GRACE_SECONDS, ends_at)
    outcomes = work.passes.run([_job(work, finding) for finding in ranked[:most]], timing)
    for finding, outcome in zip(ranked, outcomes, strict=False):
        verdict = _verdict(work.change, finding, outcome)
        severity = verdict.recalibrated_severity or finding.severity
        judged = finding.but(verdict=verdict, severity=severity)
        if verdict.status == "refuted":
            reason, evidence = "refuted_by_verifier", verdict.grounding
            work.dropped.append(
                dropped(judged, reason, verdict.reasoning, "verifier", counter_evidence=evidence)
            )
        else:
            work.findings.append(judged)
    if rest := ranked[most:]:
        unasked = Verdict(status="insufficient_context", reasoning="It is past --max-verified.")
        work.findings += [finding.but(verdict=unasked) for finding in rest]
        work.notes.append(f"{len(rest)} of the findings went unverified; raise --max-verified")


def _job(work: ReviewState, finding: Finding) -> Job[Ruling]:
    def objection(ruling: Ruling) -> str | None:
        if ruling.status == "refuted" and not evidence_in(work.change, ruling.evidence):
            return "A refutation needs `evidence`: code that is in that file, copied exactly."
        return None

    first, last = max(finding.start_line - _LINES_AROUND, 1), finding.end_line + _LINES_AROUND
    lines = lines_of(work.change.after.text(finding.file) or "")[first - 1 : last]
    excerpt, parts = numbered(lines, first), []
    if (file := work.change.files.get(finding.file)) and file.hunks:
        near = [h for h in file.hunks if replace(file, hunks=[h]).shows(first - 1, last)]
        batches = plan_batches([replace(file, hunks=near or file.hunks)], _EXCERPT_BYTES, 0)
        pieces = [part for batch in batches for part in batch.parts]
        parts = [p for p in pieces if p.file.shows(finding.start_line, finding.end_line)] or pieces
    prompt = work.prompter.evidence(
        work.options.task,
        cases=case_of(finding),
        parts=parts[:1],
        files={finding.file: excerpt} if 0 < len(excerpt) <= _EXCERPT_BYTES else {},
    )
    seat, tools = work.seats["verifier"][0], work.navigator.tools()
    return Job(seat, work.instructions("verifier"), prompt, Ruling, tools, objection)


def _verdict(change: Change, finding: Finding, outcome: Pass[Ruling]) -> Verdict:
    model = outcome.job.seat.model
    if not (ruling := outcome.output):
        why = f"The verifier failed: {outcome.error}"
        return Verdict(status="insufficient_context", reasoning=why)
    status, reasoning = ruling.status, ruling.reasoning
    evidence = evidence_in(change, ruling.evidence)
    if status == "refuted" and not evidence:
        status, reasoning = "insufficient_context", f"Disputed, but with no code cited: {reasoning}"
    lower = ruling.recalibrated_severity
    falls = status == "confirmed" and lower and not lower.reaches(finding.severity)
    return Verdict(
        status=status,
        reasoning=reasoning,
        confidence=ruling.confidence,
        grounding=evidence,
        recalibrated_severity=lower if falls else None,
        verifier=model,
    )
