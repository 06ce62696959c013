"""Turning a review into its record. Nothing that fails here changes the verdict."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from roba import __version__
from roba.errors import RobaError
from roba.vet.pipeline import Reviewed
from roba.vet.records.snapshots import keep_snapshot
from roba.vet.records.store import RESULT, RUN, Record, Run, Store, new_run_id
from roba.vet.result import Review
from roba.vet.work import Work

_SECRET_ENDINGS = ("_API_KEY", "_TOKEN", "_SECRET_KEY", "_SECRET_ACCESS_KEY", "_CUSTOM_HEADERS")
# A shorter value is a placeholder, and blanking it would garble everything else.
_SHORTEST_SECRET = 8


def record_review(
    reviewed: Reviewed,
    argv: Sequence[str],
    environ: Mapping[str, str],
    keeps_snapshot: bool,
    warn: Callable[[str], None],
) -> tuple[Review, Record | None]:
    """The review comes back with its id, and with what earlier runs saw of its findings."""
    review, work, config = reviewed
    if not review.coverage:
        return review, None
    store, now, workspace = Store(environ, warn), datetime.now(UTC), work.change.after.workspace
    run_id, snapshot = new_run_id(now), None
    try:
        snapshot = keep_snapshot(work.change, run_id) if keeps_snapshot else None
    except (RobaError, OSError) as problem:
        warn(f"no snapshot was kept: {problem}")
    try:
        review = _with_sightings(review, store, str(workspace.common_folder))
        run = Run(
            run_id=run_id,
            created_at=now,
            roba_version=__version__,
            repository=str(workspace.root),
            git_folder=str(workspace.common_folder),
            snapshot=snapshot,
            argv=list(argv),
            roles=[seat.as_json() for seats in work.seats.values() for seat in seats],
            limits=review.budgets,
            assessment=review.assessment,
            fingerprints=[finding.fingerprint for finding in review.findings],
            cost_usd=review.cost_usd,
            uploads_were_on=config.vet.upload.enabled,
        )
        named = review.model_copy(update={"run_id": run_id})
        secrets = _secrets(work, environ)
        artifacts = {name: _without(secrets, data) for name, data in _artifacts(run, named, work)}
        return named, store.add(run, artifacts)
    except OSError as problem:
        warn(f"the review was not recorded in {store.folder}: {problem.strerror}")
        return review, None


def _with_sightings(review: Review, store: Store, git_folder: str) -> Review:
    records = store.records() if review.findings else []
    runs = (record.run for record in reversed(records) if record.run.git_folder == git_folder)
    latest = {mark: run.run_id for run in runs for mark in run.fingerprints}
    findings = [each.but(prior_sighting=latest.get(each.fingerprint)) for each in review.findings]
    return review.model_copy(update={"findings": findings})


def _artifacts(run: Run, review: Review, work: Work) -> Iterator[tuple[str, str | bytes]]:
    yield RUN, _json(run.model_dump() | {"created_at": run.created_at.isoformat()})
    yield RESULT, _json(review.model_dump(mode="json"))
    sections = (f"# {f.path} ({f.summary})\n{f.patch}\n" for f in work.change.readable if f.hunks)
    yield "input.diff", "".join(sections)
    for number, each in enumerate(work.passes.all, 1):
        folder = f"passes/{number:03}-{each.job.seat.role}"
        yield f"{folder}/instructions.md", each.job.instructions
        yield f"{folder}/prompt.md", each.job.prompt
        if each.output:
            yield f"{folder}/output.json", _json(each.output.model_dump(mode="json"))
        for attempt, response in enumerate(each.meter.responses, 1):
            yield f"{folder}/response-{attempt:03}.raw", bytes(response)


def _secrets(work: Work, environ: Mapping[str, str]) -> list[bytes]:
    """A provider's refusal may echo the key, and the change itself may hold one."""
    keys = {seat.access.key for seats in work.seats.values() for seat in seats}
    keys |= {value.strip() for name, value in environ.items() if name.endswith(_SECRET_ENDINGS)}
    long_enough = (key.encode(errors="replace") for key in keys if len(key) >= _SHORTEST_SECRET)
    return sorted(long_enough, key=len, reverse=True)


def _without(secrets: list[bytes], content: str | bytes) -> bytes:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    for secret in secrets:
        data = data.replace(secret, b"[redacted]")
    return data


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=1)
