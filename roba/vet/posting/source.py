"""Chooses the review that `roba vet post` publishes."""

from collections.abc import Callable, Mapping
from pathlib import Path

from roba.errors import UsageError
from roba.vet.change.repository import GitRepository
from roba.vet.records.report_file import load_report
from roba.vet.records.store import RecordStore
from roba.vet.result.review import Review


def review_named(
    name: str | None, cwd: Path, environ: Mapping[str, str], warn: Callable[[str], None]
) -> Review:
    """Load a JSON report or a recorded run; by default, this checkout's latest."""
    store = RecordStore(environ, warn)
    if name is None or name.strip().lower() == "latest":
        root = GitRepository(cwd, environ).root
        for record in store.records():
            if Path(record.run.repository) == root:
                return record.review()
        raise UsageError(f"no review of {root} is recorded; run `roba vet`, or name a JSON report")
    # No run's id has a dot or a slash.
    if "." in name or "/" in name or (cwd / name).is_file():
        return load_report(cwd / name)
    return store.find(name).review()
