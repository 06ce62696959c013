"""Coverage: how much of each changed file a model read, and why not the rest."""

from collections.abc import Sequence
from enum import Enum
from typing import Literal

from pydantic import BaseModel


class SkipReason(Enum):
    """Why a file, or a part of it, went unread."""

    EXCLUDED = "excluded"
    SECRET = "untracked, and named like a secret"
    TRACKED_SECRET = "named like a secret"
    GENERATED = "a large change to a lock file or generated file, so it is only summarised"
    NESTED_REPOSITORY = "an untracked repository"
    SUBMODULE = "a submodule, whose content is not in this repository"
    LFS = "a Git LFS pointer, whose content is not in this repository"
    UNTRACKABLE = "git refuses its name"
    BINARY = "binary"
    TOO_LARGE = "larger than 16 MiB"
    NOT_OPENED = "the survey did not read it"
    TIMED_OUT = "a pass ran out of time, and gave what it had"
    UNREADABLE = "roba cannot read it"
    OPAQUE_SOURCE = "source, but binary, in Git LFS or larger than 16 MiB"
    MINIFIED = "new code, but minified"
    COMPILED = "compiled code"
    LONG_LINE = "a line is longer than max_diff_bytes"
    PAST_LIMIT = "the diff of the change is past its size limit"
    OVER_BUDGET = "the budget ran out"
    PASS_FAILED = "its pass failed"
    CANCELLED = "the review was cancelled"

    @property
    def is_failure(self) -> bool:
        """Whether skipping a file for this reason makes the review incomplete."""
        return self in _FAILURES


_FAILURES = (
    SkipReason.UNREADABLE,
    SkipReason.OPAQUE_SOURCE,
    SkipReason.MINIFIED,
    SkipReason.COMPILED,
    SkipReason.LONG_LINE,
    SkipReason.PAST_LIMIT,
    SkipReason.OVER_BUDGET,
    SkipReason.PASS_FAILED,
    SkipReason.CANCELLED,
)


class FileCoverage(BaseModel):
    path: str
    status: Literal["read", "partly_read", "skipped"]
    reason: str | None = None


def coverage_of(path: str, parts: Sequence[SkipReason | None]) -> FileCoverage:
    """Summarize a file's coverage. `parts` has why each part went unread, or None if read."""
    skip_reasons = sorted(
        (skip_reason for skip_reason in parts if skip_reason),
        key=lambda skip_reason: not skip_reason.is_failure,
    )
    if not skip_reasons:
        return FileCoverage(path=path, status="read")
    was_seen = any(
        skip_reason in (None, SkipReason.TIMED_OUT, SkipReason.LONG_LINE) for skip_reason in parts
    )
    status: Literal["partly_read", "skipped"] = "partly_read" if was_seen else "skipped"
    return FileCoverage(path=path, status=status, reason=skip_reasons[0].value)
