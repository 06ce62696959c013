"""Loads a JSON report: either roba's envelope, or the bare result as a record holds it."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from roba.errors import UsageError
from roba.system.files import MIB, read_text
from roba.vet.result.matching import KnownFinding
from roba.vet.result.review import Review

_LIMIT = 64 * MIB

_Shape = TypeVar("_Shape", bound=BaseModel)


class _Baseline(BaseModel):
    findings: list[KnownFinding]


def load_report(path: Path) -> Review:
    return _load(path, Review)


def load_baseline(path: Path | None) -> list[KnownFinding]:
    """Load the findings of a report. The report may have been cut down to only those."""
    return _load(path, _Baseline).findings if path else []


def _load(path: Path, shape: type[_Shape]) -> _Shape:
    try:
        report = json.loads(read_text(path, _LIMIT, UsageError))
        return shape.model_validate(report.get("result", report))
    except (ValueError, AttributeError, RecursionError):
        raise UsageError(f"{path} is not a report; make one with `roba vet --json`") from None
