"""The API of GitHub and of GitHub Enterprise Server."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic import BaseModel

from roba.errors import RobaError
from roba.system.json_data import at
from roba.vet.posting.diff import CommentRange
from roba.vet.posting.forge import Comment, Forge

_WHO_AM_I = {"query": "{ viewer { login } }"}


class _ChangedFile(BaseModel):
    filename: str
    patch: str = ""
    """Missing if the file is binary, or its diff very large."""


class GitHub(Forge):
    scheme = "Bearer"
    page_size = ("per_page", 100)
    has_suggestions = True

    def login(self) -> str | None:
        """Return the token's account. Only the GraphQL API tells that to a job or an app."""
        if (login := super().login()) or not self.target.graphql:
            return login
        try:
            answer = self.client.to(self.target.graphql).ask(dict, "POST", "", _WHO_AM_I)
        except RobaError:
            return None
        name = at(answer, "data", "viewer", "login")
        # The REST API, which names a comment's author, always adds this suffix for an app.
        return f"{name.removesuffix('[bot]')}[bot]" if isinstance(name, str) else None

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
