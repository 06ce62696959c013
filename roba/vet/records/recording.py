"""Turning a review into its record. Nothing that fails here changes the verdict."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from roba.version import __version__
from roba.vet.change.repository import path_name
from roba.vet.records.redaction import Redactor
from roba.vet.records.snapshots import keep_snapshot
from roba.vet.records.store import RESULT, RUN, Record, RecordStore, RunInfo, new_run_id
from roba.vet.result.review import Review
from roba.vet.stages.build_review import Reviewed
from roba.vet.stages.state import ReviewState


def record_review(
    reviewed: Reviewed,
    argv: Sequence[str],
    environ: Mapping[str, str],
    keeps_snapshot: bool,
    warn: Callable[[str], None],
) -> tuple[Review, Record | None]:
    """The review comes back with its id, and with what earlier runs saw of its findings."""
    if not reviewed.review.coverage:
        return reviewed.review, None
    now = datetime.now(UTC)
    run_id, snapshot = new_run_id(now), None
    try:
        snapshot = keep_snapshot(reviewed.work.change, run_id) if keeps_snapshot else None
    except Exception as problem:
        warn(f"no snapshot was kept: {problem}")
    try:
        return _record(reviewed, _run(reviewed, run_id, now, snapshot, argv), environ)
    except Exception as problem:
        warn(f"the review was not recorded: {problem}. Set ROBA_RECORD_DIR to a writable folder.")
        return reviewed.review, None


def _run(
    reviewed: Reviewed, run_id: str, now: datetime, snapshot: str | None, argv: Sequence[str]
) -> RunInfo:
    review, work, config = reviewed
    workspace = work.change.after.workspace
    return RunInfo(
        run_id=run_id,
        created_at=now,
        roba_version=__version__,
        repository=_text(workspace.root),
        git_folder=_text(workspace.common_folder),
        snapshot=snapshot,
        argv=list(map(_text, argv)),
        roles=[seat.as_json() for seats in work.seats.values() for seat in seats],
        limits=review.budgets,
        assessment=review.assessment,
        fingerprints=[finding.fingerprint for finding in review.findings],
        cost_usd=review.cost_usd,
        uploads_were_on=config.vet.upload.enabled,
    )


def _record(reviewed: Reviewed, run: RunInfo, environ: Mapping[str, str]) -> tuple[Review, Record]:
    review, work, config = reviewed
    store = RecordStore(environ, lambda _: None)  # a damaged record is no concern of this review
    review = _with_sightings(review, store, run.git_folder).model_copy(
        update={"run_id": run.run_id}
    )
    keys = (seat.access.key for seats in work.seats.values() for seat in seats)
    redacted = Redactor(keys, config, environ)
    artifacts = {name: redacted(data) for name, data in _artifacts(run, review, work)}
    return review, store.add(run, artifacts)


def _with_sightings(review: Review, store: RecordStore, git_folder: str) -> Review:
    records = store.records() if review.findings else []
    runs = (record.run for record in reversed(records) if record.run.git_folder == git_folder)
    latest = {mark: run.run_id for run in runs for mark in run.fingerprints}
    findings = [each.but(prior_sighting=latest.get(each.fingerprint)) for each in review.findings]
    return review.model_copy(update={"findings": findings})


def _artifacts(
    run: RunInfo, review: Review, work: ReviewState
) -> Iterator[tuple[str, str | bytes]]:
    yield RUN, _json(run.model_dump() | {"created_at": run.created_at.isoformat()})
    yield RESULT, _json(review.model_dump(mode="json"))
    yield "input.diff", "".join(f"{file.section}\n" for file in work.change.readable)
    for number, each in enumerate(work.passes.all, 1):
        folder = f"passes/{number:03}-{each.job.seat.role}"
        yield f"{folder}/instructions.md", each.job.instructions
        yield f"{folder}/prompt.md", each.job.prompt
        if each.output:
            yield f"{folder}/output.json", _json(each.output.model_dump(mode="json"))
        for attempt, response in enumerate(each.meter.responses, 1):
            yield f"{folder}/response-{attempt:03}.raw", bytes(response)


def _text(name: str | Path) -> str:
    return path_name(os.fsencode(name))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=1)
