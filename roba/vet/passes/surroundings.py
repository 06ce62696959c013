"""The code that goes with a batch, or with one finding."""

from dataclasses import replace

from roba.vet.change.selection import Change
from roba.vet.context.excerpts import Context, Gatherer, Room
from roba.vet.context.focus import focus_on_lines
from roba.vet.lines import size_of
from roba.vet.passes.batches import Batch, Part, pack
from roba.vet.result.finding import Finding

_LINES_AROUND = (10, 50, 150)
_DIFF_BYTES = 60_000
_ROOM = Room(most=60_000, ample=24_000)


def round_batch(change: Change, batch: Batch) -> Context:
    files = [part.file for part in batch.parts]
    # The diff of a new file has it all already.
    edited = [file for file in files if file.hunks and file.status not in ("added", "deleted")]
    edited.sort(key=lambda file: -file.changed_lines)
    foci = {part.file.path: part.focus for part in batch.parts if part.focus}
    return Gatherer(change, files, batch.room).gather(list(foci.values()), [f.path for f in edited])


def round_finding(change: Change, finding: Finding) -> tuple[list[Part], Context]:
    path, start, end = finding.file, finding.start_line, finding.end_line
    parts = _hunks_near(change, finding)
    text = None if path in change.withheld else change.after.text(path)
    if not text:
        return parts, Context()
    focus = focus_on_lines(path, text, range(start, end + 1))
    gatherer = Gatherer(change, [part.file for part in parts], _ROOM)
    for span in (*focus.spans, *(range(start - n, end + n + 1) for n in _LINES_AROUND)):
        gatherer.show(path, span)
    return parts, gatherer.gather([focus], [])


def _hunks_near(change: Change, finding: Finding) -> list[Part]:
    if not ((file := change.files.get(finding.file)) and file.hunks):
        return []
    first, last = finding.start_line - _LINES_AROUND[-1], finding.end_line + _LINES_AROUND[-1]
    near = [hunk for hunk in file.hunks if replace(file, hunks=[hunk]).shows(first, last)]
    file = replace(file, hunks=near or file.hunks)
    batches = pack([[Part(file, size_of(file.patch))]], _DIFF_BYTES, _ROOM)
    pieces = [part for batch in batches for part in batch.parts]
    return ([p for p in pieces if p.file.shows(finding.start_line, finding.end_line)] or pieces)[:1]
