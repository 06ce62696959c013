"""The types for a defect: the claim that a model makes, and the finding that roba reports."""

import hashlib
import re
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    computed_field,
)
from pydantic_core import PydanticUseDefault

from roba.vet.field_types import Share
from roba.vet.result.severity import AnySeverity, Severity


class ModelOutput(BaseModel):
    """Base class of what a model fills in. The model reads the docstrings of the fields."""

    model_config = ConfigDict(use_attribute_docstrings=True, allow_inf_nan=False)


def inline(shape: type[ModelOutput]) -> WithJsonSchema:
    """Show a model the schema of `shape`, for a field that is validated later, item by item."""
    return WithJsonSchema(shape.model_json_schema())


def _or_default(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise PydanticUseDefault from None


_DEFAULT_IF_INVALID = WrapValidator(_or_default)
"""Replaces an invalid value with the field's default, so that the claim is not lost."""


class Quote(ModelOutput):
    file: str
    """The path from the root of the repository."""
    code_quote: str
    """Whole lines, copied exactly, without line numbers or diff markers."""


class Claim(ModelOutput):
    reasoning: Annotated[str, _DEFAULT_IF_INVALID] = ""
    """How you traced it. Write this first."""
    title: Annotated[str, _DEFAULT_IF_INVALID] = ""
    """The defect, in under 80 characters."""
    description: Annotated[str, Field(pattern=r"\S")]
    """What triggers it, what then goes wrong, and for whom. It must stand without `reasoning`."""
    severity: AnySeverity
    confidence: Share
    """The chance, from 0 to 1, that this is a real defect."""
    file: str
    """The path from the root of the repository."""
    lines: Annotated[list[int], _DEFAULT_IF_INVALID] = []
    """The first and the last line of the quote."""
    code_quote: str
    """The fewest whole lines that show it, copied exactly, without numbers or diff markers."""
    fixed_code: str | None = None
    """The code that replaces the quote, with its indentation."""
    cwe: Annotated[str | int | None, _DEFAULT_IF_INVALID] = None
    """For a security defect, such as CWE-89."""


RawClaim = Annotated[Any, inline(Claim)]


class Evidence(BaseModel):
    """A quote that roba found in the snapshot."""

    file: str
    start_line: int
    end_line: int
    code_quote: str


class Verdict(BaseModel):
    """A second model's ruling on a finding."""

    status: Literal["confirmed", "refuted", "insufficient_context"]
    reasoning: str
    confidence: float | None = None
    grounding: Evidence | None = None
    recalibrated_severity: Severity | None = None
    verifier: str | None = None
    """The model, if one ruled."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def undecided(self) -> bool:
        return self.status == "insufficient_context"


class Finding(BaseModel):
    """A claimed defect whose quoted code roba has located in the snapshot."""

    id: str
    alias: str
    fingerprint: str
    """A hash of the path and the quoted code. It stays the same when the lines move."""
    title: str
    description: str
    reasoning: str
    severity: Severity
    confidence: float
    cwe: str | None
    file: str
    start_line: int
    end_line: int
    code_quote: str
    fixed_code: str | None
    suggestion: str | None
    """What replaces the lines, if that is safe to apply as it is."""
    removed: bool
    """Whether it quotes code that the change removed. The lines are then where that stood."""
    in_diff: bool
    stage: str
    personas: list[str] = []
    verdict: Verdict | None = None
    anchors: list[str] = []
    """Hashes that identify its lines wherever they move. See `matching.anchors_of`."""
    status: Literal["new", "open"] = "new"
    """`open` if the review named by `--since` had it too."""
    baselined: bool = False
    dismissed: str | None = None
    """The reason in `.roba/dismissed.toml`, if it is there."""
    dismissal_is_unmerged: bool = False
    """The change itself commits a dismissal of it, which does not count yet."""
    lowered_from: Severity | None = None
    """The severity that was claimed, if a later role lowered it."""
    prior_sighting: str | None = None
    """The latest earlier run that had it."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def priority(self) -> int:
        return self.severity.priority

    @computed_field  # type: ignore[prop-decorator]
    @property
    def lines(self) -> list[int]:
        return list(range(self.start_line, self.end_line + 1))

    @property
    def is_excused(self) -> bool:
        """Whether it is in the baseline or dismissed, and so is reported but fails no review."""
        return self.baselined or self.dismissed is not None

    @property
    def rank(self) -> tuple[int, float, str, int]:
        """A sort key that puts the most severe and most certain first."""
        return self.priority, -self.confidence, self.file, self.start_line

    @property
    def topic(self) -> str:
        """The title in lower case, without punctuation."""
        return " ".join(re.findall(r"\w+", self.title.casefold()))

    @property
    def identity(self) -> tuple[str, int, str]:
        """A key that two duplicates within one review share."""
        return self.file, self.start_line, self.topic

    def but(self, **changes: Any) -> "Finding":
        """Return a copy with these fields changed."""
        return self.model_copy(update=changes)

    def rated(self, severity: Severity | None) -> "Finding":
        """Return a copy with a later role's severity, and remember the claimed one if lowered."""
        claimed, severity = self.lowered_from or self.severity, severity or self.severity
        is_lower = not severity.reaches(claimed)
        return self.but(severity=severity, lowered_from=claimed if is_lower else None)


class Dropped(BaseModel):
    """A claim that is not delivered, and why."""

    drop_reason: str
    explanation: str
    stage: str
    title: str
    file: str
    severity: Severity | None = None
    """None if the model named none that roba knows."""
    finding: Finding | None = None
    """None if the claim never became a finding."""
    claim: Any = None
    """In that case, what the model sent."""
    counter_evidence: Evidence | None = None
    merged_into: str | None = None

    @property
    def is_malformed(self) -> bool:
        return self.drop_reason in ("malformed", "invalid_severity", "missing_code_quote")

    @property
    def is_settled(self) -> bool:
        """Whether the drop needs no attention: the claim is disproved, a duplicate or excluded."""
        return self.drop_reason in ("refuted_by_verifier", "disproved", "duplicate", "excluded")

    @property
    def is_unchecked(self) -> bool:
        """Whether it was dropped before any model could rule on it, and so may be a defect."""
        return self.is_malformed or self.drop_reason == "ungrounded_code_quote"


def dropped(finding: Finding, reason: str, explanation: str, stage: str, **more: Any) -> Dropped:
    """Return a finding as a dropped claim."""
    return Dropped(
        drop_reason=reason,
        explanation=explanation,
        stage=stage,
        title=finding.title,
        file=finding.file,
        severity=finding.severity,
        finding=finding,
        **more,
    )


def alias_of(fingerprint: str) -> str:
    """Return the short id that reports show for a fingerprint, such as R-1a2b3c4d."""
    return f"R-{fingerprint[:8]}"


def fingerprint(path: str, quote: str) -> str:
    """Hash a path and a quote, ignoring differences of whitespace."""
    return hashlib.sha256(f"{path}\0{' '.join(quote.split())}".encode()).hexdigest()[:16]
