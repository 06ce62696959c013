"""Gets the hunks of the changed files from git, within a limit on their total size."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from roba.system.files import MIB
from roba.vet.change import kinds
from roba.vet.change.content import text_of
from roba.vet.change.diff import PLAIN, FileDiff, Hunk, hunks_of
from roba.vet.change.repository import ScratchRepository
from roba.vet.change.snapshot import FILE_MODE, TreeEntry, read_content
from roba.vet.config.options import Options
from roba.vet.result.coverage import SkipReason

HUNK_HEADER = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")

_LEAST_LIMIT, _MOST_LIMIT = 16 * MIB, 64 * MIB
_BYTES_A_TOKEN = 5
_SAMPLES = 64
_LEAST_LINE_BYTES = 32
"""The least size that a line is counted as, since a short line takes far more memory."""


class DiffSide(NamedTuple):
    """The text of a file before or after, as a blob. A file without any has no id."""

    object_id: str = ""
    size: int = 0
    line_ends: str | None = None


def diff_limit(options: Options) -> int:
    """Return how many bytes of diff to hold in memory, by what the token budget could read."""
    affordable = _BYTES_A_TOKEN * options.max_total_tokens or _MOST_LIMIT
    return min(max(affordable, _LEAST_LIMIT), _MOST_LIMIT)


def with_hunks(repo: ScratchRepository, files: list[FileDiff], limit: int) -> list[FileDiff]:
    """Return the files with their hunks, or with the reason why they have none.

    The limit is spent on small files first, so that bulk cannot crowd out the source beside it.
    """
    files, sides = list(files), dict[int, tuple[DiffSide, DiffSide]]()
    for number, file in enumerate(files):
        if isinstance(pair := file.skip_reason or _sides(repo, file, limit), SkipReason):
            files[number] = replace(file, skip_reason=pair)
            continue
        before, after = sides[number] = pair
        if before.line_ends and before.line_ends != after.line_ends:
            files[number] = replace(file, new_line_ends=after.line_ends)
    order = sorted(sides, key=lambda number: sum(side.size for side in sides[number]))
    blobs = {f"{rank:09}": sides[number] for rank, number in enumerate(order)}
    for name, hunks in _parse(diff_blobs(repo, blobs, ["-U3"]), limit):
        file = files[number := order[int(name)]]
        if hunks is None:
            files[number] = replace(file, skip_reason=SkipReason.PAST_LIMIT)
        else:
            is_notebook = kinds.is_notebook(file.path)
            files[number] = replace(file, hunks=_without_blanks(hunks) if is_notebook else hunks)
    return files


def diff_blobs(
    repo: ScratchRepository,
    blobs: Mapping[str, tuple[DiffSide, DiffSide]],
    flags: list[str],
    settings: Iterable[str] = (),
) -> Iterator[tuple[str, bytes]]:
    """Diff pairs of blobs, and yield each line of output with its pair's name.

    The names are made up by the caller, so no git attribute of the repository can hide a file.
    """

    def tree(side: int) -> str:
        ids = {name: pair[side].object_id for name, pair in blobs.items()}
        rows = (f"{FILE_MODE} blob {ids[name]}\t{name}\n" for name in ids if ids[name])
        return repo.text("mktree", stdin="".join(rows).encode())

    name, configured = "", (word for setting in settings for word in ("-c", setting))
    command = ("diff-tree", *PLAIN, "--no-renames", "--text", *flags, tree(0), tree(1))
    for line in repo.lines(*configured, *command):
        if line.startswith(b"diff --git "):  # a line of content has a marker before it
            name = line.rpartition(b"/")[2].decode()
        else:
            yield name, line


def _sides(
    repo: ScratchRepository, file: FileDiff, limit: int
) -> tuple[DiffSide, DiffSide] | SkipReason:
    """Return a file's text blobs before and after the change, or why it cannot be diffed."""
    if isinstance(new := _side(repo, file.new, file.path), SkipReason):
        return new
    if isinstance(old := _side(repo, file.old, file.old_path), SkipReason):
        if not new[0].size:  # source that could not be read may well be deleted
            return SkipReason.BINARY if old.is_failure else old
        old = DiffSide(), ""  # text that replaces something else is shown whole
    return (
        SkipReason.PAST_LIMIT if _is_too_large_to_diff(old[1], new[1], limit) else (old[0], new[0])
    )


def _side(
    repo: ScratchRepository, entry: TreeEntry, path: str
) -> tuple[DiffSide, str] | SkipReason:
    """Return a tree entry's decoded blob and its text, or why it has no text."""
    if isinstance(content := read_content(repo, entry, path), SkipReason):
        return content
    if isinstance(text := text_of(path, content), SkipReason):
        return text
    object_id = entry.object_id if text else ""
    if text and (b"\0" in content or kinds.is_notebook(path)):
        object_id = repo.text("hash-object", "-w", "--stdin", stdin=text.encode())
    ends = "CRLF" if 2 * text.count("\r\n") > text.count("\n") else "LF"
    return DiffSide(object_id, len(text), ends if "\n" in text else None), text


def _is_too_large_to_diff(before: str, after: str, limit: int) -> bool:
    """Estimate from a sample of lines whether the diff would be larger than `limit`.

    Git takes seconds and hundreds of megabytes to find that a large file was rewritten.
    """
    size = sum(max(len(text), _LEAST_LINE_BYTES * text.count("\n")) for text in (before, after))
    if size <= limit:
        return False
    starts = (after.find("\n", len(after) * n // _SAMPLES) for n in range(_SAMPLES))
    samples = [after[start : after.find("\n", start + 1) + 1] for start in starts]
    return size * sum(line not in before for line in samples) > limit * _SAMPLES


def _parse(
    lines: Iterator[tuple[str, bytes]], room: int
) -> Iterator[tuple[str, list[Hunk] | None]]:
    """Yield each file's name and hunks, or None for hunks that do not fit in the room left."""
    for name, own in groupby(lines, key=lambda pair: pair[0]):
        hunks, left = list[Hunk](), room
        for _, line in own:
            if header := HUNK_HEADER.match(line):
                hunks.append(Hunk(max(int(header[1]), 1), max(int(header[3]), 1), []))
            elif hunks:
                if (left := left - max(len(line) + 1, _LEAST_LINE_BYTES)) < 0:
                    break
                hunks[-1].lines.append(line.decode(errors="replace").removesuffix("\r"))
        room = room if left < 0 else left
        yield name, None if left < 0 else hunks


def _without_blanks(hunks: list[Hunk]) -> list[Hunk]:
    """Remove the empty lines that replaced a notebook's outputs."""
    rows = (row for hunk in hunks for row in hunk.rows() if row.line[1:])
    return [hunk for hunk in hunks_of(rows) if hunk.is_edit]
