"""From the finished work to the review."""

from collections.abc import Iterator, Sequence
from typing import Any

from roba.pricing.rates import Rates
from roba.pricing.tokens import Usage
from roba.text import counted, dollars
from roba.vet.config.budget import CostCapError
from roba.vet.config.options import Options, Tuning
from roba.vet.passes.scheduler import Pass
from roba.vet.result.coverage import Gap, coverage_of
from roba.vet.result.finding import Dropped, Finding
from roba.vet.result.review import Failure, PassReport, Review, ReviewKind
from roba.vet.result.severity import Severity
from roba.vet.stages import filters
from roba.vet.stages.prior_reviews import names_of
from roba.vet.stages.state import ReviewState

_Parts = dict[str, list[Gap | None]]


def conclude(work: ReviewState, cut_short: Failure | None = None) -> Review:
    options, change, memory = work.options, work.change, work.memory
    findings, duplicates = filters.without_duplicates(memory.open + work.findings, options)
    delivered = [finding for finding in findings if filters.is_deliverable(finding, options)]
    ungated = [finding for finding in findings if not filters.is_deliverable(finding, options)]
    reports = [report_of(each, work.passes.budget.rates) for each in work.passes.all]
    passes, parts = [each for each in work.passes.all if not each.is_superseded], _parts(work)
    costs = [report.cost_usd for report in reports if report.usage["total"] or report.cost_usd]
    is_lossy = unchecked(work) or any(drop.is_malformed for drop in work.dropped)
    return Review(
        review_kind=_kind(options),
        source=change.kind,
        base=change.base.revision,
        base_name=change.base.name,
        head=change.head,
        quick=options.quick,
        verified=options.verifies and all(map(_was_ruled_on, delivered)),
        summary=" ".join(filter(None, map(str.strip, work.summaries))),
        findings=memory.excused(delivered),
        ungated_findings=ungated,
        dropped_findings=work.dropped + duplicates,
        coverage=[coverage_of(path, parts[path]) for path in sorted(parts)],
        failure=cut_short or _failure(passes, parts) or failure_by_loss(work),
        degraded=bool(is_lossy) or any(each.gap for each in passes),
        stop_reason=_stop_reason(passes),
        notes=list(dict.fromkeys(_notes(work, passes))),
        passes=reports,
        usage=_counts(Usage.sum(each.meter.usage for each in work.passes.all)),
        cost_usd=round(sum(filter(None, costs)), 9) if not costs or any(costs) else None,
        cost_is_partial=None in costs,
        prompt_packs=[str(work.prompter.overrides.get(name, name)) for name in work.prompts_used],
        budgets=budgets_of(options),
        max_severity=options.max_severity,
        rules=change.rules.applied,
        held_back=list(dict.fromkeys(held_back(work, ungated))),
        since=memory.since,
        fixed_findings=memory.fixed,
        tree=change.after.tree,
        pieces_read=_pieces_read(work, parts),
    )


def report_of(this: Pass[Any], rates: Rates) -> PassReport:
    seat, meter = this.job.seat, this.meter
    return PassReport(
        role=seat.role,
        protocol=seat.protocol,
        provider=seat.provider,
        model=seat.model,
        effort=seat.effort,
        status="superseded" if this.is_superseded else "failed" if this.error else "ok",
        error=str(this.error) if this.error else None,
        error_kind=this.error.kind if this.error else None,
        stop_reason=meter.stop_reason,
        duration_ms=round(this.seconds * 1000),
        usage=_counts(meter.usage),
        cost_usd=meter.cost_usd or rates.cost(meter.usage).usd,
    )


def budgets_of(options: Options) -> dict[str, Any]:
    return options.model_dump(mode="json", include=set(Tuning.model_fields)) | {
        "confidence_floor": options.floor,
        "max_turns": options.turns,
        "max_diff_bytes": options.diff_bytes,
        "max_file_ctx_bytes": options.context_bytes,
    }


def _parts(work: ReviewState) -> _Parts:
    parts: _Parts = {file.path: [Gap.CANCELLED] for file in work.memory.unread}
    parts |= {path: [None] for path in work.memory.unchanged}
    return parts | work.parts_read | {path: [gap] for path, gap in work.change.gaps.items()}


def _pieces_read(work: ReviewState, parts: _Parts) -> dict[str, list[str]]:
    """A file in which a serious claim went unchecked is to be read again."""
    doubtful = {drop.file for drop in unchecked(work)}
    if work.options.is_survey or not doubtful <= work.change.files.keys():
        return {}
    whole = (file for file in work.change.readable if not any(parts[file.path]))
    return {file.path: names_of(file) for file in whole if file.path not in doubtful}


def _notes(work: ReviewState, passes: list[Pass[Any]]) -> Iterator[str]:
    yield from work.notes
    yield from filter(None, map(_note, passes))
    if malformed := sum(drop.is_malformed for drop in work.dropped):
        yield f"{counted(malformed, 'malformed finding')} had to be dropped unchecked"
    if unplaced := sum(not drop.is_malformed for drop in unchecked(work)):
        yield f"{counted(unplaced, 'serious finding')} quoted code that is not there"
    if 0 < (cap := work.options.max_budget_usd) < (spent := work.passes.spent().usd):
        yield f"the review cost {dollars(spent)}, past its cap of {dollars(cap)}"


def _kind(options: Options) -> ReviewKind:
    if options.panel:
        return "panel"
    return "survey_triage" if options.is_survey else "finder"


def _was_ruled_on(finding: Finding) -> bool:
    return finding.verdict is not None and finding.verdict.verifier is not None


def _failure(passes: list[Pass[Any]], parts: _Parts) -> Failure | None:
    for each in passes:
        if each.error and not each.is_dispensable:
            return Failure(kind=each.error.kind, message=_note(each))
    for path, gaps in parts.items():
        for gap in filter(None, gaps):
            if gap.is_failure:
                message = f"{path} was not read whole ({gap.value}); mend that, or --exclude it"
                return Failure(kind="unusable", message=message)
    return None


def _stop_reason(passes: list[Pass[Any]]) -> str | None:
    if any(isinstance(each.error, CostCapError) for each in passes):
        return "cost_budget"
    stops = ("token_budget" if p.gap is Gap.OVER_BUDGET else p.meter.stop_reason for p in passes)
    return next(filter(None, stops), None)


def _note(this: Pass[Any]) -> str:
    seat = this.job.seat
    who = f"the {seat.role} ({seat.model or seat.protocol})"
    if this.error:
        return f"{who} failed: {this.error}"
    if this.meter.note and not this.meter.stop_reason:
        return f"{who} {this.meter.note}"
    limits = {"deadline": "time", "token_budget": "budget", "budget_exhausted": "turns or room"}
    limit = limits.get(this.meter.stop_reason or "")
    return f"{who} ran out of {limit}, and gave what it had" if limit else ""


def _counts(usage: Usage) -> dict[str, int]:
    return usage.tokens.by_kind() | {"total": usage.tokens.total}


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
