"""The API of GitHub and of GitHub Enterprise Server."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic import BaseModel

from roba.vet.posting.diff import CommentRange
from roba.vet.posting.forge import Comment, Forge


class _ChangedFile(BaseModel):
    filename: str
    patch: str = ""
    """Missing if the file is binary, or its diff very large."""


class GitHub(Forge):
    scheme = "Bearer"
    page_size = ("per_page", 100)
    comments_on_spans = True

    def patches(self) -> Iterable[tuple[str, str]]:
        """Fetch the patches file by file, because GitHub refuses to give a large diff whole."""
        files = self.client.pages(_ChangedFile, f"{self._pull}/files", self.page_size)
        return ((file.filename, file.patch) for file in files)

    def inline_comments(self, is_own: Callable[[Comment], bool]) -> Iterable[Comment]:
        comments = self.client.pages(Comment, f"{self._pull}/comments", self.page_size)
        return filter(is_own, comments)

    def position(self, span: CommentRange) -> dict[str, Any]:
        start = {"start_line": span.start, "start_side": "RIGHT"} if span.start < span.end else {}
        return {"line": span.end, "side": "RIGHT", **start}
