"""The files of one tree, as text. Nothing here touches the worktree."""

from collections.abc import Generator, Iterable
from functools import cached_property
from typing import NamedTuple

from roba.vet.change.content import no_text, text_of
from roba.vet.change.repository import FILE_LIMIT, Workspace, path_name
from roba.vet.result.coverage import Gap

FILE_MODE, LINK_MODE, SUBMODULE_MODE, ABSENT_MODE = "100644", "120000", "160000", "000000"
_SEARCH_SECONDS = 20
_PLAIN_SEARCH = ("--text", "--no-column", "--no-color", "--no-textconv", "--no-recurse-submodules")


class Entry(NamedTuple):
    mode: str
    object_id: str


ABSENT = Entry(ABSENT_MODE, "")


class Match(NamedTuple):
    path: str
    line: int
    text: bytes


class Snapshot:
    def __init__(self, workspace: Workspace, tree: str) -> None:
        self.workspace, self.tree = workspace, tree

    @cached_property
    def entries(self) -> dict[str, Entry]:
        entries = {}
        for line in self.workspace.fields("ls-tree", "-r", self.tree):
            facts, _, path = line.partition(b"\t")
            mode, _, object_id = facts.decode().split()
            entries[path_name(path)] = Entry(mode, object_id)
        return entries

    def text(self, path: str) -> str | None:
        """None if there is no such file, or it has no text."""
        entry = self.entries.get(path)
        content = read_entry(self.workspace, entry, path) if entry else None
        return None if isinstance(content, Gap) else content

    def with_files_of(self, other: "Snapshot", paths: Iterable[str]) -> "Snapshot":
        """These paths are as `other` has them, or lacks them."""
        workspace, gone = self.workspace, Entry("0", self.workspace.empty_tree)
        rows = "".join(f"{' '.join(other.entries.get(path, gone))}\t{path}\0" for path in paths)
        workspace.run("read-tree", "--no-sparse-checkout", self.tree)
        workspace.run("update-index", "-z", "--replace", "--index-info", stdin=rows.encode())
        return Snapshot(workspace, workspace.index_as_tree())

    def search(self, options: list[str], pathspecs: list[str]) -> Generator[Match, None, None]:
        """By `git grep`. One that takes too long ends in a `TimeLimitError`."""
        arguments = ("grep", *_PLAIN_SEARCH, "-nz", *options, self.tree, "--", *pathspecs)
        pending = b""
        for line in self.workspace.lines(*arguments, seconds=_SEARCH_SECONDS):
            if b"\0" not in line:  # a line break in a file's name
                pending += line + b"\n"
                continue
            name, number, text = (pending + line).split(b"\0", 2)
            pending = b""
            yield Match(path_name(name[len(self.tree) + 1 :]), int(number), text)


def read_entry(workspace: Workspace, entry: Entry, path: str) -> str | Gap:
    content = read_content(workspace, entry, path)
    return content if isinstance(content, Gap) else text_of(path, content)


def read_content(workspace: Workspace, entry: Entry, path: str) -> bytes | Gap:
    """A link's content is its target, which is never followed."""
    if entry.mode == ABSENT_MODE:
        return b""
    if entry.mode == SUBMODULE_MODE:
        return Gap.SUBMODULE
    content = workspace.blob(entry.object_id)
    return no_text(path, content, Gap.TOO_LARGE) if len(content) > FILE_LIMIT else content
