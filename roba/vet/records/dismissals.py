"""Reads and extends `.roba/dismissed.toml`, the list of findings that somebody has called false."""

import base64
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import tomli_w
from pydantic import Field

from roba.config import document
from roba.errors import ConfigError, UsageError
from roba.system.files import MIB, read_bytes, read_text, real, write_bytes
from roba.text import counted
from roba.vet.change.selection import Change
from roba.vet.change.snapshot import Snapshot
from roba.vet.field_types import Table, checked
from roba.vet.result.finding import Finding
from roba.vet.result.matching import Dismissal, KnownFinding, is_no_worse, is_same
from roba.vet.result.severity import AnySeverity

PATH = ".roba/dismissed.toml"
_LIMIT = 4 * MIB
_PACKED_ANCHORS, _PACKED_QUOTE = 20, 300
_HEADING = "# Findings of `roba vet` that are false. Delete an entry to have it count again.\n"


class _DismissalEntry(Table):
    id: str = ""
    file: str
    severity: AnySeverity
    title: str = ""
    reason: Annotated[str, Field(min_length=1)]
    cwe: str | None = None
    code_quote: str
    anchors: list[str] = []


class _DismissalsFile(Table):
    finding: list[_DismissalEntry] = []


class PackedFinding(KnownFinding):
    """A finding as the command in a posted summary carries it."""

    alias: str = ""


def dismiss_command(finding: Finding) -> str:
    """Return a command that dismisses a finding on any machine, since it carries the finding."""
    short = finding.but(anchors=finding.anchors[:_PACKED_ANCHORS], fingerprint="")
    if finding.anchors:  # they identify its code, so the quote is only for people
        short = short.but(code_quote=finding.code_quote[:_PACKED_QUOTE])
    data = KnownFinding.of(short).model_dump_json(exclude_defaults=True).encode()
    packed = base64.b64encode(zlib.compress(data)).decode()
    return f"roba vet dismiss {finding.alias} --reason TEXT --finding {packed}"


def unpacked_finding(packed: str, alias: str) -> PackedFinding:
    """Decode the value of `--finding`."""
    try:
        stream = zlib.decompressobj()
        data = stream.decompress(base64.b64decode(packed), MIB)
        finding = PackedFinding.model_validate_json(data)
        if stream.eof and finding.file and finding.severity and finding.title:
            return finding.model_copy(update={"alias": alias.strip()})
    except (ValueError, zlib.error):
        pass
    raise UsageError("--finding is damaged; copy the whole command from the summary again")


def dismiss(root: Path, finding: Finding | PackedFinding, reason: str) -> bool:
    """Append a finding to the file. Return False if the file has it already."""
    path = root / PATH
    if not reason.strip():
        raise UsageError("--reason: say why the finding is false")
    if not _is_plain(root):
        raise ConfigError(f"{path} is a link, or lies in one or in a submodule; make it a file")
    saved, text = (
        (read_bytes(path, _LIMIT), read_text(path, _LIMIT)) if path.exists() else (b"", "")
    )
    if any(_covers(known, finding) for known in _parse(text)):
        return False
    facts = finding.model_dump(include=KnownFinding.model_fields.keys() - {"fingerprint"})
    entry = _DismissalEntry.model_construct(id=finding.alias, reason=reason, **facts)
    table = tomli_w.dumps(entry.model_dump(mode="json", exclude_none=True), multiline_strings=True)
    opening = _HEADING if not text else "" if text.endswith("\n") else "\n"
    more = f"{opening}\n[[finding]]\n{table}"
    _parse(text + more)
    line_end = "\r\n" if b"\r\n" in saved else "\n"
    write_bytes(path, saved + more.replace("\n", line_end).encode(errors="replace"))
    return True


def _covers(known: Dismissal, finding: Finding | KnownFinding) -> bool:
    return known.title == finding.title and is_same(finding, known) and is_no_worse(finding, known)


def dismissals_for(change: Change, note: Callable[[str], None]) -> list[Dismissal]:
    """Return the dismissals of the base and the uncommitted ones, and mark the unmerged ones.

    A pull request is made of commits, so it cannot excuse its own findings. A broken file excuses
    nothing and stops nothing, so that the change that mends it can be reviewed.
    """

    def read(text: str | None, where: str) -> list[Dismissal]:
        try:
            return _parse(text or "", f"{PATH} {where}")
        except ConfigError as problem:
            note(f"{problem}; it dismisses nothing")
            return []

    merged = read(change.trusted.text(PATH), "in the base revision")
    local = None if change.kind == "commit" else _uncommitted(change)
    texts = _committed(change) if local or change.kind == "commit" else []
    committed = [entry for text in texts for entry in _parse_or_empty(text)]
    if unmerged := [entry for entry in committed if entry not in merged]:
        note(
            f"this change commits {counted(len(unmerged), 'dismissal')}, which will count once "
            f"merged into {change.base.name}, since a change may not excuse its own findings"
        )
    own = [entry for entry in read(local, "in the worktree") if entry not in merged + committed]
    return merged + own + [entry.model_copy(update={"is_unmerged": True}) for entry in unmerged]


def _committed(change: Change) -> list[str]:
    """Return the file's text in the head and in MERGE_HEAD, whatever the case of its name."""
    repo = change.after.repo
    tips = (Snapshot(repo, c) for c in (change.head, repo.commit("MERGE_HEAD")) if c)
    return [tip.text(path) or "" for tip in tips for path in tip.entries if path.casefold() == PATH]


def _uncommitted(change: Change) -> str | None:
    """Return the worktree's file as git would store it, so that filters cannot disguise entries."""
    repo = change.after.repo
    if not (_is_plain(repo.root) and (repo.root / PATH).is_file()):
        return None
    content = repo.blob(repo.text("hash-object", "-w", "--", PATH))
    return (content or b"").decode("utf-8-sig", "replace")


def _is_plain(root: Path) -> bool:
    """Return whether the file's path is free of links and submodules."""
    path = root / PATH
    return real(path) == path and not os.path.lexists(path.parent / ".git")


def _parse_or_empty(text: str) -> list[Dismissal]:
    try:
        return _parse(text)
    except ConfigError:
        return []


def _parse(text: str, origin: str = PATH) -> list[Dismissal]:
    data = document.parse(text.replace("\r\n", "\n"), origin)
    file = checked(_DismissalsFile, data, lambda path: f"{origin}: `{'.'.join(path)}`", ConfigError)
    return [Dismissal(**entry.model_dump(exclude={"id"})) for entry in file.finding]
