"""The changed files, each with its hunks."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from roba.system.files import MIB
from roba.vet.change.repository import Workspace, path_name
from roba.vet.change.snapshot import (
    ABSENT_MODE,
    LINK_MODE,
    SUBMODULE_MODE,
    Entry,
    read_content,
)
from roba.vet.result.coverage import Gap

CHANGE_LIMIT = 64 * MIB

_STATUSES = {"A": "added", "D": "deleted", "M": "modified", "R": "renamed", "T": "modified"}
_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_PLAIN = ("-r", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=none")


class Hunk(NamedTuple):
    old_start: int
    new_start: int
    lines: list[str]
    """Each with its marker."""

    def counts(self) -> tuple[int, int]:
        """The lines that it spans before and after."""
        markers = [line[0] for line in self.lines]
        return markers.count(" ") + markers.count("-"), markers.count(" ") + markers.count("+")

    def __str__(self) -> str:
        old, new = self.counts()
        # A side that has no lines goes by the line before it.
        header = f"@@ -{self.old_start - (not old)},{old} +{self.new_start - (not new)},{new} @@"
        return "\n".join([header, *self.lines])


@dataclass(frozen=True)
class FileChange:
    path: str
    old_path: str
    status: str
    old: Entry
    new: Entry
    hunks: Sequence[Hunk] = ()
    gap: Gap | None = None
    """Why no model can read it."""
    new_line_ends: str | None = None
    """`CRLF` or `LF`, if the change turned them into that. Hunks show neither."""

    @property
    def summary(self) -> str:
        """What the hunks do not show."""
        facts = [f"renamed from {self.old_path}" if self.status == "renamed" else self.status]
        if self.new.mode == LINK_MODE:
            facts.append("a symbolic link")
        if ABSENT_MODE != self.old.mode != self.new.mode != ABSENT_MODE:
            facts.append(f"mode {self.old.mode} to {self.new.mode}")
        if SUBMODULE_MODE in (self.old.mode, self.new.mode):
            facts.append(f"pointer {self.old.object_id[:12]} to {self.new.object_id[:12]}")
        if self.new_line_ends:
            facts.append(f"line ends changed to {self.new_line_ends}")
        return ", ".join(facts)

    @property
    def patch(self) -> str:
        return "\n".join(map(str, self.hunks))

    @property
    def section(self) -> str:
        return "\n".join([f"# {self.path} ({self.summary})", *map(str, self.hunks)])

    @property
    def changed_lines(self) -> int:
        return sum(line[0] in "+-" for hunk in self.hunks for line in hunk.lines)

    def unpaired(self) -> list["FileChange"]:
        """A rename as a deletion and an addition."""
        if self.status != "renamed":
            return [self]
        nothing = Entry(ABSENT_MODE, "")
        return [
            FileChange(self.old_path, self.old_path, "deleted", self.old, nothing),
            FileChange(self.path, self.path, "added", nothing, self.new),
        ]

    def shows(self, start: int, end: int) -> bool:
        """Whether a hunk has one of these lines of the new file."""
        return any(h.new_start <= end and start < h.new_start + h.counts()[1] for h in self.hunks)

    def position_after(self, old_line: int) -> int:
        """The line of the new file that stands where an old line stood."""
        shift = 0
        for hunk in self.hunks:
            old = hunk.old_start
            for line in hunk.lines:
                if old >= old_line:
                    return old_line + shift
                old += line[0] in " -"
                shift += (line[0] == "+") - (line[0] == "-")
        return old_line + shift


def changed_paths(workspace: Workspace, base: str, tree: str, pathspecs: list[str]) -> set[str]:
    names = ("--no-renames", "--name-only", base, tree, "--", *pathspecs)
    return set(map(path_name, workspace.fields("diff-tree", *_PLAIN, *names)))


def changed_files(workspace: Workspace, base: str, tree: str) -> Iterator[FileChange]:
    fields = iter(workspace.fields("diff-tree", *_PLAIN, "--raw", "-M", "-l1000", base, tree))
    for facts in fields:
        old_mode, new_mode, old_id, new_id, status = facts.decode()[1:].split()
        old_path = path_name(next(fields))
        path = path_name(next(fields)) if status[0] == "R" else old_path
        old, new = Entry(old_mode, old_id), Entry(new_mode, new_id)
        yield FileChange(path, old_path, _STATUSES[status[0]], old, new)


def with_hunks(workspace: Workspace, files: list[FileChange]) -> list[FileChange]:
    """Diffs two trees whose names are numbers, so no name, attribute or kind can hide a file."""
    files, room = list(files), CHANGE_LIMIT
    old_side, new_side = dict[int, Entry](), dict[int, Entry]()
    for number, file in enumerate(files):
        if isinstance(sides := file.gap or _sides(workspace, file), Gap):
            files[number] = replace(file, gap=sides)
            continue
        before, after = sides
        if (growth := abs(len(after) - len(before))) > room:
            files[number] = replace(file, gap=Gap.PAST_LIMIT)
            continue
        room -= growth
        old_side |= {number: file.old} if before else {}
        new_side |= {number: file.new} if after else {}
        if len(ends := [_line_ends(side) for side in sides if b"\n" in side]) == 2:
            files[number] = replace(file, new_line_ends=ends[1] if ends[0] != ends[1] else None)
    trees = _flat_tree(workspace, old_side), _flat_tree(workspace, new_side)
    patch = workspace.run("diff-tree", *_PLAIN, "--no-renames", "--text", "-U3", *trees)
    for number, hunks in _parse(patch).items():
        files[number] = replace(files[number], hunks=hunks)
    return files


def _sides(workspace: Workspace, file: FileChange) -> tuple[bytes, bytes] | Gap:
    if isinstance(after := read_content(workspace, file.new), Gap):
        return after
    if not isinstance(before := read_content(workspace, file.old), Gap):
        return before, after
    # Text that replaces something else is shown whole.
    return (b"", after) if after else before


def _line_ends(data: bytes) -> str:
    return "CRLF" if 2 * data.count(b"\r\n") > data.count(b"\n") else "LF"


def _flat_tree(workspace: Workspace, entries: dict[int, Entry]) -> str:
    listing = "".join(f"100644 blob {entry.object_id}\t{n}\n" for n, entry in entries.items())
    return workspace.text("mktree", stdin=listing.encode())


def _parse(patch: bytes) -> dict[int, list[Hunk]]:
    """Each line of content has a marker, so none can pass for a header."""
    files: dict[int, list[Hunk]] = {}
    hunks: list[Hunk] = []
    for line in (raw[:-1].decode(errors="replace") for raw in io.BytesIO(patch)):
        if line.startswith("diff --git "):
            hunks = files[int(line.rpartition("/")[2])] = []
        elif header := _HUNK_HEADER.match(line):
            hunks.append(Hunk(max(int(header[1]), 1), max(int(header[3]), 1), []))
        elif hunks:
            hunks[-1].lines.append(line.removesuffix("\r"))
    return files
