"""Uploads one run, at most once and within a time limit, and notes the outcome in its record."""

import contextlib
import fcntl
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib import import_module

from roba.errors import ConfigError, RobaError, UnavailableError
from roba.system.extras import require_extra
from roba.system.http import within
from roba.text import one_line
from roba.vet.config.tables import VetConfig
from roba.vet.records.redaction import Redactor
from roba.vet.records.store import RunRecord
from roba.vet.upload.protocol import Declaration
from roba.vet.upload.state import Receipt, note_failure, note_success, upload_status

_MESSAGE_LENGTH = 400


def require_ready(config: VetConfig, environ: Mapping[str, str]) -> None:
    """Raise if the upload settings, the credentials or the needed extra are missing."""
    upload = config.vet.upload
    if upload.fault:
        raise ConfigError(f"{config.path}: {upload.fault}")
    upload.credentials(environ)
    if upload.backend == "s3":
        require_extra("uploads", "the s3 backend")


def send(record: RunRecord, config: VetConfig, environ: Mapping[str, str]) -> None:
    """Upload a run. A failure raises a `RobaError` with no secret in it, and leaves it pending."""
    upload = config.vet.upload
    late = UnavailableError(
        f"the upload took more than {upload.timeout:g} s; try later, or raise `vet.upload.timeout`"
    )
    try:
        require_ready(config, environ)
        within(upload.timeout, lambda: _send_once(record, config, environ), late)
    except Exception as problem:  # of two libraries, on whatever a server sent
        redacted = Redactor((), config, environ)(str(problem) or repr(problem))
        message = one_line(redacted.decode(), _MESSAGE_LENGTH)
        with contextlib.suppress(OSError):
            note_failure(record, message)
        raise (type(problem) if isinstance(problem, RobaError) else RobaError)(message) from None


def _send_once(record: RunRecord, config: VetConfig, environ: Mapping[str, str]) -> None:
    upload = config.vet.upload
    with record.bundle.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # a broker would store a second copy
        if upload_status(record).state == "uploaded":
            return
        if not (bundle := file.read()):
            raise RobaError(f"{record.bundle} is empty")
        declared = Declaration.of(record.run.run_id, bundle)
        backend = import_module(f"roba.vet.upload.{upload.backend}")
        location = backend.send(upload, environ, declared, bundle)
        now = datetime.now(UTC)
        note_success(record, Receipt(location=location, sha256=declared.sha256, uploaded_at=now))
