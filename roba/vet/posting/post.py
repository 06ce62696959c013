"""Posts a review on a pull request. Posting again adds nothing, so it is safe to retry."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from roba.errors import RobaError
from roba.text import counted
from roba.vet.posting import markers
from roba.vet.posting.bodies import inline_body, summary_body
from roba.vet.posting.client import ATTEMPTS, UncertainError
from roba.vet.posting.diff import HunkLines, hunks_of, span_for
from roba.vet.posting.forge import CI_ACCOUNTS, Comment, Forge, InlineComment
from roba.vet.posting.gitea import Gitea
from roba.vet.posting.github import GitHub
from roba.vet.posting.target import Target
from roba.vet.result.finding import Finding
from roba.vet.result.matching import KnownFinding, anchors_of, is_no_worse, is_same, pair_up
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


def post(review: Review, target: Target, warn: Callable[[str], None]) -> Posted:
    """Post the inline comments and the summary, starting again after an uncertain failure."""
    forge = Gitea(target, warn) if target.is_gitea else GitHub(target, warn)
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
        self._pull = forge.pull()
        self._trial: Comment | None = None
        self._summaries = [
            c for c in forge.comments() if markers.summarised_head(c.body) is not None
        ]
        self._known: dict[str, bool] = {}
        self._made: set[str] = set()
        self._author, self._is_guessed = self._own_account()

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

    def _summary(self) -> str:
        explained = self._made | {name for name, is_apt in self._known.items() if is_apt}
        return summary_body(self._review, explained, self._pull.head.sha, self._is_moved)

    def _own_account(self) -> tuple[str, bool]:
        """Return the account that roba posts as, and whether that is a guess.

        Anyone can copy a marker, so only this account's markers count.
        """
        forge = self._forge
        if login := forge.target.author or forge.login():
            return login.lower(), False
        # It is a CI job's token or an app's, and only an administrator can let a bot in.
        bots = {comment.author for comment in self._summaries if comment.is_by_bot}
        if len(bots := bots & CI_ACCOUNTS or bots) == 1:
            return bots.pop(), True
        # Only a comment can tell. It becomes the summary, unless there is one already.
        self._trial = trial = forge.add_comment(self._summary())
        if any(comment.author == trial.author for comment in self._summaries):
            self._warn(f"--author {trial.author} would spare a comment that is made and deleted")
        self._summaries.append(trial)
        return trial.author, False

    def _is_own(self, comment: Comment) -> bool:
        return comment.author == self._author or (self._is_guessed and comment.is_by_bot)

    def _comment_inline(self, findings: Sequence[Finding]) -> None:
        """Post a comment for each finding that is in the diff and has none yet."""
        if not findings:
            return
        diff = {path: hunks_of(patch) for path, patch in self._forge.patches()}
        marks = (markers.finding_in(c.body) for c in self._forge.inline_comments(self._is_own))
        self._known = already_posted(findings, filter(None, marks), diff)
        self._pull = self._forge.pull()  # a push may have come before the diff did
        if self._is_moved:
            return
        remarks = self._new_comments(
            [each for each in findings if each.id not in self._known], diff
        )
        for start in range(0, len(remarks), _COMMENTS_PER_REVIEW):
            self._add_review(list(remarks)[start : start + _COMMENTS_PER_REVIEW], remarks)

    def _new_comments(
        self, findings: Sequence[Finding], diff: Mapping[str, list[HunkLines]]
    ) -> dict[str, InlineComment]:
        """Build the comment of each finding that is in the diff, by the finding's id."""
        is_same_commit = (self._review.source, self._review.head) == ("commit", self._pull.head.sha)
        remarks = {}
        for finding in findings:
            if span := span_for(finding, diff.get(finding.file, []), is_same_commit):
                is_whole = span.end - span.start == finding.end_line - finding.start_line
                can_apply = is_whole and (self._forge.comments_on_spans or span.start == span.end)
                remarks[finding.id] = InlineComment(
                    finding.file, span, inline_body(finding, can_apply)
                )
        return remarks

    def _add_review(self, ids: list[str], remarks: dict[str, InlineComment]) -> None:
        """Post comments as one review, and halve the list if it is refused.

        GitHub refuses a whole review for one bad line, and does not say which.
        """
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
        own, body = [c for c in self._summaries if c.author == self._author], self._summary()
        if not own:
            return self._forge.add_comment(body), "created"
        first, *others = own
        for other in others:
            self._forge.withdraw_comment(other)
        if self._is_moved and markers.summarised_head(first.body) == self._pull.head.sha:
            return first, "newer"
        if is_different := first.body != body:
            self._forge.edit_comment(first, body)
        if first is self._trial:
            return first, "created"
        return first, "updated" if is_different else "unchanged"


def already_posted(
    findings: Sequence[Finding], posted: Iterable[KnownFinding], diff: Mapping[str, list[HunkLines]]
) -> dict[str, bool]:
    """Map the id of each finding that has a comment to whether that comment still describes it."""
    titles = {finding.title.casefold() for finding in findings}
    # A worse finding on the same code is news, unless it is the old one rated anew.
    known_findings = [
        each.model_copy(update={"severity": None}) if each.title.casefold() in titles else each
        for each in posted
    ]
    pairs = pair_up(findings, known_findings)
    known = {f.id: _has_same_title(f, pairs[f.id]) for f in findings if f.id in pairs}
    left = [each for each in known_findings if not any(each is taken for taken in pairs.values())]
    for finding in (each for each in findings if each.id not in known):
        if old := next(
            (each for each in left if _is_earlier_version_of(each, finding, diff)), None
        ):
            left.remove(old)
            known[finding.id] = False
    return known


def _is_earlier_version_of(
    old: KnownFinding, finding: Finding, diff: Mapping[str, list[HunkLines]]
) -> bool:
    """Return whether `old` is this finding before its code moved or changed, or its CWE did."""
    hunks, is_in_place = diff.get(old.file, []), old.file == finding.file
    if not is_in_place and _is_shown(old, hunks):
        return False
    may_be_here = is_in_place or not any(hunks)
    old = old.model_copy(update={"file": finding.file})
    if not _has_same_title(finding, old):
        return is_same(finding, old) and is_no_worse(finding, old)
    is_rewritten = may_be_here and not _is_shown(old, diff.get(finding.file, []))
    return is_rewritten or is_same(finding.but(cwe=None), old)


def _has_same_title(finding: Finding, old: KnownFinding) -> bool:
    return finding.title.casefold() == old.title.casefold()


def _is_shown(old: KnownFinding, hunks: list[HunkLines]) -> bool:
    """Return whether the hunks still show any line of an earlier finding."""
    lines = [line for hunk in hunks for line in hunk.values()]
    names = anchors_of("\n".join(lines), 1, len(lines))
    return not set(old.anchors).isdisjoint(name for line in names for name in line)
