"""The operations on a pull request, in the form that GitHub's and Gitea's APIs share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from roba.errors import RobaError, UnavailableError, UsageError
from roba.vet.posting.client import Client
from roba.vet.posting.diff import CommentRange
from roba.vet.posting.target import Target

CI_ACCOUNTS = {"github-actions[bot]", "gitea-actions", "forgejo-actions"}
"""The accounts that the token of a CI job posts as."""


class User(BaseModel):
    login: str
    type: str = "User"


class Comment(BaseModel):
    id: int
    body: str | None = None
    user: User | None = None
    """None if the account is gone."""
    html_url: str = ""

    @property
    def author(self) -> str:
        return self.user.login.lower() if self.user else ""

    @property
    def is_by_bot(self) -> bool:
        is_app = self.author.endswith("[bot]") or bool(self.user and self.user.type == "Bot")
        return is_app or self.author in CI_ACCOUNTS


class _Commit(BaseModel):
    sha: str
    ref: str | None = None
    """The branch."""


class Pull(BaseModel):
    head: _Commit
    merge_commit_sha: str | None = None
    """What GitHub Actions checks out by default."""


class InlineComment(NamedTuple):
    """An inline comment that is still to be made."""

    path: str
    span: CommentRange
    body: str


class Forge(ABC):
    """One pull request on a forge. Subclasses supply what differs between the APIs."""

    scheme: str
    """The scheme of the authorization header."""
    page_size: tuple[str, int]
    """The query parameter that sets the size of a page, and its value."""
    has_suggestions: bool
    """Whether it offers a button that applies a `suggestion` block."""

    def __init__(self, target: Target, warn: Callable[[str], None]) -> None:
        self.target, self.client = target, Client(target.access, self.scheme, warn)
        self._issues = f"/repos/{target.repo}/issues"
        self._pull = f"/repos/{target.repo}/pulls/{target.number}"

    def pull(self) -> Pull:
        """Fetch the pull request."""
        try:
            return self.client.ask(Pull, "GET", self._pull)
        except RobaError as error:
            if error.details.get("status") != 404:
                raise
        access = self.target.access
        raise UsageError(
            f"{access.url} has no pull request {self.target} that {access.source} may see"
        )

    def login(self) -> str | None:
        """Return the token's account, or None if the token may not ask."""
        try:
            return self.client.ask(User, "GET", "/user").login
        except RobaError as error:
            if isinstance(error, UnavailableError) or "status" not in error.details:
                raise
        return None

    def comments(self) -> list[Comment]:
        """Fetch the comments of the pull request's conversation."""
        path = f"{self._issues}/{self.target.number}/comments"
        return list(self.client.pages(Comment, path, self.page_size))

    def add_comment(self, body: str) -> Comment:
        path = f"{self._issues}/{self.target.number}/comments"
        return self.client.ask(Comment, "POST", path, {"body": body})

    def edit_comment(self, comment: Comment, body: str) -> None:
        self.client.send("PATCH", f"{self._issues}/comments/{comment.id}", {"body": body})

    def withdraw_comment(self, comment: Comment) -> None:
        """Delete a comment, or replace its text if it cannot be deleted."""
        try:
            self.client.send("DELETE", f"{self._issues}/comments/{comment.id}")
        except RobaError:
            self.edit_comment(comment, "The summary is above.")

    def add_review(self, commit: str, body: str, remarks: Sequence[InlineComment]) -> None:
        """Post inline comments as one review, which neither approves nor asks for changes."""
        comments = [{"path": r.path, "body": r.body} | self.position(r.span) for r in remarks]
        review = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": comments}
        self.client.send("POST", f"{self._pull}/reviews", review)

    def pending_reviews(
        self, is_own: Callable[[Comment], bool]
    ) -> Iterable[tuple[Comment, list[Comment]]]:
        """Fetch each unsubmitted review that the next one would absorb, with its comments."""
        return ()

    def delete_review(self, review: Comment) -> None:
        self.client.send("DELETE", f"{self._pull}/reviews/{review.id}")

    @abstractmethod
    def patches(self) -> Iterable[tuple[str, str]]:
        """Fetch each changed file's path and patch."""

    @abstractmethod
    def inline_comments(self, is_own: Callable[[Comment], bool]) -> Iterable[Comment]:
        """Fetch the inline comments that `is_own` accepts, outdated and resolved ones too."""

    @abstractmethod
    def position(self, span: CommentRange) -> dict[str, Any]:
        """Return the request fields that place an inline comment on these lines."""
