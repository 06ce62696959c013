"""Builds the `Review` from the state that the stages leave."""

from collections.abc import Iterator, Sequence
from typing import Any

from roba.pricing.rates import Rates
from roba.pricing.tokens import Usage
from roba.text import counted, dollars
from roba.vet.config.budget import CostCapError
from roba.vet.config.options import Options, Tuning
from roba.vet.passes.scheduler import Pass
from roba.vet.result.coverage import SkipReason, coverage_of
from roba.vet.result.finding import Dropped, Finding
from roba.vet.result.review import Failure, PassReport, Review, ReviewKind
from roba.vet.stages import filters
from roba.vet.stages.prior_reviews import piece_hashes
from roba.vet.stages.state import ReviewState

_Parts = dict[str, list[SkipReason | None]]


def build_review(state: ReviewState, cut_short: Failure | None = None) -> Review:
    """Assemble the result. `cut_short` is the reason if the stages did not finish."""
    options, change, prior = state.options, state.change, state.prior
    findings, duplicates = filters.without_duplicates(prior.open + state.findings, options)
    delivered = [finding for finding in findings if filters.is_deliverable(finding, options)]
    ungated = [finding for finding in findings if not filters.is_deliverable(finding, options)]
    reports = [report_of(each, state.passes.budget.rates) for each in state.passes.all]
    passes, parts = [each for each in state.passes.all if not each.is_superseded], _parts(state)
    costs = [report.cost_usd for report in reports if report.usage["total"] or report.cost_usd]
    is_lossy = _serious_unchecked(state) or any(drop.is_malformed for drop in state.dropped)
    return Review(
        review_kind=_kind(options),
        source=change.kind,
        base=change.base.revision,
        base_name=change.base.name,
        head=change.head,
        paths=change.paths,
        excludes=options.excludes,
        quick=options.quick,
        interactive=options.interactive and not options.quick,
        verified=options.verifies and all(map(_was_ruled_on, delivered)),
        summary=" ".join(filter(None, map(str.strip, state.summaries))),
        findings=prior.excused(delivered),
        ungated_findings=ungated,
        dropped_findings=state.dropped + duplicates,
        coverage=[coverage_of(path, parts[path]) for path in sorted(parts)],
        failure=cut_short or _failure(passes, parts) or _failure_if_unchecked(state),
        degraded=bool(is_lossy) or any(each.skip_reason for each in passes),
        stop_reason=_stop_reason(passes),
        notes=list(dict.fromkeys(_notes(state, passes))),
        passes=reports,
        usage=_counts(Usage.sum(each.meter.usage for each in state.passes.all)),
        cost_usd=round(sum(filter(None, costs)), 9) if not costs or any(costs) else None,
        cost_is_partial=None in costs,
        prompt_packs=[str(state.prompter.overrides.get(name, name)) for name in state.prompts_used],
        budgets=budgets_of(options),
        max_severity=options.max_severity,
        rules=change.rules.applied,
        rules_digest=change.rules.digest,
        held_back=list(dict.fromkeys(held_back(state, ungated))),
        since=prior.since,
        fixed_findings=prior.fixed,
        tree=change.after.tree,
        pieces_read=_pieces_read(state, parts),
    )


def report_of(this: Pass[Any], rates: Rates) -> PassReport:
    """Summarize a pass for the report: its model, status, usage and cost."""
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
    """Return the limits that applied to the review, with their defaults resolved."""
    return options.model_dump(mode="json", include=set(Tuning.model_fields)) | {
        "confidence_floor": options.floor,
        "max_turns": options.turns,
        "max_diff_bytes": options.diff_bytes,
        "max_file_ctx_bytes": options.context_bytes,
    }


def _parts(state: ReviewState) -> _Parts:
    """Return, for each changed file, why each of its parts went unread, or None if it was read."""
    parts: _Parts = {file.path: [SkipReason.CANCELLED] for file in state.prior.unread}
    parts |= {path: [None] for path in state.prior.unchanged}
    return (
        parts
        | state.parts_read
        | {path: [skip_reason] for path, skip_reason in state.change.skip_reasons.items()}
    )


def _pieces_read(state: ReviewState, parts: _Parts) -> dict[str, list[str]]:
    """Return the hashes of the diffs that `--since` need not read again.

    A file with a serious claim that could not be checked is left out, so it is read again.
    """
    doubtful = {drop.file for drop in _serious_unchecked(state)}
    if state.options.is_survey or not doubtful <= state.change.files.keys():
        return {}
    whole = (file for file in state.change.readable if not any(parts[file.path]))
    return {file.path: piece_hashes(file) for file in whole if file.path not in doubtful}


def _notes(state: ReviewState, passes: list[Pass[Any]]) -> Iterator[str]:
    yield from state.notes
    yield from filter(None, map(_note, passes))
    if malformed := sum(drop.is_malformed for drop in state.dropped):
        yield f"{counted(malformed, 'malformed finding')} had to be dropped unchecked"
    if unplaced := sum(not drop.is_malformed for drop in _serious_unchecked(state)):
        yield f"{counted(unplaced, 'serious finding')} quoted code that is not there"
    if 0 < (cap := state.options.max_budget_usd) < (spent := state.passes.spent().usd):
        yield f"the review cost {dollars(spent)}, past its cap of {dollars(cap)}"


def _kind(options: Options) -> ReviewKind:
    if options.panel:
        return "panel"
    return "survey_triage" if options.is_survey else "finder"


def _was_ruled_on(finding: Finding) -> bool:
    return finding.verdict is not None and finding.verdict.verifier is not None


def _failure(passes: list[Pass[Any]], parts: _Parts) -> Failure | None:
    """Return why the review is incomplete: a failed pass, or code that went unread."""
    for each in passes:
        if each.error and not each.is_dispensable:
            return Failure(kind=each.error.kind, message=_note(each))
    for path, skip_reasons in parts.items():
        for skip_reason in filter(None, skip_reasons):
            if skip_reason.is_failure:
                message = (
                    f"{path} was not read whole ({skip_reason.value}); mend that, or --exclude it"
                )
                return Failure(kind="unusable", message=message)
    return None


def _stop_reason(passes: list[Pass[Any]]) -> str | None:
    """Return the limit that cut a pass short, if any did."""
    if any(isinstance(each.error, CostCapError) for each in passes):
        return "cost_budget"
    stops = (
        "token_budget" if p.skip_reason is SkipReason.OVER_BUDGET else p.meter.stop_reason
        for p in passes
    )
    return next(filter(None, stops), None)


def _note(this: Pass[Any]) -> str:
    """Return a sentence about a pass that failed or was cut short, else an empty string."""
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


def _serious_unchecked(state: ReviewState) -> list[Dropped]:
    """Return the serious claims that were dropped as malformed, or for a quote not found."""
    return [
        drop
        for drop in state.dropped
        if drop.is_unchecked and state.options.is_serious(drop.severity)
    ]


def _failure_if_unchecked(state: ReviewState) -> Failure | None:
    """Return a failure if an unchecked claim might have met `--max-severity`."""
    limit = state.options.max_severity
    for drop in _serious_unchecked(state):
        if limit and (drop.severity is None or drop.severity.reaches(limit)):
            problem = f"{_named(drop)} could not be checked ({drop.explanation})"
            return Failure(kind="unusable", message=f"{problem}; look at it, or review again")
    return None


def held_back(state: ReviewState, ungated: Sequence[Finding]) -> Iterator[str]:
    """Describe each serious claim that is not delivered, though no code disproved it."""
    for drop in state.dropped:
        if not drop.is_settled and state.options.is_serious(drop.severity):
            reason = drop.drop_reason.replace("_", " ")
            yield f"{_named(drop)} was dropped ({reason}: {drop.explanation})"
    for finding in ungated:
        is_unproven = finding.lowered_from and not (finding.verdict and finding.verdict.grounding)
        if state.options.is_serious(finding.severity):
            yield f"{_named(finding)} is not delivered, at confidence {finding.confidence:g}"
        elif is_unproven and state.options.is_serious(finding.lowered_from):
            yield f"{_named(finding)} was lowered from {finding.lowered_from} without a quote"
    for finding in state.prior.doubted:
        if finding in state.prior.fixed and state.options.is_serious(finding.severity):
            why = (
                "its code is gone or has its fix, though the verifier confirmed it without a quote"
            )
            yield f"{_named(finding)} counts as fixed: {why}"


def _named(claim: Dropped | Finding) -> str:
    place = f" in {claim.file}" if claim.file else ""
    return f'the {claim.severity or "unrated"} claim "{claim.title}"{place}'
