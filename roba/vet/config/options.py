"""Each option of a review, declared once. Flags, variables and TOML keys derive from here."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from roba.errors import RobaError, conflict
from roba.vet.field_types import (
    FOLDED,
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


class Role(Table):
    """Which model fills a role, and how it is reached."""

    profile: Names | None = None
    """The [inference.NAME] to use. A lens may have several."""
    model: Names | None = None
    """The model. A lens may have several, joined by `+`."""
    protocol: Protocol | None = None
    """claude, chat, responses, anthropic or goose."""
    base_url: Url | None = None
    """The endpoint."""
    provider: Name | None = None
    """Goose's provider."""
    effort: Effort | None = None
    """low, medium, high, xhigh or max."""
    max_output_tokens: Positive | None = None
    """Output tokens a model call (32768)."""


class Tuning(Table):
    """What `[vet]` and `ROBA_*` variables can set too."""

    confidence_floor: Share = 0
    """Drop what the finder is less sure of (0.6)."""
    quick_confidence_floor: Share = 0
    """The same, where nothing is verified (0.8)."""
    min_confidence: Share = 0.8
    """The confidence that the panel delivers (0.8)."""
    min_severity: AnySeverity = Severity.MEDIUM
    """The lowest severity that is delivered (any; for the panel MEDIUM, or P2)."""
    author_model: Name | None = None
    """The model that wrote the change, so that another finds its defects."""
    jobs: Positive = 4
    """Passes at once (4)."""
    request_timeout: Seconds = 600
    """Time for one request (10m). 0 is no limit."""
    deadline: Seconds | None = None
    """Time for a pass to explore (10m, a survey 25m). 0 is no limit."""
    time_budget: Seconds = 0
    """Time for the whole review, shared among its stages (no limit)."""
    max_attempts: Positive = 4
    """Tries of a request, and of a submission (4)."""
    max_turns: Positive | None = None
    """Turns for a pass to explore (16, a survey or the panel 40)."""
    max_total_tokens: Count = 3_000_000
    """Tokens for the whole review, cache reads by their cost (3000000). 0 is no limit."""
    max_budget_usd: Annotated[float, Field(ge=0)] = 0
    """Dollars for the whole review. Exit 7 if they run out. 0 is no limit."""
    rates_file: Path | None = None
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

    base: Name | None = None
    """Review what followed the merge base with this revision."""
    head: Name | None = None
    """Review up to this revision, and no uncommitted work."""
    staged: bool = False
    """Review the index."""
    uncommitted_only: bool = False
    """Review what is not committed."""
    patch: Path | None = None
    """The diff that led to the head, for a checkout that has no history."""
    paths: list[Name] = []
    """Review these alone."""
    excludes: list[Name] = []
    """Leave out a git pathspec, counted from the root. Repeatable."""
    scope: Annotated[Literal["diff", "repo"], FOLDED] = "diff"
    """diff, or repo to survey every file."""
    task: str = ""
    """What the change is meant to do. Models get it as untrusted evidence."""
    instructions: list[Path] = []
    """More rules for the reviewers, from a file. Repeatable."""
    mode: Annotated[Literal["auto", "code", "prose"], FOLDED] = "auto"
    """The finder's prompt: code, prose, or auto by the files' names."""
    interactive: bool = False
    """Let the finder read and search the snapshot."""
    quick: bool = False
    """One call with smaller limits, and no verifier."""
    no_verify: bool = False
    """Leave out the verifier."""
    panel: bool = False
    """Three lenses, a coordinator and a judge."""
    all: bool = False
    """Deliver all that was kept, however small or unsure."""
    shared_goose_home: bool = False
    """Run goose in your own home, not a fresh one."""
    baseline: Path | None = None
    """An earlier --json report. Its findings are marked, and fail no review."""
    since: Name | None = None
    """Read only what is new since `last`, a run or a --json report, and recheck its findings."""
    max_severity: AnySeverity | None = None
    """Exit 3 on a finding of this severity or worse."""
    config: Path | None = None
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
        return not (self.quick or self.no_verify)

    @property
    def has_min_severity(self) -> bool:
        return self.panel or "min_severity" in self.model_fields_set

    @property
    def floor(self) -> float:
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

    def work_seconds(self, default: float) -> float:
        return default if self.deadline is None else self.deadline


def flag_of(key: str) -> str:
    irregular = {"excludes": "exclude", "max_total_tokens": "max_tokens_total"}
    return "--" + irregular.get(key, key).replace("_", "-")


def role_values(lists: Mapping[str, str], error: type[RobaError]) -> dict[str, dict[str, str]]:
    """By role, from a `role=value,...` list for each key."""
    roles: dict[str, dict[str, str]] = {}
    for key, pairs in lists.items():
        for pair in filter(str.strip, pairs.split(",")):
            role, equals, value = pair.partition("=")
            if not equals:
                raise error(f"write the roles' {key}s as ROLE={key.upper()},...; found `{pair}`")
            roles.setdefault(role.strip().lower(), {})[key] = value.strip()
    return roles
