"""The types for a diff (files, hunks and lines), and the listing of changed files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from roba.vet.change.repository import ScratchRepository, path_name
from roba.vet.change.snapshot import ABSENT, ABSENT_MODE, LINK_MODE, SUBMODULE_MODE, TreeEntry
from roba.vet.result.coverage import SkipReason

PLAIN = ("-r", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=none")

_STATUSES = {"A": "added", "D": "deleted", "M": "modified", "R": "renamed", "T": "modified"}


class DiffLine(NamedTuple):
    """A line of a diff with its marker, and its place in the old file and in the new."""

    old: int
    new: int
    line: str

    @property
    def next_position(self) -> tuple[int, int]:
        return self.old + (self.line[0] in " -"), self.new + (self.line[0] in " +")


class Hunk(NamedTuple):
    """A run of a diff's lines, and where it starts in the old file and in the new."""

    old_start: int
    new_start: int
    lines: list[str]
    """The lines, each starting with its marker: a space, `+` or `-`."""

    @property
    def is_edit(self) -> bool:
        return any(line[0] in "+-" for line in self.lines)

    @property
    def new_lines(self) -> range:
        return range(self.new_start, self.new_start + self.counts()[1])

    def rows(self) -> Iterator[DiffLine]:
        """Yield each line with its numbers in the old file and in the new."""
        old, new = self.old_start, self.new_start
        for line in self.lines:
            yield DiffLine(old, new, line)
            old, new = old + (line[0] in " -"), new + (line[0] in " +")

    def counts(self) -> tuple[int, int]:
        """Return how many lines it spans in the old file and in the new."""
        markers = [line[0] for line in self.lines]
        return markers.count(" ") + markers.count("-"), markers.count(" ") + markers.count("+")

    def __str__(self) -> str:
        old, new = self.counts()
        # In a unified diff, an empty side is numbered by the line before it.
        header = f"@@ -{self.old_start - (not old)},{old} +{self.new_start - (not new)},{new} @@"
        return "\n".join([header, *self.lines])


def hunks_of(rows: Iterable[DiffLine]) -> list[Hunk]:
    """Group diff lines into hunks, starting a new one at each gap in the line numbers."""
    hunks, place = list[Hunk](), None
    for row in rows:
        if (row.old, row.new) != place:
            hunks.append(Hunk(row.old, row.new, []))
        hunks[-1].lines.append(row.line)
        place = row.next_position
    return hunks


@dataclass(frozen=True)
class FileDiff:
    """One changed file: its status, its blobs before and after, and its hunks."""

    path: str
    old_path: str
    status: str
    old: TreeEntry
    new: TreeEntry
    hunks: Sequence[Hunk] = ()
    skip_reason: SkipReason | None = None
    """Why no model can read it."""
    new_line_ends: str | None = None
    """`CRLF` or `LF`, if the change turned them into that. Hunks show neither."""
    is_generated: bool = False
    """Whether it is a lock file or generated. No code is shown around such a file's hunks."""
    digest: str = ""
    """What a model is told of a generated or masked file, beside its hunks or in their place."""

    @property
    def summary(self) -> str:
        """A description of what the hunks do not show, such as a rename or a new mode."""
        facts = [f"renamed from {self.old_path}" if self.status == "renamed" else self.status]
        if self.new.mode == LINK_MODE:
            facts.append("a symbolic link")
        if ABSENT_MODE != self.old.mode != self.new.mode != ABSENT_MODE:
            facts.append(f"mode {self.old.mode} to {self.new.mode}")
        if SUBMODULE_MODE in (self.old.mode, self.new.mode):
            facts.append(f"pointer {self.old.object_id[:12]} to {self.new.object_id[:12]}")
        if self.new_line_ends:
            facts.append(f"line ends changed to {self.new_line_ends}")
        return ", ".join(filter(None, [*facts, self.digest]))

    @property
    def patch(self) -> str:
        return "\n".join(map(str, self.hunks))

    @property
    def section(self) -> str:
        """The file's diff as text, under a heading with its path."""
        return "\n".join([f"# {self.path} ({self.summary})", *map(str, self.hunks)])

    @property
    def changed_lines(self) -> int:
        return sum(line[0] in "+-" for hunk in self.hunks for line in hunk.lines)

    def unpaired(self) -> list["FileDiff"]:
        """Split a rename into a deletion and an addition. Any other change stays as it is."""
        if self.status != "renamed":
            return [self]
        return [
            FileDiff(self.old_path, self.old_path, "deleted", self.old, ABSENT),
            FileDiff(self.path, self.path, "added", ABSENT, self.new),
        ]

    def shows(self, start: int, end: int) -> bool:
        """Return whether a hunk includes any of these lines of the new file."""
        return any(h.new_start <= end and start < h.new_start + h.counts()[1] for h in self.hunks)

    def position_after(self, old_line: int) -> int:
        """Map a line number of the old file to the same place in the new file."""
        shift = 0
        for hunk in self.hunks:
            old = hunk.old_start
            for line in hunk.lines:
                if old >= old_line:
                    return old_line + shift
                old += line[0] in " -"
                shift += (line[0] == "+") - (line[0] == "-")
        return old_line + shift


def changed_paths(repo: ScratchRepository, base: str, tree: str, pathspecs: list[str]) -> set[str]:
    """Return the paths that differ between two trees and match the pathspecs."""
    names = ("--no-renames", "--name-only", base, tree, "--", *pathspecs)
    return set(map(path_name, repo.fields("diff-tree", *PLAIN, *names)))


def changed_files(repo: ScratchRepository, base: str, tree: str) -> Iterator[FileDiff]:
    """Yield the files that differ between two trees, with renames detected but no hunks."""
    fields = iter(repo.fields("diff-tree", *PLAIN, "--raw", "-M", "-l1000", base, tree, "--"))
    for facts in fields:
        old_mode, new_mode, old_id, new_id, status = facts.decode()[1:].split()
        old_path = path_name(next(fields))
        path = path_name(next(fields)) if status[0] == "R" else old_path
        old, new = TreeEntry(old_mode, old_id), TreeEntry(new_mode, new_id)
        yield FileDiff(path, old_path, _STATUSES[status[0]], old, new)
