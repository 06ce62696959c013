"""Looks up earlier reviews and findings in the records of one repository."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from roba.errors import RobaError, UsageError
from roba.vet.change.repository import GitRepository, path_name
from roba.vet.records.report_file import load_report
from roba.vet.records.store import RecordStore, RunRecord
from roba.vet.result.finding import Finding, alias_of, fingerprint
from roba.vet.result.review import Review


def review_named(name: str, store: RecordStore, repository: GitRepository | None) -> Review:
    """Load a JSON report by its path, or else a recorded review by its id or as `latest`."""
    # No run's id has a dot or a slash.
    if (path := Path(name).expanduser()).is_file() or {"/", "."} & set(name):
        return load_report(path)
    return store.find(name, repository).review()


class History:
    """The recorded reviews of one repository."""

    def __init__(self, repository: GitRepository, environ: Mapping[str, str]) -> None:
        self._repository = repository
        self._store = RecordStore(environ, lambda _: None)  # `roba vet runs` names a damaged one

    def records(self) -> list[RunRecord]:
        """Return the records of all the repository's worktrees, newest first."""
        return self._store.records_of(self._repository)

    def named(self, name: str) -> Review:
        """Load a JSON report by its path, or else a recorded review by its id."""
        return review_named(name, self._store, self._repository)

    def last(self, is_staged: bool) -> Review | None:
        """Return this branch's latest review, or else the latest review of an ancestor commit.

        A staged review prefers an earlier staged one, and any other review an unstaged one, since
        the commit hook's reviews each see only one commit.
        """
        records, branch = self.records(), self._repository.branch()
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
            findings = (*review.findings, *review.ungated_findings)
            matches = [
                finding
                for finding in findings
                if word in (finding.id, finding.fingerprint)
                or finding.alias.casefold() in (word, f"r-{word}")
            ]
            matches = matches or (self._renamed(findings, word) if source else [])
            if len(matches) > 1:
                choices = "; ".join(f"{each.id} ({each.title})" for each in matches)
                raise UsageError(f"`{name}` names several findings, so give an id: {choices}")
            if matches:
                return matches[0]
        where = source or "this repository's recorded reviews"
        raise UsageError(
            f"there is no finding `{name}` in {where}. If the review was made elsewhere, copy the "
            "whole command from the pull request's summary, or pass --from REPORT"
        )

    def _renamed(self, findings: Iterable[Finding], alias: str) -> list[Finding]:
        """Return the findings that had this alias before their file was renamed."""
        renames = ("--all", "-M", "--diff-filter=R", "--name-status", "--format=", "-n", "200")
        paths = set(map(path_name, self._repository.fields("log", *renames)))
        wanted = f"r-{alias.removeprefix('r-')}"
        return [
            finding
            for finding in findings
            if any(alias_of(fingerprint(p, finding.code_quote)).lower() == wanted for p in paths)
        ]

    def _is_of_ancestor(self, review: Review) -> bool:
        return self._repository.is_ancestor(review.head, "HEAD")


def _can_continue_from(review: Review) -> bool:
    """Return whether `--since last` may use a review: it is no survey, and no empty failure."""
    is_empty = review.failure and not (review.findings or review.pieces_read)
    return review.review_kind != "survey_triage" and not is_empty


def _reviews(records: Iterable[RunRecord]) -> Iterator[Review]:
    """Yield the review of each record, skipping damaged ones."""
    for record in records:
        with contextlib.suppress(RobaError):
            yield record.review()
