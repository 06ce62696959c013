"""Putting a review on a pull request. Doing it again adds nothing, so a failure can be repeated."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from roba.errors import RobaError
from roba.text import counted
from roba.vet.posting import markers
from roba.vet.posting.bodies import inline_body, summary_body
from roba.vet.posting.client import ATTEMPTS, UncertainError
from roba.vet.posting.diff import hunks_of, span_for
from roba.vet.posting.forge import Comment, Forge, Pull, Remark
from roba.vet.posting.gitea import Gitea
from roba.vet.posting.github import GitHub
from roba.vet.posting.target import Target
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review
from roba.vet.result.sameness import Sighting, pair_up

_REMARKS_A_REVIEW = 25

SummaryFate = Literal["created", "updated", "unchanged", "newer"]
"""`newer`: the one that is there is of the present head, and this review is not."""


class Posted(NamedTuple):
    pull_request: str
    url: str
    """Of the summary."""
    summary: SummaryFate
    inline: int
    """The findings that got a comment now."""
    already_posted: int
    in_summary: int
    """Those that have no comment of their own."""
    head_moved: bool


def post(review: Review, target: Target, warn: Callable[[str], None]) -> Posted:
    forge = Gitea(target, warn) if target.is_gitea else GitHub(target, warn)
    for attempt in range(ATTEMPTS - 1):
        try:
            return _Posting(review, forge, warn).run()
        except UncertainError as failure:
            forge.client.pause(failure, attempt)
    return _Posting(review, forge, warn).run()


class _Posting:
    def __init__(self, review: Review, forge: Forge, warn: Callable[[str], None]) -> None:
        self._review, self._forge, self._warn = review, forge, warn
        self._pull = forge.pull()
        self._trial: Comment | None = None
        self._summaries = [
            c for c in forge.comments() if markers.summarised_head(c.body) is not None
        ]

    def run(self) -> Posted:
        review, author = self._review, self._author()
        findings = [finding for finding in review.findings if not finding.is_excused]
        known = _already_posted(findings, self._forge.inline_comments(author))
        made = self._add_remarks([finding for finding in findings if finding.id not in known])
        own = [comment for comment in self._summaries if comment.author == author]
        summary, fate = self._put_summary(own, self._summary(known | made))
        rest = len(review.findings) - len(known) - len(made)
        name, is_moved = str(self._forge.target), self._is_moved
        return Posted(name, summary.html_url, fate, len(made), len(known), rest, is_moved)

    @property
    def _is_moved(self) -> bool:
        return not _is_of(self._review, self._pull)

    def _summary(self, inline: set[str]) -> str:
        return summary_body(self._review, inline, self._pull.head.sha, self._is_moved)

    def _author(self) -> str:
        """Anyone can copy a marker, so only the comments of the token's own account count."""
        forge = self._forge
        if login := forge.target.author or forge.login():
            return login.lower()
        candidates = {c.author for c in self._summaries if forge.may_be_nameless(c.author)}
        if forge.ci_account in candidates:
            return forge.ci_account
        # Only a comment can tell. It becomes the summary, unless there is one already.
        self._trial = trial = forge.add_comment(self._summary(set()))
        if trial.author in candidates:
            self._warn(f"--author {trial.author} would spare a comment that is made and deleted")
        self._summaries.append(trial)
        return trial.author

    def _add_remarks(self, findings: Sequence[Finding]) -> set[str]:
        """The ids of those that the forge took."""
        if self._is_moved or not findings:
            return set()
        patches, remarks = dict(self._forge.patches()), {}
        self._pull = self._forge.pull()  # a push may have come before the diff did
        is_same_commit = (self._review.source, self._review.head) == ("commit", self._pull.head.sha)
        for finding in [] if self._is_moved else findings:
            hunks = hunks_of(patches.get(finding.file, ""))
            if span := span_for(finding, hunks, is_same_commit):
                is_whole = span == (finding.start_line, finding.end_line)
                can_apply = is_whole and (self._forge.comments_on_spans or span.start == span.end)
                remarks[finding.id] = Remark(finding.file, span, inline_body(finding, can_apply))
        ids, size = list(remarks), _REMARKS_A_REVIEW
        batches = (ids[start : start + size] for start in range(0, len(ids), size))
        return {name for batch in batches for name in self._add_review(batch, remarks)}

    def _add_review(self, ids: list[str], remarks: dict[str, Remark]) -> list[str]:
        """GitHub refuses a whole review for one line, and does not say which."""
        body = f"roba vet has {counted(len(ids), 'new finding')} in the diff."
        try:
            self._forge.add_review(self._pull.head.sha, body, [remarks[name] for name in ids])
        except RobaError as error:
            if error.details.get("status") not in (413, 422):
                raise
            if half := len(ids) // 2:
                return self._add_review(ids[:half], remarks) + self._add_review(ids[half:], remarks)
            self._warn(f"the comment on {remarks[ids[0]].path} is in the summary instead: {error}")
            return []
        return ids

    def _put_summary(self, own: list[Comment], body: str) -> tuple[Comment, SummaryFate]:
        if not own:
            return self._forge.add_comment(body), "created"
        first, *others = own
        for other in others:
            self._forge.delete_comment(other)
        if self._is_moved and markers.summarised_head(first.body) == self._pull.head.sha:
            return first, "newer"
        if is_different := first.body != body:
            self._forge.edit_comment(first, body)
        if first is self._trial:
            return first, "created"
        return first, "updated" if is_different else "unchanged"


def _is_of(review: Review, pull: Pull) -> bool:
    return review.head is not None and review.head in (pull.head.sha, pull.merge_commit_sha)


def _already_posted(findings: Sequence[Finding], comments: Iterable[Comment]) -> set[str]:
    """A worse finding on the same code is news, unless it is the old one rated anew."""
    titles = {finding.title.casefold() for finding in findings}
    sightings: list[Sighting] = [
        each.model_copy(update={"severity": None}) if each.title.casefold() in titles else each
        for each in filter(None, (markers.sighting_in(comment.body) for comment in comments))
    ]
    return set(pair_up(findings, sightings))
