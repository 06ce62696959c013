"""The API of Gitea, which Forgejo shares."""

from collections.abc import Callable, Iterable
from typing import Any

from roba.vet.posting.diff import CommentRange, patches_in
from roba.vet.posting.forge import Comment, Forge


class _Review(Comment):
    state: str
    comments_count: int = 0


class Gitea(Forge):
    scheme = "token"
    page_size = ("limit", 50)
    comments_on_spans = False

    def patches(self) -> Iterable[tuple[str, str]]:
        return patches_in(self.client.send("GET", f"{self._pull}.diff").body)

    def inline_comments(self, is_own: Callable[[Comment], bool]) -> Iterable[Comment]:
        for review in self.client.pages(_Review, f"{self._pull}/reviews", self.page_size):
            if is_own(review) and review.comments_count and review.state != "PENDING":
                path = f"{self._pull}/reviews/{review.id}/comments"
                yield from filter(is_own, self.client.ask(list[Comment], "GET", path))

    def position(self, span: CommentRange) -> dict[str, Any]:
        return {"new_position": span.end}
