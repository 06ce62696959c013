"""Posts a review on a pull request. Posting again adds nothing, so it is safe to retry."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from roba.errors import RobaError
from roba.text import counted
from roba.vet.posting import markers
from roba.vet.posting.bodies import inline_body, summary_body
from roba.vet.posting.client import ATTEMPTS, UncertainError
from roba.vet.posting.diff import hunks_of, span_for
from roba.vet.posting.earlier import Diff, Repeat, listing_of, repeats
from roba.vet.posting.forge import CI_ACCOUNTS, Comment, Forge, InlineComment
from roba.vet.posting.gitea import Gitea
from roba.vet.posting.github import GitHub
from roba.vet.posting.markers import PostedFinding, SummaryMarker
from roba.vet.posting.target import Target
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review

_COMMENTS_PER_REVIEW = 25

SummaryOutcome = Literal["created", "updated", "unchanged", "newer"]
"""`newer`: the one that is there is of the present head, and this review is not."""


class Posted(NamedTuple):
    """The outcome of posting, which is the JSON of `roba vet post`."""

    pull_request: str
    url: str
    """The URL of the summary."""
    summary: SummaryOutcome
    inline: int
    """The findings that got a comment now."""
    already_posted: int
    in_summary: int
    """Those that have no comment of their own."""
    head_moved: bool


def forge_of(target: Target, warn: Callable[[str], None]) -> Forge:
    return Gitea(target, warn) if target.is_gitea else GitHub(target, warn)


def post(review: Review, target: Target, warn: Callable[[str], None]) -> Posted:
    """Post the inline comments and the summary, starting again after an uncertain failure."""
    forge = forge_of(target, warn)
    for attempt in range(ATTEMPTS - 1):
        try:
            return _Posting(review, forge, warn).run()
        except UncertainError as failure:
            forge.client.pause(failure, attempt)
    return _Posting(review, forge, warn).run()


class _Posting:
    """One attempt to bring a pull request's comments up to date with a review."""

    def __init__(self, review: Review, forge: Forge, warn: Callable[[str], None]) -> None:
        self._review, self._forge, self._warn = review, forge, warn
        self._pull, self._scope = forge.pull(), markers.scope_of(review)
        self._trial: Comment | None = None
        self._summaries = {
            comment.id: (comment, marker)
            for comment in forge.comments()
            if (marker := markers.summary_in(comment.body))
        }
        self._diff: Diff = {}
        self._threads: list[PostedFinding] = []
        """The findings of roba's earlier inline comments."""
        self._known: dict[str, Repeat] = {}
        self._made: set[str] = set()
        self._author = self._own_account()

    def run(self) -> Posted:
        try:
            self._comment_inline([each for each in self._review.findings if not each.is_excused])
        except RobaError:
            self._put_summary()  # or an earlier "No findings" would stand
            raise
        summary, fate = self._put_summary()
        made, known = len(self._made), len(self._known)
        rest, name = len(self._review.findings) - known - made, str(self._forge.target)
        return Posted(name, summary.html_url, fate, made, known, rest, self._is_moved)

    @property
    def _is_moved(self) -> bool:
        """Whether the pull request's head is no longer the commit that was reviewed."""
        # GitHub makes a new merge commit whenever the base moves.
        head, pull = self._review.head, self._pull
        is_the_jobs = (head, pull.head.sha) == self._forge.target.checkout
        return head is None or not (is_the_jobs or head in (pull.head.sha, pull.merge_commit_sha))

    def _summary(self, earlier: SummaryMarker | None) -> str:
        """Render the summary that is to replace the one with the marker `earlier`."""
        explained = self._made | {name for name, repeat in self._known.items() if repeat.is_apt}
        head = (self._review.head or "") if self._is_moved else self._pull.head.sha
        listed, then = (earlier.listed(), earlier.head) if earlier else ([], "")
        threads = [thread.model_copy(update={"head": then}) for thread in self._threads]
        listing = listing_of(self._review, head, explained, listed, threads, self._diff)
        moved_to = self._pull.head.sha if self._is_moved else None
        return summary_body(self._review, explained, listing, head, moved_to)

    def _own_account(self) -> str:
        """Return the account that roba posts as.

        Anyone can copy a marker, so only this account's markers count.
        """
        forge = self._forge
        if login := forge.target.author or forge.login():
            return login.lower()
        # A job's token may not ask who it is. If no other bot has left a marker, it is the job's.
        bots = {comment.author for comment, _ in self._summaries.values() if comment.is_by_bot}
        if forge.target.is_of_job and len(bots) == 1 and bots <= CI_ACCOUNTS:
            inline = forge.inline_comments(lambda each: each.is_by_bot and each.author not in bots)
            if not any(markers.finding_in(comment.body) for comment in inline):
                return bots.pop()
        # Only a comment can tell. It becomes the summary, unless there is one already.
        self._trial = trial = forge.add_comment(self._summary(None))
        if any(comment.author == trial.author for comment, _ in self._summaries.values()):
            self._warn(f"--author {trial.author} would spare a comment that is made and deleted")
        self._summaries[trial.id] = trial, SummaryMarker("", self._scope, "")
        return trial.author

    def _is_own(self, comment: Comment) -> bool:
        return comment.author == self._author

    def _comment_inline(self, findings: Sequence[Finding]) -> None:
        """Post a comment for each finding that is in the diff and has none yet."""
        marks = (markers.finding_in(c.body) for c in self._forge.inline_comments(self._is_own))
        self._threads = list(filter(None, marks))
        if not (self._review.findings or self._threads or self._summaries):
            return
        self._diff = {path: hunks_of(patch) for path, patch in self._forge.patches()}
        self._known = repeats(findings, self._threads, self._diff)
        self._pull = self._forge.pull()  # a push may have come before the diff did
        if self._is_moved:
            return
        remarks = self._new_comments([each for each in findings if each.id not in self._known])
        for start in range(0, len(remarks), _COMMENTS_PER_REVIEW):
            self._add_review(list(remarks)[start : start + _COMMENTS_PER_REVIEW], remarks)

    def _new_comments(self, findings: Sequence[Finding]) -> dict[str, InlineComment]:
        """Build the comment of each finding that is in the diff, by the finding's id."""
        is_same_commit = (self._review.source, self._review.head) == ("commit", self._pull.head.sha)
        remarks = {}
        for finding in findings:
            if span := span_for(finding, self._diff.get(finding.file, []), is_same_commit):
                is_whole = span.end - span.start == finding.end_line - finding.start_line
                body = inline_body(finding, is_whole and self._forge.has_suggestions, self._scope)
                remarks[finding.id] = InlineComment(finding.file, span, body)
        return remarks

    def _discard_drafts(self) -> bool:
        """Delete the comments that an interrupted post left pending, which would be repeated.

        Return False if a person has drafts on this account, since a new review would publish them.
        """
        for review, comments in self._forge.pending_reviews(self._is_own):
            marks = [markers.finding_in(comment.body) for comment in comments]
            if not all(marks):
                self._warn(f"{self._author} has a pending review, so the summary has the findings")
                return False
            # Those of another scope may belong to a post that is still running.
            if all(mark and mark.scope == self._scope for mark in marks):
                self._forge.delete_review(review)
        return True

    def _add_review(self, ids: list[str], remarks: dict[str, InlineComment]) -> None:
        """Post comments as one review, and halve the list if it is refused.

        GitHub refuses a whole review for one bad line, and does not say which.
        """
        if not self._discard_drafts():
            return
        body = f"roba vet has {counted(len(ids), 'new finding')} in the diff."
        try:
            self._forge.add_review(self._pull.head.sha, body, [remarks[name] for name in ids])
        except RobaError as error:
            if error.details.get("status") not in (413, 422):
                raise
            if half := len(ids) // 2:
                self._add_review(ids[:half], remarks)
                self._add_review(ids[half:], remarks)
            else:
                path = remarks[ids[0]].path
                self._warn(f"the comment on {path} is in the summary instead: {error}")
        else:
            self._made.update(ids)

    def _put_summary(self) -> tuple[Comment, SummaryOutcome]:
        """Create or update the summary, and withdraw any duplicates of it."""
        own = [
            (comment, marker)
            for comment, marker in self._summaries.values()
            if self._is_own(comment) and marker.scope == self._scope
        ]
        if not own:
            return self._forge.add_comment(self._summary(None)), "created"
        (first, marker), *others = own
        for other, _ in others:
            self._forge.withdraw_comment(other)
        if self._is_moved and marker.head == self._pull.head.sha:
            return first, "newer"
        body = self._summary(marker)
        if is_different := first.body != body:
            self._forge.edit_comment(first, body)
        if first is self._trial:
            return first, "created"
        return first, "updated" if is_different else "unchanged"
