"""Cutting a change into batches that each fit one prompt."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from roba.vet.change.diff import FileChange, Hunk
from roba.vet.change.selection import Change
from roba.vet.change.snapshot import Snapshot
from roba.vet.config.options import Options
from roba.vet.lines import lines_of, numbered, size_of

_CUT_MARK = " [the rest of this line is cut]"
_HEADER_BYTES = 48
_SMALLEST_LIMIT = 256


class Part(NamedTuple):
    file: FileChange
    """With the hunks of this part alone."""
    size: int
    is_whole: bool = True
    has_cut_line: bool = False


@dataclass(frozen=True, eq=False)
class Batch:
    parts: list[Part]
    context_bytes: int

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(part.file.path for part in self.parts))

    def only(self, paths: Collection[str]) -> "Batch":
        return replace(self, parts=[part for part in self.parts if part.file.path in paths])

    def halved(self) -> list["Batch"]:
        """For a model that found it too long. No line is cut for this."""
        lines = (line for part in self.parts for hunk in part.file.hunks for line in hunk.lines)
        longest = max(map(size_of, lines), default=0) + 2 * _HEADER_BYTES
        limit = max(sum(part.size for part in self.parts) * 3 // 5, longest)
        return _pack(self.parts, limit, self.context_bytes // 4)

    def context(self, snapshot: Snapshot) -> dict[str, str]:
        """The changed files whole, as many as fit. The diff of a new file has it all already."""
        edited = (p.file for p in self.parts if p.file.status not in ("added", "deleted"))
        shown, room = {}, self.context_bytes
        for file in sorted(edited, key=lambda file: -file.changed_lines):
            text = snapshot.text(file.path) if file.hunks and file.path not in shown else None
            if text and len(text) <= room and size_of(page := numbered(lines_of(text))) <= room:
                shown[file.path] = page
                room -= size_of(page)
        return shown


def batches_of(
    change: Change, options: Options, files: Iterable[FileChange] | None = None
) -> list[Batch]:
    room = options.max_prompt_bytes
    limits = min(options.diff_bytes, room * 3 // 5), min(options.context_bytes, room // 5)
    return plan_batches(change.readable if files is None else files, *limits)


def plan_batches(files: Iterable[FileChange], limit: int, context_bytes: int) -> list[Batch]:
    return _pack((Part(file, size_of(file.patch)) for file in files), limit, context_bytes)


def _pack(parts: Iterable[Part], limit: int, context_bytes: int) -> list[Batch]:
    batches: list[Batch] = []
    limit, room = max(limit, _SMALLEST_LIMIT), -1
    for whole in parts:
        for part in [whole] if whole.size <= limit else _pieces(whole, limit):
            if part.size > room:
                batches.append(Batch([], context_bytes))
                room = limit
            batches[-1].parts.append(part)
            room -= part.size + size_of(part.file.path)
    return batches


def _pieces(whole: Part, limit: int) -> Iterator[Part]:
    hunks: list[Hunk] = []
    size, has_cut_line, longest = 0, whole.has_cut_line, limit - _HEADER_BYTES
    for hunk in whole.file.hunks:
        old, new, is_open = hunk.old_start, hunk.new_start, False
        for line in hunk.lines:
            if hunks and size + size_of(line) + _HEADER_BYTES > limit:
                yield Part(replace(whole.file, hunks=hunks), size, False, has_cut_line)
                hunks, size, is_open = [], 0, False
            if size_of(line) > longest:
                kept = line.encode()[: longest - size_of(_CUT_MARK)].decode(errors="ignore")
                line, has_cut_line = kept + _CUT_MARK, True
            if not is_open:
                hunks.append(Hunk(old, new, []))
                size, is_open = size + _HEADER_BYTES, True
            hunks[-1].lines.append(line)
            size += size_of(line)
            old, new = old + (line[0] in " -"), new + (line[0] in " +")
    yield Part(replace(whole.file, hunks=hunks), size, False, has_cut_line)
