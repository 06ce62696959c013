"""Writes the record of a review. A failure here is a warning, and never changes the verdict."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from roba.version import __version__
from roba.vet.records.history import History
from roba.vet.records.redaction import Redactor
from roba.vet.records.snapshots import keep_snapshot
from roba.vet.records.store import RESULT, RUN, RecordStore, RunInfo, new_run_id, text_of
from roba.vet.result.review import Review
from roba.vet.stages.state import ReviewState


def record_review(
    review: Review,
    state: ReviewState,
    argv: Sequence[str],
    keeps_snapshot: bool,
    warn: Callable[[str], None],
) -> Review:
    """Record a review, and return it with its run id and the earlier sightings of its findings."""
    if not (review.coverage or review.findings or review.fixed_findings):
        return review
    now = datetime.now(UTC)
    run_id, snapshot = new_run_id(now), None
    try:
        snapshot = keep_snapshot(state.change, run_id) if keeps_snapshot else None
    except Exception as problem:
        warn(f"no snapshot was kept: {problem}")
    try:
        repo = state.change.after.repo
        run = RunInfo(
            run_id=run_id,
            created_at=now,
            roba_version=__version__,
            repository=text_of(repo.root),
            git_folder=text_of(repo.common_folder),
            branch=state.change.branch,
            snapshot=snapshot,
            argv=list(map(text_of, argv)),
            roles=[seat.as_json() for seats in state.seats.values() for seat in seats],
            limits=review.budgets,
            assessment=review.assessment,
            fingerprints=[finding.fingerprint for finding in review.findings],
            cost_usd=review.cost_usd,
            uploads_were_on=state.config.vet.upload.enabled,
        )
        return _record(review, state, run)
    except Exception as problem:
        warn(f"the review was not recorded: {problem}. Set ROBA_RECORD_DIR to a writable folder.")
        return review


def _record(review: Review, state: ReviewState, run: RunInfo) -> Review:
    environ = state.passes.environ
    records = History(state.change.after.repo, environ).records() if review.findings else []
    latest = {mark: old.run_id for _, old in reversed(records) for mark in old.fingerprints}
    findings = [each.but(prior_sighting=latest.get(each.fingerprint)) for each in review.findings]
    review = review.model_copy(update={"run_id": run.run_id, "findings": findings})
    keys = (seat.access.key for seats in state.seats.values() for seat in seats)
    redacted = Redactor(keys, state.config, environ)
    artifacts = {name: redacted(data) for name, data in _artifacts(run, review, state)}
    RecordStore(environ, lambda _: None).add(run, artifacts)
    return review


def _artifacts(
    run: RunInfo, review: Review, state: ReviewState
) -> Iterator[tuple[str, str | bytes]]:
    """Yield the name and the content of each file of the record."""
    yield RUN, _json(run.model_dump() | {"created_at": run.created_at.isoformat()})
    yield RESULT, _json(review.model_dump(mode="json"))
    yield "input.diff", "".join(f"{file.section}\n" for file in state.parts_sent)
    for number, each in enumerate(state.passes.all, 1):
        if not each.was_sent:
            continue
        folder = f"passes/{number:03}-{each.job.seat.role}"
        yield f"{folder}/instructions.md", each.job.instructions
        yield f"{folder}/prompt.md", each.job.prompt
        if each.output:
            yield f"{folder}/output.json", _json(each.output.model_dump(mode="json"))
        for attempt, response in enumerate(each.meter.responses, 1):
            yield f"{folder}/response-{attempt:03}.raw", bytes(response)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=1)
