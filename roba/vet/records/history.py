"""Looks up earlier reviews and findings in the records of one repository."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from roba.errors import RobaError, UsageError
from roba.vet.change.repository import GitRepository
from roba.vet.records.report_file import load_report
from roba.vet.records.store import RecordStore, RunRecord, text_of
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review


def branch_of(repository: GitRepository) -> str | None:
    """Return the current branch's name, or None if HEAD is detached."""
    return repository.ask("symbolic-ref", "--quiet", "--short", "HEAD")


class History:
    """The recorded reviews of one repository."""

    def __init__(self, repository: GitRepository, environ: Mapping[str, str]) -> None:
        self._repository = repository
        self._store = RecordStore(environ, lambda _: None)  # `roba vet runs` names a damaged one

    def records(self) -> list[RunRecord]:
        """Return the records of all the repository's worktrees, newest first."""
        ours = text_of(self._repository.common_folder)
        return [record for record in self._store.records() if record.run.git_folder == ours]

    def named(self, name: str) -> Review:
        """Load a JSON report by its path, or else a recorded review by its id."""
        if (path := Path(name).expanduser()).exists() or {"/", "."} & set(name):
            return load_report(path)
        return self._store.find(name).review()

    def last(self, is_staged: bool) -> Review | None:
        """Return this branch's latest review, or else the latest review of an ancestor commit.

        A staged review prefers an earlier staged one, and any other review an unstaged one, since
        the commit hook's reviews each see only one commit.
        """
        records, branch = self.records(), branch_of(self._repository)
        own = _reviews(record for record in records if record.run.branch == branch)
        for reviews in (own, filter(self._is_of_ancestor, _reviews(records))):
            unlike = None
            for review in filter(_can_continue_from, reviews):
                if (review.source == "staged") == is_staged:
                    return review
                unlike = unlike or review
            if unlike:
                return unlike
        return None

    def finding(self, name: str, source: str | None = None) -> Finding:
        """Find a finding by alias, id or fingerprint, in `source` or else the newest review."""
        word = name.strip().casefold()
        for review in [self.named(source)] if source else _reviews(self.records()):
            matches = [
                finding
                for finding in (*review.findings, *review.ungated_findings)
                if word in (finding.id, finding.fingerprint)
                or finding.alias.casefold() in (word, f"r-{word}")
            ]
            if len(matches) > 1:
                choices = "; ".join(f"{each.id} ({each.title})" for each in matches)
                raise UsageError(f"`{name}` names several findings, so give an id: {choices}")
            if matches:
                return matches[0]
        where = source or "this repository's recorded reviews"
        raise UsageError(
            f"there is no finding `{name}` in {where}; give an id such as R-1a2b3c4d from a "
            "report, and --from REPORT if that was made elsewhere"
        )

    def _is_of_ancestor(self, review: Review) -> bool:
        question = ("merge-base", "--is-ancestor", review.head or "", "HEAD")
        return self._repository.ask(*question) is not None


def _can_continue_from(review: Review) -> bool:
    """Return whether `--since last` may use a review: it is no survey, and no empty failure."""
    is_empty = review.failure and not (review.findings or review.pieces_read)
    return review.review_kind != "survey_triage" and not is_empty


def _reviews(records: Iterable[RunRecord]) -> Iterator[Review]:
    """Yield the review of each record, skipping damaged ones."""
    for record in records:
        with contextlib.suppress(RobaError):
            yield record.review()
