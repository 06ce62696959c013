"""A record's manifest and its archive. The same artifacts always give the same bytes."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping

import zstandard

MANIFEST, BUNDLE = "manifest.json", "bundle.tar.zst"


def sealed(artifacts: Mapping[str, bytes]) -> dict[str, bytes]:
    """The artifacts, with their manifest and their bundle."""
    files = dict(sorted(artifacts.items()))
    listing = [
        {"path": name, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        for name, content in files.items()
    ]
    files = {MANIFEST: json.dumps({"format": 1, "artifacts": listing}, indent=1).encode()} | files
    return files | {BUNDLE: _archive(files)}


def _archive(files: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with (
        zstandard.ZstdCompressor(write_checksum=True).stream_writer(packed, closefd=False) as out,
        tarfile.open(fileobj=out, mode="w|") as archive,
    ):
        for name, content in files.items():
            member = tarfile.TarInfo(name)  # has no time and no owner
            member.size, member.mode = len(content), 0o600
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
