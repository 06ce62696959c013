"""The files of one tree, as text. Nothing here touches the worktree."""

from functools import cached_property
from typing import NamedTuple

from roba.vet.change.repository import Workspace, path_name
from roba.vet.result.coverage import Gap

LINK_MODE, SUBMODULE_MODE, ABSENT_MODE = "120000", "160000", "000000"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class Entry(NamedTuple):
    mode: str
    object_id: str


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
        content = read_entry(self.workspace, self.entries[path]) if path in self.entries else None
        return None if isinstance(content, Gap) else content


def read_entry(workspace: Workspace, entry: Entry) -> str | Gap:
    content = read_content(workspace, entry)
    return content if isinstance(content, Gap) else content.decode("utf-8-sig", "replace")


def read_content(workspace: Workspace, entry: Entry) -> bytes | Gap:
    """A link's content is its target, which is never followed."""
    if entry.mode == ABSENT_MODE:
        return b""
    if entry.mode == SUBMODULE_MODE:
        return Gap.SUBMODULE
    if (content := workspace.blob(entry.object_id)) is None:
        return Gap.TOO_LARGE
    if b"\0" in content[:8000]:
        return Gap.BINARY
    return Gap.LFS if content.startswith(_LFS_POINTER) and len(content) < 200 else content
