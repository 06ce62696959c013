"""Splits a change into batches that each fit in one prompt."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from roba.vet.change.diff import FileDiff, Hunk
from roba.vet.change.selection import Change
from roba.vet.config.options import Options
from roba.vet.context.excerpts import ContextBudget
from roba.vet.context.focus import Focus, focus_on_files
from roba.vet.context.related import groups_of
from roba.vet.context.widening import widened
from roba.vet.lines import size_of

_CUT_MARK = " [the rest of this line is cut]"
_HEADER_BYTES = 48
_SMALLEST_LIMIT = 256


class FilePart(NamedTuple):
    """A file's diff, or a piece of a diff that is too large for one batch."""

    file: FileDiff
    """The file, with only the hunks of this part."""
    size: int
    is_whole: bool = True
    has_cut_line: bool = False
    focus: Focus | None = None


@dataclass(frozen=True, eq=False)
class DiffBatch:
    """The diffs that go into one prompt, and the room that it has for surrounding code."""

    parts: list[FilePart]
    room: ContextBudget

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(part.file.path for part in self.parts))

    def only(self, paths: Collection[str]) -> "DiffBatch":
        """Return the batch with only the parts of these files."""
        return replace(self, parts=[part for part in self.parts if part.file.path in paths])

    def halved(self) -> list["DiffBatch"]:
        """Split the batch into smaller ones, for a model that found it too long. No line is cut."""
        lines = (line for part in self.parts for hunk in part.file.hunks for line in hunk.lines)
        longest = max(map(size_of, lines), default=0) + 2 * _HEADER_BYTES
        limit = max(sum(part.size for part in self.parts) * 3 // 5, longest)
        return pack([[part] for part in self.parts], limit, self.room.quartered())


def batches_of(
    change: Change, options: Options, files: Sequence[FileDiff] | None = None
) -> list[DiffBatch]:
    """Split the diffs into batches, with hunks widened to functions and related files together."""
    files = change.readable if files is None else files
    limit = min(options.diff_bytes, options.max_prompt_bytes * 3 // 5)
    focuses, parts = focus_on_files(change, files), {}
    for file in files:
        if (focus := focuses.get(file.path)) and focus.spans:
            text = change.after.text(file.path) or ""
            file = widened(file, text, focus.spans, limit - _HEADER_BYTES)
        parts[file.path] = FilePart(file, size_of(file.patch), focus=focus)
    groups = [[parts[path] for path in group] for group in groups_of(list(parts), focuses)]
    return pack(groups, limit, ContextBudget.of(options))


def pack(groups: Iterable[list[FilePart]], limit: int, room: ContextBudget) -> list[DiffBatch]:
    """Pack groups of parts into batches of at most `limit` bytes.

    A group, a file or a hunk is split only if no batch can hold it whole.
    """
    batches: list[DiffBatch] = []
    limit, left = max(limit, _SMALLEST_LIMIT), -1
    for group in groups:
        if left < sum(part.size + size_of(part.file.path) for part in group) <= limit:
            left = -1
        for whole in group:
            for part in [whole] if whole.size <= limit else _split_file(whole, limit):
                if part.size > left:
                    batches.append(DiffBatch([], room))
                    left = limit
                batches[-1].parts.append(part)
                left -= part.size + size_of(part.file.path)
    return batches


def _split_file(whole: FilePart, limit: int) -> Iterator[FilePart]:
    """Split a file's diff into parts of at most `limit` bytes."""

    def piece() -> FilePart:
        return FilePart(replace(whole.file, hunks=hunks), size, False, has_cut_line, whole.focus)

    hunks, size, has_cut_line = list[Hunk](), 0, whole.has_cut_line
    for hunk, hunk_size, is_cut in (
        each for h in whole.file.hunks for each in _split_hunk(h, limit)
    ):
        if hunks and size + hunk_size > limit:
            yield piece()
            hunks, size = [], 0
        if hunk.is_edit:  # a piece that has only unchanged lines is not worth a request
            hunks.append(hunk)
            size, has_cut_line = size + hunk_size, has_cut_line or is_cut
    if hunks:
        yield piece()


def _split_hunk(hunk: Hunk, limit: int) -> Iterator[tuple[Hunk, int, bool]]:
    """Split a hunk to fit `limit`. Yield each piece, its size, and whether a line was cut."""
    current, size, is_cut = hunk._replace(lines=[]), _HEADER_BYTES, False
    longest = limit - _HEADER_BYTES
    for old, new, line in hunk.rows():
        if current.lines and size + size_of(line) > limit:
            yield current, size, is_cut
            current, size, is_cut = Hunk(old, new, []), _HEADER_BYTES, False
        if size_of(line) > longest:
            kept = line.encode()[: longest - size_of(_CUT_MARK)].decode(errors="ignore")
            line, is_cut = kept + _CUT_MARK, True
        current.lines.append(line)
        size += size_of(line)
    yield current, size, is_cut
