"""Each option of a review, declared once. Flags, variables and TOML keys derive from here."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from roba.errors import RobaError, conflict
from roba.vet.field_types import (
    LOWERCASE,
    Count,
    Effort,
    Name,
    Names,
    Positive,
    Protocol,
    Seconds,
    Share,
    Table,
    Url,
)
from roba.vet.result.severity import AnySeverity, Severity

Lens = Literal["behavior_state_data", "failure_concurrency_lifecycle", "security_contracts"]
RoleName = Literal["default", "finder", "verifier", "panel", Lens, "coordinator", "judge"]
"""`default` stands for every role, and `panel` for the three lenses."""
LENSES: tuple[Lens, ...] = get_args(Lens)

_CONFLICTS = {
    "staged": ("head", "uncommitted_only", "patch"),
    "uncommitted_only": ("base", "head", "patch"),
    "patch": ("base",),
    "panel": ("quick", "no_verify", "interactive"),
}
_NOT_FOR_A_SURVEY = ("quick", "panel", "base", "uncommitted_only", "patch", "since")


Topic = Literal["The change", "The passes", "The verdict", "Models", "Limits"]


@dataclass(frozen=True)
class Help:
    """How `--help` shows a field's flag: under which heading, and with what name for its value."""

    topic: Topic = "Limits"
    metavar: str = "N"


class Role(Table):
    """Which model fills a role, and how it is reached."""

    profile: Annotated[Names | None, Help("Models", "NAME")] = None
    """The [inference.NAME] to use. A lens may have several."""
    model: Annotated[Names | None, Help("Models", "NAME")] = None
    """The model. A lens may have several, joined by `+`."""
    protocol: Annotated[Protocol | None, Help("Models", "NAME")] = None
    """claude, chat, responses, anthropic or goose."""
    base_url: Annotated[Url | None, Help("Models", "URL")] = None
    """The endpoint."""
    provider: Annotated[Name | None, Help("Models", "NAME")] = None
    """openai, anthropic, or any other provider that goose has."""
    effort: Annotated[Effort | None, Help("Models", "LEVEL")] = None
    """low, medium, high, xhigh or max."""
    max_output_tokens: Annotated[Positive | None, Help("Models")] = None
    """Output tokens a model call (32768)."""


class Tuning(Table):
    """What `[vet]` and `ROBA_*` variables can set too."""

    confidence_floor: Share = 0
    """Drop what the finder is less sure of, unless it is serious (0.6)."""
    quick_confidence_floor: Share = 0
    """Drop all that the finder is less sure of, where nothing is verified (0.8)."""
    min_confidence: Share = 0.8
    """The confidence that the panel delivers (0.8)."""
    min_severity: Annotated[AnySeverity, Help("The verdict", "LEVEL")] = Severity.MEDIUM
    """The lowest severity that is delivered (any; for the panel MEDIUM, or P2)."""
    author_model: Annotated[Name | None, Help("Models", "NAME")] = None
    """The model that wrote the change, so that another finds its defects."""
    jobs: Positive = 4
    """Passes at once (4)."""
    request_timeout: Annotated[Seconds, Help(metavar="TIME")] = 600
    """Time for one request (10m). 0 is no limit."""
    deadline: Annotated[Seconds | None, Help(metavar="TIME")] = None
    """Time for a pass to explore (10m, a survey 25m). 0 is no limit."""
    time_budget: Annotated[Seconds, Help(metavar="TIME")] = 0
    """Time for the whole review, shared among its stages (no limit)."""
    max_attempts: Positive = 4
    """Tries of a request, and of a submission (4)."""
    max_turns: Positive | None = None
    """Turns for a pass to explore (16, a survey or the panel 40)."""
    max_total_tokens: Count = 3_000_000
    """Tokens for the whole review, cache reads by their cost (3000000). 0 is no limit."""
    max_budget_usd: Annotated[float, Field(ge=0), Help(metavar="USD")] = 0
    """Dollars for the whole review. Exit 7 if they run out. 0 is no limit."""
    rates_file: Annotated[Path | None, Help(metavar="FILE")] = None
    """Price tokens from this file, as `roba cost` can."""
    max_verified: Count = 25
    """Findings sent to the verifier (25). 0 is no limit."""
    max_diff_bytes: Positive | None = None
    """Diff in one batch (1000000, quick 200000)."""
    max_file_ctx_bytes: Count | None = None
    """Callers, callees and whole files shown with a batch (400000, quick 100000)."""
    max_prompt_bytes: Positive = 8_000_000
    """A pass's first prompt (8000000)."""
    interactive_min_diff_lines: Count = 80
    """--interactive needs this many changed lines (80)..."""
    interactive_min_files: Count = 4
    """...or this many files (4)."""


class Options(Tuning):
    """What to review, and how. Fields that are set beat variables and the config file."""

    base: Annotated[Name | None, Help("The change", "REVISION")] = None
    """Review what followed the merge base with this revision."""
    head: Annotated[Name | None, Help("The change", "REVISION")] = None
    """Review up to this revision, and no uncommitted work."""
    staged: Annotated[bool, Help("The change")] = False
    """Review the index."""
    uncommitted_only: Annotated[bool, Help("The change")] = False
    """Review what is not committed."""
    patch: Annotated[Path | None, Help("The change", "FILE")] = None
    """The diff that led to the head, for a checkout that has no history."""
    paths: list[Name] = []
    """Review these alone."""
    excludes: Annotated[list[Name], Help("The change", "PATHSPEC")] = []
    """Leave out a git pathspec, counted from the root. Repeatable."""
    scope: Annotated[Literal["diff", "repo"], LOWERCASE, Help("The change", "NAME")] = "diff"
    """diff, or repo to survey every file."""
    task: Annotated[str, Help("The change", "TEXT")] = ""
    """What the change is meant to do. Models get it as untrusted evidence."""
    instructions: Annotated[list[Path], Help("The change", "FILE")] = []
    """More rules for the reviewers, from a file. Repeatable."""
    quick: Annotated[bool, Help("The passes")] = False
    """One call with smaller limits, and no verifier."""
    no_verify: Annotated[bool, Help("The passes")] = False
    """Leave out the verifier."""
    interactive: Annotated[bool, Help("The passes")] = False
    """Let the finder read and search the snapshot."""
    mode: Annotated[Literal["auto", "code", "prose"], LOWERCASE, Help("The passes", "NAME")] = (
        "auto"
    )
    """The finder's prompt: code, prose, or auto by the files' names."""
    panel: Annotated[bool, Help("The passes")] = False
    """Three lenses, a coordinator and a judge."""
    all: Annotated[bool, Help("The passes")] = False
    """Deliver all that was kept, however small or unsure."""
    shared_goose_home: Annotated[bool, Help("The passes")] = False
    """Run goose in your own home, not a fresh one."""
    baseline: Annotated[Path | None, Help("The verdict", "FILE")] = None
    """An earlier --json report. Its findings are marked, and fail no review."""
    since: Annotated[Name | None, Help("The verdict", "last|REPORT")] = None
    """Read only what is new since `last`, a run or a --json report, and recheck its findings."""
    max_severity: Annotated[AnySeverity | None, Help("The verdict", "LEVEL")] = None
    """Exit 3 on a finding of this severity or worse."""
    config: Annotated[Path | None, Help("Models", "FILE")] = None
    """Read [vet] and [inference] from this file, not the user file."""
    roles: dict[RoleName, Role] = {}

    @model_validator(mode="after")
    def _require_no_conflict(self) -> Self:
        pairs = [(key, other) for key, others in _CONFLICTS.items() for other in others]
        pairs += [("scope", other) for other in _NOT_FOR_A_SURVEY if self.is_survey]
        for key, other in pairs:
            if getattr(self, key) and getattr(self, other):
                raise ValueError(conflict(flag_of(key), flag_of(other)))
        return self

    @property
    def is_survey(self) -> bool:
        return self.scope == "repo"

    @property
    def verifies(self) -> bool:
        """Whether a verifier checks the findings."""
        return not (self.quick or self.no_verify)

    @property
    def has_min_severity(self) -> bool:
        return self.panel or "min_severity" in self.model_fields_set

    @property
    def floor(self) -> float:
        """The confidence below which the finder's claims are dropped."""
        return (
            (self.confidence_floor or 0.6) if self.verifies else self.quick_confidence_floor or 0.8
        )

    @property
    def diff_bytes(self) -> int:
        return self.max_diff_bytes or (200_000 if self.quick else 1_000_000)

    @property
    def context_bytes(self) -> int:
        default = 100_000 if self.quick else 400_000
        return default if self.max_file_ctx_bytes is None else self.max_file_ctx_bytes

    @property
    def turns(self) -> int:
        return self.max_turns or (40 if self.is_survey or self.panel else 16)

    def is_serious(self, severity: Severity | None) -> bool:
        """Return whether a severity is unknown, at least HIGH, or at least `max_severity`."""
        limits = filter(None, (Severity.HIGH, self.max_severity))
        return severity is None or any(map(severity.reaches, limits))

    def would_clear(self, claimed: Severity, lower: Severity | None) -> bool:
        """Return whether lowering a severity would stop its finding from failing the review."""
        limit = self.max_severity
        return bool(limit and lower and claimed.reaches(limit) and not lower.reaches(limit))

    def explore_seconds(self, default: float) -> float:
        """Return how long a pass may explore: `--deadline` if it is set, else `default`."""
        return default if self.deadline is None else self.deadline


def flag_of(key: str) -> str:
    """Return the command-line flag of a field."""
    irregular = {"excludes": "exclude", "max_total_tokens": "max_tokens_total"}
    return "--" + irregular.get(key, key).replace("_", "-")


def role_values(lists: Mapping[str, str], error: type[RobaError]) -> dict[str, dict[str, str]]:
    """Parse a `role=value,...` list for each key into a table of values for each role."""
    roles: dict[str, dict[str, str]] = {}
    for key, pairs in lists.items():
        for pair in filter(str.strip, pairs.split(",")):
            role, equals, value = pair.partition("=")
            if not equals:
                raise error(f"write the roles' {key}s as ROLE={key.upper()},...; found `{pair}`")
            roles.setdefault(role.strip().lower(), {})[key] = value.strip()
    return roles
