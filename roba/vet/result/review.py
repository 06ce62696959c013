"""A finished review. Its fields are the JSON report."""

from typing import Any, Literal

from pydantic import BaseModel, computed_field

from roba import errors
from roba.errors import FindingsError, RobaError, UnusableError
from roba.text import counted
from roba.vet.result.coverage import FileCoverage
from roba.vet.result.finding import Dropped, Finding
from roba.vet.result.severity import Severity

# Their remedies are more to the point than that of an incomplete review.
_TELLING = (errors.AuthError, errors.ConfigError, errors.PolicyError, errors.UnavailableError)

ReviewKind = Literal["finder", "panel", "survey_triage"]


class PassReport(BaseModel):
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
    kind: str
    message: str


class Review(BaseModel):
    run_id: str | None = None
    """The name of its record, if it has one."""
    review_kind: ReviewKind
    source: str
    """Whose content was read: `worktree`, `staged` or `commit`."""
    base: str
    base_name: str
    head: str | None
    quick: bool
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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def assessment(self) -> str:
        if self.findings:
            return "FINDINGS_PRESENT"
        if self.failure:
            return "INCOMPLETE_NO_SUBMISSION"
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
        limit = self.max_severity
        return [f for f in self.findings if limit and f.severity.reaches(limit) and not f.baselined]

    def raise_for_status(self) -> None:
        """Raises the error that `roba vet` would exit with, if any."""
        error: RobaError
        if self.blocking:
            count = counted(len(self.blocking), "finding")
            error = FindingsError(f"{count} of severity {self.max_severity} or worse")
        elif self.failure:
            kind = next((k for k in _TELLING if k.kind == self.failure.kind), UnusableError)
            error = kind(f"the review is incomplete: {self.failure.message}")
        else:
            return
        error.cost_usd, error.details["run_id"] = self.cost_usd, self.run_id
        raise error
