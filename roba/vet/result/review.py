"""The result of a review, whose fields are the JSON report."""

from typing import Any, Literal

from pydantic import BaseModel, computed_field

from roba import errors
from roba.errors import BudgetError, FindingsError, RobaError, UnusableError
from roba.text import counted
from roba.vet.result.coverage import FileCoverage
from roba.vet.result.finding import Dropped, Finding
from roba.vet.result.severity import Severity

# A review that fails for one of these exits with its code, which names a better remedy than 6.
_SPECIFIC_ERRORS = (
    errors.AuthError,
    errors.ConfigError,
    errors.PolicyError,
    errors.UnavailableError,
)

ReviewKind = Literal["finder", "panel", "survey_triage"]


class PassReport(BaseModel):
    """The model, outcome and cost of one pass."""

    role: str
    protocol: str
    provider: str | None
    model: str
    effort: str | None
    status: Literal["ok", "failed", "superseded"]
    error: str | None
    error_kind: str | None
    stop_reason: str | None
    duration_ms: int
    usage: dict[str, int]
    cost_usd: float | None


class Failure(BaseModel):
    """Why a review is incomplete. `kind` is that of an error."""

    kind: str
    message: str


class Since(BaseModel):
    """The earlier review that `--since` continued from."""

    run_id: str | None
    head: str | None
    unchanged: list[str]
    """The files that it read, and that had nothing new."""


class Review(BaseModel):
    """A finished review: its findings, its coverage, its cost, and whether it is complete."""

    run_id: str | None = None
    """The name of its record, if it has one."""
    review_kind: ReviewKind
    source: str
    """Whose content was read: `worktree`, `staged` or `commit`."""
    base: str
    base_name: str
    head: str | None
    paths: list[str] = []
    """The pathspecs that the review was limited to, counted from the root."""
    excludes: list[str] = []
    """The user's excludes. The team's are in `rules`."""
    quick: bool
    interactive: bool = False
    verified: bool
    summary: str
    findings: list[Finding]
    ungated_findings: list[Finding]
    """What the panel kept, but is too small or unsure to deliver."""
    dropped_findings: list[Dropped]
    coverage: list[FileCoverage]
    failure: Failure | None
    """Why the review is incomplete."""
    degraded: bool
    stop_reason: str | None
    notes: list[str]
    passes: list[PassReport]
    usage: dict[str, int]
    cost_usd: float | None
    cost_is_partial: bool
    prompt_packs: list[str]
    budgets: dict[str, Any]
    max_severity: Severity | None
    rules: list[str] = []
    """The team's rules that applied."""
    rules_digest: str | None = None
    held_back: list[str] = []
    """A line for each serious claim that is not delivered, though no code disproved it."""
    since: Since | None = None
    fixed_findings: list[Finding] = []
    """What the earlier review found, and is no longer so. The lines are those of that time."""
    tree: str | None = None
    """Git's id of the files that were reviewed."""
    pieces_read: dict[str, list[str]] = {}
    """By file, hashes of the pieces of its diff, which `--since` will not read again."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def assessment(self) -> str:
        """The outcome in one word, such as FINDINGS_PRESENT or NO_FINDINGS."""
        if self.findings:
            return "FINDINGS_PRESENT"
        if self.failure:
            return "INCOMPLETE_NO_SUBMISSION"
        if self.held_back:
            return "CLAIMS_HELD_BACK"
        if not self.coverage:
            return "NO_DIFF"
        is_whole = self.files_reviewed == len(self.coverage)
        return "NO_FINDINGS" if is_whole else "NO_FINDINGS_IN_SAMPLED_AREAS"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def incomplete(self) -> bool:
        return self.failure is not None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def files_reviewed(self) -> int:
        return sum(file.status == "read" for file in self.coverage)

    @property
    def blocking(self) -> list[Finding]:
        """The findings that fail the review: not excused, and at `max_severity` or worse."""
        limit, open_ = self.max_severity, (f for f in self.findings if not f.is_excused)
        return [finding for finding in open_ if limit and finding.severity.reaches(limit)]

    def raise_for_status(self) -> None:
        """Raise the error that `roba vet` would exit with, if any."""
        if self.blocking:
            count = counted(len(self.blocking), "finding")
            self._raise(FindingsError(f"{count} of severity {self.max_severity} or worse"))
        self.raise_if_incomplete()

    def raise_if_incomplete(self) -> None:
        """Raise an error if the review is incomplete, whatever it found."""
        if self.failure:
            telling = (
                (*_SPECIFIC_ERRORS, BudgetError)
                if self.stop_reason == "cost_budget"
                else _SPECIFIC_ERRORS
            )
            kind = next((k for k in telling if k.kind == self.failure.kind), UnusableError)
            self._raise(kind(f"the review is incomplete: {self.failure.message}"))

    def _raise(self, error: RobaError) -> None:
        error.cost_usd, error.details["run_id"] = self.cost_usd, self.run_id
        raise error
