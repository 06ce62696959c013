"""Chooses the records that are due for upload, and sends them."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from roba.errors import RobaError
from roba.vet.config.tables import VetConfig
from roba.vet.records.store import RecordStore, RunRecord
from roba.vet.upload.sending import require_ready, send
from roba.vet.upload.state import UploadStatus, upload_status


class Synced(NamedTuple):
    """The runs that a sync uploaded, and all those that it looked at."""

    sent: list[UploadStatus]
    considered: list[UploadStatus]


def sync(
    store: RecordStore,
    named: Sequence[RunRecord],
    includes_local: bool,
    config: VetConfig,
    environ: Mapping[str, str],
) -> Synced:
    """Upload the named runs, or else the pending ones, oldest first."""
    require_ready(config, environ)
    records = list({record.folder: record for record in named}.values()) or store.records()[::-1]
    wanted = ("pending", "local") if named or includes_local else ("pending",)
    due = [record for record in records if upload_status(record).state in wanted]
    _send_all(due, config, environ)
    return Synced(list(map(upload_status, due)), list(map(upload_status, records)))


def _send_all(records: Sequence[RunRecord], config: VetConfig, environ: Mapping[str, str]) -> None:
    failures: list[RobaError] = []
    for record in records:
        try:
            send(record, config, environ)
        except RobaError as error:
            failures.append(error)
            if type(error) is not RobaError:
                break  # the key or the network would fail the others too
    if failures:
        runs = [upload_status(record) for record in records]
        left = sum(run.state != "uploaded" for run in runs)
        failure = type(failures[-1])(f"{left} of {len(runs)} not uploaded: {failures[-1]}")
        failure.details["runs"] = [run._asdict() for run in runs]
        raise failure


def upload_run(run_id: str, config: VetConfig, environ: Mapping[str, str], waits: bool) -> None:
    """Upload one run: now if it `waits`, else in a detached process."""
    store = RecordStore(environ, lambda _: None)  # recording has warned already
    if waits:
        send(store.find(run_id), config, environ)
        return
    arguments = ["vet", "runs", "sync", f"--config={config.path.absolute()}", run_id]
    subprocess.Popen(
        [sys.executable, "-P", "-m", "roba", *arguments],  # it imports nothing from a checkout
        cwd="/",
        env={**environ, "ROBA_RECORD_DIR": str(store.folder.parent)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
