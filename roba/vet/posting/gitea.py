"""Gitea, and Forgejo, which has its API."""

from collections.abc import Iterable
from typing import Any

from roba.vet.posting.diff import Span, patches_in
from roba.vet.posting.forge import Comment, Forge


class _Review(Comment):
    state: str
    comments_count: int = 0


class Gitea(Forge):
    scheme = "token"
    page_size = "limit=50"
    ci_account = "gitea-actions"
    comments_on_spans = False

    def may_be_nameless(self, author: str) -> bool:
        return True  # any token without the scope `read:user`

    def patches(self) -> Iterable[tuple[str, str]]:
        return patches_in(self.client.send("GET", f"{self._pull}.diff").body)

    def inline_comments(self, author: str) -> Iterable[Comment]:
        for review in self.client.pages(_Review, f"{self._pull}/reviews", self.page_size):
            if review.author == author and review.comments_count and review.state != "PENDING":
                path = f"{self._pull}/reviews/{review.id}/comments"
                comments = self.client.ask(list[Comment], "GET", path)
                yield from (comment for comment in comments if comment.author == author)

    def position(self, span: Span) -> dict[str, Any]:
        return {"new_position": span.end}
