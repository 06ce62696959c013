"""For `--dry-run`: the requests with which a review would begin, and what they would cost."""

from functools import partial
from typing import Any

from roba.pricing.tokens import Tokens
from roba.vet.config.budget import BYTES_A_TOKEN, Spend
from roba.vet.passes.scheduler import Job
from roba.vet.result.plan import Plan, PlannedBatch, PlannedFile, PlannedPass
from roba.vet.stages.finder import finders, surveyor
from roba.vet.stages.panel import panelists
from roba.vet.stages.state import ReviewState
from roba.vet.stages.verifier import job_for

_OUTPUT_TOKENS = 2000


def estimate(work: ReviewState) -> Plan:
    options, memory, budget = work.options, work.memory, work.passes.budget
    batches, passes = [], []
    if options.is_survey and memory.unread:
        passes.append(_planned(work, surveyor(work).job))
    elif memory.unread:
        searches_of = partial(panelists, work) if options.panel else finders(work)
        for number, batch in enumerate(work.batches(), 1):
            size = sum(part.size for part in batch.parts)
            batches.append(PlannedBatch(files=batch.paths, diff_bytes=size))
            passes += [_planned(work, search.job, number) for search in searches_of(batch)]
    rechecked = memory.open[: options.max_verified or None] if options.verifies else []
    passes += [_planned(work, job_for(work, finding)) for finding in rechecked]
    tokens, costs = sum(each.input_tokens for each in passes), [each.cost_usd for each in passes]
    usd = round(sum(filter(None, costs)), 6)
    if refusal := budget.refusal(Spend(tokens, usd)):
        work.notes.append(f"the review would be incomplete: {refusal}")
    return Plan(
        base=work.change.base.revision,
        base_name=work.change.base.name,
        files=sorted(_files(work), key=lambda file: file.path),
        batches=batches,
        passes=passes,
        input_tokens=tokens,
        output_tokens=_OUTPUT_TOKENS * len(passes),
        cost_usd=None if costs and costs.count(None) == len(costs) else usd,
        cost_is_partial=None in costs,
        later_roles=[role for role in work.seats if role in ("verifier", "coordinator", "judge")],
        rules=work.change.rules.applied,
        notes=list(dict.fromkeys(work.notes)),
    )


def _files(work: ReviewState) -> list[PlannedFile]:
    skipped = dict.fromkeys(work.memory.unchanged, "the earlier review read it")
    skipped |= {path: gap.value for path, gap in work.change.gaps.items()}
    files = [PlannedFile(path=f.path, changed_lines=f.changed_lines) for f in work.memory.unread]
    return files + [PlannedFile(path=path, skipped=why) for path, why in skipped.items()]


def _planned(work: ReviewState, job: Job[Any], batch: int | None = None) -> PlannedPass:
    tokens = Tokens(input=job.size // BYTES_A_TOKEN, output=_OUTPUT_TOKENS)
    rate = work.passes.budget.rate_of(job.seat.model)
    return PlannedPass(
        role=job.seat.role,
        model=job.seat.model,
        batch=batch,
        input_tokens=tokens.input,
        cost_usd=round(rate.price(tokens), 6) if rate else None,
    )
