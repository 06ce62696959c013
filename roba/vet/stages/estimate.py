"""The `--dry-run` estimate: the first requests of a review, and what they would cost."""

from functools import partial
from typing import Any

from roba.pricing.tokens import Tokens
from roba.vet.config.budget import BYTES_A_TOKEN, Expense
from roba.vet.passes.scheduler import PassRequest
from roba.vet.result.plan import Plan, PlannedBatch, PlannedFile, PlannedPass
from roba.vet.stages.finder import finders, survey_search
from roba.vet.stages.panel import panelists
from roba.vet.stages.state import ReviewState
from roba.vet.stages.verifier import job_for

_OUTPUT_TOKENS = 2000


def estimate(state: ReviewState) -> Plan:
    """Build the first request of each pass that is sure to run, and price it without sending it."""
    options, prior, budget = state.options, state.prior, state.passes.budget
    batches, passes = [], []
    if options.is_survey and prior.unread:
        passes.append(_planned(state, survey_search(state).job))
    elif prior.unread:
        searches_of = partial(panelists, state) if options.panel else finders(state)
        for number, batch in enumerate(state.batches(), 1):
            size = sum(part.size for part in batch.parts)
            batches.append(PlannedBatch(files=batch.paths, diff_bytes=size))
            passes += [_planned(state, search.job, number) for search in searches_of(batch)]
    rechecked = prior.open[: options.max_verified or None] if options.verifies else []
    passes += [_planned(state, job_for(state, finding)) for finding in rechecked]
    tokens, costs = sum(each.input_tokens for each in passes), [each.cost_usd for each in passes]
    usd = round(sum(filter(None, costs)), 6)
    if refusal := budget.refusal(Expense(tokens, usd)):
        state.notes.append(f"the review would be incomplete: {refusal}")
    return Plan(
        base=state.change.base.revision,
        base_name=state.change.base.name,
        files=sorted(_files(state), key=lambda file: file.path),
        batches=batches,
        passes=passes,
        input_tokens=tokens,
        output_tokens=_OUTPUT_TOKENS * len(passes),
        cost_usd=None if costs and costs.count(None) == len(costs) else usd,
        cost_is_partial=None in costs,
        later_roles=[role for role in state.seats if role in ("verifier", "coordinator", "judge")],
        rules=state.change.rules.applied,
        notes=list(dict.fromkeys(state.notes)),
    )


def _files(state: ReviewState) -> list[PlannedFile]:
    skipped = dict.fromkeys(state.prior.unchanged, "the earlier review read it")
    skipped |= {path: skip_reason.value for path, skip_reason in state.change.skip_reasons.items()}
    files = [PlannedFile(path=f.path, changed_lines=f.changed_lines) for f in state.prior.unread]
    return files + [PlannedFile(path=path, skipped=why) for path, why in skipped.items()]


def _planned(state: ReviewState, job: PassRequest[Any], batch: int | None = None) -> PlannedPass:
    tokens = Tokens(input=job.size // BYTES_A_TOKEN, output=_OUTPUT_TOKENS)
    rate = state.passes.budget.rate_of(job.seat.model)
    return PlannedPass(
        role=job.seat.role,
        model=job.seat.model,
        batch=batch,
        input_tokens=tokens.input,
        cost_usd=round(rate.price(tokens), 6) if rate else None,
    )
