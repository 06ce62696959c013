"""A defect: as a model claims it, and as roba reports it."""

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
    """What a model fills in. The docstrings of the fields are what it is told of them."""

    model_config = ConfigDict(use_attribute_docstrings=True, allow_inf_nan=False)


def inline(shape: type[ModelOutput]) -> WithJsonSchema:
    """Shows the model the shape, for a value that is validated apart from its neighbours."""
    return WithJsonSchema(shape.model_json_schema())


def _or_default(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise PydanticUseDefault from None


_DEFAULT_IF_INVALID = WrapValidator(_or_default)
"""A slip in such a field must not cost the finding."""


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
    """What a second model made of a finding."""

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
    id: str
    alias: str
    fingerprint: str
    """The same in every review while the path and the quoted code stay, wherever the code moves."""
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
    """The quote is of code that the change took out. The lines are where it stood."""
    in_diff: bool
    stage: str
    personas: list[str] = []
    verdict: Verdict | None = None
    anchors: list[str] = []
    """Hashes that name its lines wherever they move. See `sameness`."""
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
        """Such a finding is reported, but fails no review."""
        return self.baselined or self.dismissed is not None

    @property
    def rank(self) -> tuple[int, float, str, int]:
        return self.priority, -self.confidence, self.file, self.start_line

    @property
    def topic(self) -> str:
        """The words of the title."""
        return " ".join(re.findall(r"\w+", self.title.casefold()))

    @property
    def identity(self) -> tuple[str, int, str]:
        return self.file, self.start_line, self.topic

    def but(self, **changes: Any) -> "Finding":
        return self.model_copy(update=changes)

    def rated(self, severity: Severity | None) -> "Finding":
        """As a later role rates it, if it does."""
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
        """Code disproved it, or it is reported elsewhere or not wanted."""
        return self.drop_reason in ("refuted_by_verifier", "disproved", "duplicate", "excluded")

    @property
    def is_unchecked(self) -> bool:
        """Nobody has ruled on such a claim, so it may well be a defect."""
        return self.is_malformed or self.drop_reason == "ungrounded_code_quote"


def dropped(finding: Finding, reason: str, explanation: str, stage: str, **more: Any) -> Dropped:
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
    return f"R-{fingerprint[:8]}"


def fingerprint(path: str, quote: str) -> str:
    return hashlib.sha256(f"{path}\0{' '.join(quote.split())}".encode()).hexdigest()[:16]
