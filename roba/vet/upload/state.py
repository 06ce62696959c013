"""The upload state of a run, which is kept in two small files in its record."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import AwareDatetime, BaseModel, ValidationError

from roba.system.files import write_atomic
from roba.vet.config.upload import Upload
from roba.vet.records.store import RunRecord

# Two files, so that a failure in one process cannot overwrite a success in another.
_RECEIPT, _FAILURE = "upload.json", "upload-failure.txt"

State = Literal["uploaded", "pending", "local"]
"""A run is local if it was recorded with uploads off, and nobody has asked to send it."""


class Receipt(BaseModel):
    location: str
    sha256: str
    uploaded_at: AwareDatetime


class UploadStatus(NamedTuple):
    run_id: str
    state: State
    location: str | None = None
    error: str | None = None
    """Of the latest attempt."""


def upload_status(record: RunRecord) -> UploadStatus:
    """Read whether a run is uploaded, pending or local."""
    run_id = record.run.run_id
    try:
        receipt = Receipt.model_validate_json((record.folder / _RECEIPT).read_bytes())
        return UploadStatus(run_id, "uploaded", receipt.location)
    except (OSError, ValidationError):
        pass
    try:
        error = (record.folder / _FAILURE).read_text("utf-8", errors="replace")
        return UploadStatus(run_id, "pending", error=error)
    except OSError:
        return UploadStatus(run_id, "pending" if record.run.uploads_were_on else "local")


def tally(runs: Sequence[UploadStatus]) -> dict[str, int]:
    """Count the runs in each state."""
    return {state: sum(run.state == state for run in runs) for state in get_args(State)}


def describe(upload: Upload, runs: Sequence[UploadStatus]) -> str:
    """Summarize the upload settings and the runs' states in one line."""
    counts = ", ".join(f"{count} {state}" for state, count in tally(runs).items())
    place = f" for {upload.destination}" if upload.endpoint else ""
    return f"automatic uploads are {'on' if upload.enabled else 'off'}{place}; {counts}"


def note_success(record: RunRecord, receipt: Receipt) -> None:
    _replace(record.folder / _RECEIPT, receipt.model_dump_json(indent=1))
    (record.folder / _FAILURE).unlink(missing_ok=True)


def note_failure(record: RunRecord, message: str) -> None:
    _replace(record.folder / _FAILURE, message)


def _replace(path: Path, text: str) -> None:
    write_atomic(path, text.encode(errors="replace"), 0o600)
