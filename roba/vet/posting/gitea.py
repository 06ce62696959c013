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
    has_suggestions = False

    def patches(self) -> Iterable[tuple[str, str]]:
        return patches_in(self.client.send("GET", f"{self._pull}.diff").body)

    def inline_comments(self, is_own: Callable[[Comment], bool]) -> Iterable[Comment]:
        for review in self._reviews(is_own):
            if review.state != "PENDING":
                yield from filter(is_own, self._comments_of(review))

    def pending_reviews(
        self, is_own: Callable[[Comment], bool]
    ) -> Iterable[tuple[Comment, list[Comment]]]:
        """Fetch the pending reviews. Gitea leaves one if a request to add a review is cut off."""
        pending = [review for review in self._reviews(is_own) if review.state == "PENDING"]
        return [(review, self._comments_of(review)) for review in pending]

    def _reviews(self, is_own: Callable[[Comment], bool]) -> Iterable[_Review]:
        reviews = self.client.pages(_Review, f"{self._pull}/reviews", self.page_size)
        return (review for review in reviews if is_own(review) and review.comments_count)

    def _comments_of(self, review: _Review) -> list[Comment]:
        return self.client.ask(list[Comment], "GET", f"{self._pull}/reviews/{review.id}/comments")

    def position(self, span: CommentRange) -> dict[str, Any]:
        return {"new_position": span.end}
