"""From the finished work to the review."""

from collections import Counter
from typing import Any, NamedTuple

from roba.pricing.rates import Rates
from roba.pricing.tokens import Usage
from roba.text import counted
from roba.vet.config.options import Options, Tuning
from roba.vet.config.tables import VetConfig
from roba.vet.passes.scheduler import Pass
from roba.vet.result.coverage import Gap, coverage_of
from roba.vet.result.finding import Finding
from roba.vet.result.review import Failure, PassReport, Review, ReviewKind
from roba.vet.stages import filters
from roba.vet.stages.state import ReviewState


class Reviewed(NamedTuple):
    """A review, with what its record is made from."""

    review: Review
    work: ReviewState
    config: VetConfig


def conclude(work: ReviewState, baseline: Counter[str], rates: Rates) -> Review:
    options, change = work.options, work.change
    findings, duplicates = filters.without_duplicates(work.findings, options)
    gated = [finding for finding in findings if filters.is_deliverable(finding, options)]
    parts: dict[str, list[Gap | None]] = work.parts_read | {p: [g] for p, g in change.gaps.items()}
    reports = [report_of(each, rates) for each in work.passes.all]
    passes = [each for each in work.passes.all if not each.is_superseded]
    costs = [report.cost_usd for report in reports if report.usage["total"] or report.cost_usd]
    failure = _failure(passes, parts)
    notes = [*work.notes, *filter(None, map(_note, passes))]
    if malformed := sum(drop.is_malformed for drop in work.dropped):
        notes.append(f"{counted(malformed, 'malformed finding')} had to be dropped unchecked")
    stops = (_stop_reason(each) for each in passes)
    return Review(
        review_kind=_kind(options),
        source=change.kind,
        base=change.base.revision,
        base_name=change.base.name,
        head=change.head,
        quick=options.quick,
        verified=options.verifies and all(map(_was_ruled_on, gated)),
        summary=" ".join(filter(None, map(str.strip, work.summaries))),
        findings=list(filters.with_baseline(gated, baseline)),
        ungated_findings=[f for f in findings if not filters.is_deliverable(f, options)],
        dropped_findings=work.dropped + duplicates,
        coverage=[coverage_of(path, parts[path]) for path in sorted(parts)],
        failure=failure,
        degraded=bool(malformed) or any(each.gap for each in passes),
        stop_reason=next(filter(None, stops), None),
        notes=list(dict.fromkeys(notes)),
        passes=reports,
        usage=_counts(Usage.sum(each.meter.usage for each in work.passes.all)),
        cost_usd=round(sum(filter(None, costs)), 9) if not costs or any(costs) else None,
        cost_is_partial=None in costs,
        prompt_packs=[str(work.prompter.overrides.get(name, name)) for name in work.prompts_used],
        budgets=budgets_of(options),
        max_severity=options.max_severity,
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


def _kind(options: Options) -> ReviewKind:
    if options.panel:
        return "panel"
    return "survey_triage" if options.is_survey else "finder"


def _was_ruled_on(finding: Finding) -> bool:
    return finding.verdict is not None and finding.verdict.verifier is not None


def _failure(passes: list[Pass[Any]], parts: dict[str, list[Gap | None]]) -> Failure | None:
    for each in passes:
        if each.error and not each.is_dispensable:
            return Failure(kind=each.error.kind, message=_note(each))
    for path, gaps in parts.items():
        for gap in filter(None, gaps):
            if gap.is_failure:
                message = f"{path} was not read whole ({gap.value}); mend that, or --exclude it"
                return Failure(kind="unusable", message=message)
    return None


def _stop_reason(this: Pass[Any]) -> str | None:
    return "token_budget" if this.gap is Gap.OVER_BUDGET else this.meter.stop_reason


def _note(this: Pass[Any]) -> str:
    seat = this.job.seat
    who = f"the {seat.role} ({seat.model or seat.protocol})"
    if this.error:
        return f"{who} failed: {this.error}"
    limits = {"deadline": "time", "token_budget": "tokens", "budget_exhausted": "turns or room"}
    limit = limits.get(this.meter.stop_reason or "")
    return f"{who} ran out of {limit}, and gave what it had" if limit else ""


def _counts(usage: Usage) -> dict[str, int]:
    return usage.tokens.by_kind() | {"total": usage.tokens.total}
