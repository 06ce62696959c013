"""What a run changed in its folder."""

from pathlib import Path
from typing import Any, NamedTuple

from roba.text import counted, printable
from roba.worktrees.comparison import FileChange


class Changes(NamedTuple):
    """The files and commits that a run changed. It is falsy if no file's content differs."""

    folder: Path
    """The root of the checkout. The paths in `files` are relative to it."""
    branch: str | None
    base: str | None
    commits: list[str]
    files: list[FileChange]
    patch: bytes = b""
    not_in_patch: tuple[str, ...] = ()
    """Changed files that the patch omits, since they were too large or unreadable."""
    commits_change_files: bool = False
    before: str | None = None
    """A commit that holds the work that was uncommitted before the run, if there was any."""
    restore_command: str | None = None
    """A shell command that restores that work, if the run touched it."""
    merge_command: str | None = None
    """A shell command that merges the work of a worktree run that succeeded."""

    def __bool__(self) -> bool:
        return bool(self.files) or self.commits_change_files

    def of_failure(self) -> "Changes":
        """Return the changes as a run reports them if it fails, which is with no way to merge."""
        return self._replace(merge_command=None)

    def as_json(self) -> dict[str, Any]:
        optional = ("before", "restore_command", "merge_command")
        return {
            "folder": str(self.folder),
            "branch": self.branch,
            "base": self.base,
            "commits": self.commits,
            "files": [file._asdict() for file in self.files],
            **{name: value for name in optional if (value := getattr(self, name))},
        }

    def summary(self) -> str:
        """Return one line such as `2 files changed (+5 -1), 1 commit on main`."""
        if not (self.files or self.commits):
            return "no changes"
        added = sum(file.added or 0 for file in self.files)
        removed = sum(file.removed or 0 for file in self.files)
        line = f"{counted(len(self.files), 'file')} changed (+{added} -{removed})"
        if self.commits:
            line += f", {counted(len(self.commits), 'commit')}"
        return printable(f"{line} on {self.branch}" if self.branch else line)
