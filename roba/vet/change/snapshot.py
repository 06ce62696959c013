"""Reads the files of a git tree as text. Nothing here touches the worktree."""

from collections.abc import Collection, Generator, Iterable
from functools import cached_property
from typing import NamedTuple

from roba.vet.change.content import reason_for_no_text, text_of
from roba.vet.change.masking import masked
from roba.vet.change.repository import FILE_LIMIT, ScratchRepository, path_name
from roba.vet.result.coverage import SkipReason

FILE_MODE, LINK_MODE, SUBMODULE_MODE, ABSENT_MODE = "100644", "120000", "160000", "000000"
_SEARCH_SECONDS = 20
_PLAIN_SEARCH = ("--text", "--no-column", "--no-color", "--no-textconv", "--no-recurse-submodules")


class TreeEntry(NamedTuple):
    mode: str
    object_id: str


ABSENT = TreeEntry(ABSENT_MODE, "")


class GrepMatch(NamedTuple):
    path: str
    line: int
    text: bytes


class Snapshot:
    """The files of one git tree, which can be listed, read and searched."""

    def __init__(self, repo: ScratchRepository, tree: str) -> None:
        self.repo, self.tree = repo, tree
        self.secrets: Collection[str] = ()
        """The files whose values `text` masks."""

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        """Every file's mode and object id, by path."""
        entries = {}
        for line in self.repo.fields("ls-tree", "-r", self.tree):
            facts, _, path = line.partition(b"\t")
            mode, _, object_id = facts.decode().split()
            entries[path_name(path)] = TreeEntry(mode, object_id)
        return entries

    def text(self, path: str) -> str | None:
        """Return a file's text, or None if it is missing or is not text."""
        entry = self.entries.get(path)
        content = read_entry(self.repo, entry, path) if entry else None
        if content is None or isinstance(content, SkipReason):
            return None
        return masked(path, content) if path in self.secrets else content

    def with_files_of(self, other: "Snapshot", paths: Iterable[str]) -> "Snapshot":
        """Return a snapshot in which these paths are as in `other`, or absent if absent there."""
        repo, gone = self.repo, TreeEntry("0", self.repo.empty_tree)
        rows = "".join(f"{' '.join(other.entries.get(path, gone))}\t{path}\0" for path in paths)
        repo.run("read-tree", "--no-sparse-checkout", self.tree)
        repo.run("update-index", "-z", "--replace", "--index-info", stdin=rows.encode())
        mixed = Snapshot(repo, repo.index_as_tree())
        mixed.secrets = self.secrets
        return mixed

    def search(self, options: list[str], pathspecs: list[str]) -> Generator[GrepMatch, None, None]:
        """Yield the matches of `git grep`, and raise TimeLimitError if it takes too long."""
        arguments = ("grep", *_PLAIN_SEARCH, "-nz", *options, self.tree, "--", *pathspecs)
        pending = b""
        for line in self.repo.lines(*arguments, seconds=_SEARCH_SECONDS):
            if b"\0" not in line:  # a line break in a file's name
                pending += line + b"\n"
                continue
            name, number, text = (pending + line).split(b"\0", 2)
            pending = b""
            yield GrepMatch(path_name(name[len(self.tree) + 1 :]), int(number), text)


def read_entry(repo: ScratchRepository, entry: TreeEntry, path: str) -> str | SkipReason:
    """Return a tree entry's text, or why it has none."""
    content = read_content(repo, entry, path)
    return content if isinstance(content, SkipReason) else text_of(path, content)


def read_content(repo: ScratchRepository, entry: TreeEntry, path: str) -> bytes | SkipReason:
    """Return a tree entry's bytes, or why it has none. A link gives its target, unfollowed."""
    if entry.mode == ABSENT_MODE:
        return b""
    if entry.mode == SUBMODULE_MODE:
        return SkipReason.SUBMODULE
    content = repo.blob(entry.object_id)
    return (
        reason_for_no_text(path, content, SkipReason.TOO_LARGE)
        if len(content) > FILE_LIMIT
        else content
    )
