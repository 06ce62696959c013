"""The folder of review records. Each record appears whole, by a rename, or not at all."""

import contextlib
import hashlib
import io
import json
import os
import secrets
import shutil
import sys
import tarfile
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import platformdirs
from pydantic import AwareDatetime, BaseModel, ValidationError

from roba.errors import RobaError, UsageError
from roba.system.files import DRAFT_PREFIX, atomic_path, write_new
from roba.vet.change.repository import GitRepository, path_name
from roba.vet.result.review import Review

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

RUN, RESULT = "run.json", "result.json"
_DRAFT_SECONDS = 24 * 3600
MANIFEST, BUNDLE = "manifest.json", "bundle.tar.zst"


class RunInfo(BaseModel):
    """The contents of `run.json`: when, where and how a review was run."""

    format: Literal[1] = 1
    run_id: str
    created_at: AwareDatetime
    roba_version: str
    repository: str
    git_folder: str
    """The git folder that all the repository's worktrees share."""
    branch: str | None = None
    snapshot: str | None
    """The ref of the snapshot, if one was kept."""
    argv: list[str]
    roles: list[dict[str, Any]]
    limits: dict[str, Any]
    assessment: str
    fingerprints: list[str]
    cost_usd: float | None
    uploads_were_on: bool


class RunRecord(NamedTuple):
    """One review's folder."""

    folder: Path
    run: RunInfo

    @property
    def bundle(self) -> Path:
        return self.folder / BUNDLE

    def listing(self) -> dict[str, Any]:
        """Return the record's entry for `roba vet runs --json`."""
        facts = self.run.model_dump(mode="json", exclude={"fingerprints", "limits"})
        return facts | {"findings": len(self.run.fingerprints), "folder": str(self.folder)}

    def review(self) -> Review:
        """Load the recorded review, or raise if it is damaged."""
        try:
            return Review.model_validate_json((self.folder / RESULT).read_bytes())
        except (OSError, ValidationError):
            raise RobaError(f"{self.folder / RESULT} is damaged; {BUNDLE} has a copy") from None


def text_of(name: str | Path) -> str:
    """Make a path or an argument safe for JSON, by escaping bytes that are not UTF-8."""
    return path_name(os.fsencode(name))


def new_run_id(now: datetime) -> str:
    return f"{now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"


def time_of(run_id: str) -> datetime:
    """Return the time at which a run id was made."""
    return datetime.strptime(run_id.partition("-")[0], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)


class RecordStore:
    """Adds, lists and finds the records in the user's data folder."""

    def __init__(self, environ: Mapping[str, str], warn: Callable[[str], None]) -> None:
        named = environ.get("ROBA_RECORD_DIR", "").strip()
        base = Path(os.path.expanduser(named)) if named else platformdirs.user_data_path("roba")
        self.folder, self._warn = base.absolute() / "runs", warn

    def add(self, run: RunInfo, artifacts: Mapping[str, bytes]) -> RunRecord:
        """Write a new record with these files, their manifest and their bundle."""
        self.folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            self.folder.mkdir(0o700)
            # Inside a repository, each review would otherwise read the records of the last.
            write_private(self.folder, ".gitignore", b"*\n")
        with atomic_path(self.folder / run.run_id) as draft:
            for name, content in with_manifest_and_bundle(artifacts).items():
                write_private(draft, name, content)
        return RunRecord(self.folder / run.run_id, run)

    def records(self) -> list[RunRecord]:
        """Return all the records, newest first, and warn of damaged ones."""
        found = []
        for path in self.folder.glob(f"[!.]*/{RUN}"):
            try:
                found.append(RunRecord(path.parent, RunInfo.model_validate_json(path.read_bytes())))
            except (OSError, ValidationError):
                self._warn(f"{path} is damaged, or from a later roba; that run is passed over")
        return sorted(found, key=lambda record: record.run.created_at, reverse=True)

    def records_of(self, repository: GitRepository) -> list[RunRecord]:
        """Return the records of all the repository's worktrees, newest first."""
        ours = text_of(repository.common_folder)
        return [record for record in self.records() if record.run.git_folder == ours]

    def find(self, name: str, repository: GitRepository | None = None) -> RunRecord:
        """Find a record by its id, by the start or the end of its id, or as `latest`.

        With a `repository`, `latest` is the newest of its records.
        """
        records, name = self.records(), name.strip().lower()
        ids = {record.run.run_id.lower(): record for record in records}
        matches = [ids[i] for i in ids if name and (i.startswith(name) or i.endswith(name))]
        if name == "latest":
            matches = (self.records_of(repository) if repository else records)[:1]
            if repository and not matches:
                raise UsageError(f"no review of {repository.root} is recorded; see `roba vet runs`")
        if len(matches) != 1:
            problem = f"{len(matches)} runs match" if matches else "no run matches"
            raise UsageError(f"{problem} `{name}`; see `roba vet runs`")
        return matches[0]

    def remove_abandoned_drafts(self) -> None:
        """Delete the half-written records that are more than a day old."""
        for draft in self.folder.glob(f"{DRAFT_PREFIX}*"):
            with contextlib.suppress(OSError):  # a review may just have finished it
                if time.time() - draft.stat().st_mtime > _DRAFT_SECONDS:
                    shutil.rmtree(draft)


def write_private(folder: Path, name: str, content: bytes) -> None:
    """Write a new file under `folder` that only the user can read."""
    for parent in reversed(Path(name).parents):
        (folder / parent).mkdir(0o700, exist_ok=True)
    write_new(folder / name, content, 0o600)


def with_manifest_and_bundle(artifacts: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the files plus a manifest of their hashes and an archive of them all."""
    files = dict(sorted(artifacts.items()))
    listing = [
        {"path": name, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        for name, content in files.items()
    ]
    files = {MANIFEST: json.dumps({"format": 1, "artifacts": listing}, indent=1).encode()} | files
    return files | {BUNDLE: _archive(files)}


def _archive(files: Mapping[str, bytes]) -> bytes:
    """Pack files into a tar.zst whose bytes depend only on their names and contents."""
    packed = io.BytesIO()
    options = {zstd.CompressionParameter.checksum_flag.value: 1}
    with (
        zstd.ZstdFile(packed, "w", options=options) as out,
        tarfile.open(fileobj=out, mode="w|") as archive,
    ):
        for name, content in files.items():
            member = tarfile.TarInfo(name)  # has no time and no owner
            member.size, member.mode = len(content), 0o600
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
