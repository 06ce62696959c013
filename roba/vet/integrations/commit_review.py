"""The settings of the commit hook's review, and the findings that stop a commit."""

import re
from collections.abc import Mapping
from pathlib import Path

from roba.vet.config.options import Options
from roba.vet.config.tables import from_variables
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review
from roba.vet.result.severity import Severity

_DEFAULT_SECONDS = 180
_VARIABLES = {"max_severity": "ROBA_GATE_SEVERITY", "baseline": "ROBA_GATE_BASELINE"}


def commit_options(environ: Mapping[str, str], baseline: Path | None) -> Options:
    """Return the options of a quick review of the index, with ROBA_GATE_* applied."""
    named = from_variables(Options, _VARIABLES, environ)
    severity, baseline = named.max_severity or Severity.HIGH, baseline or named.baseline
    return Options(staged=True, quick=True, max_severity=severity, baseline=baseline)


def seconds_allowed(environ: Mapping[str, str]) -> float:
    """Return ROBA_GATE_TIMEOUT, read in the same way as `hook.sh` does. Zero is no limit."""
    limit = environ.get("ROBA_GATE_TIMEOUT", "").strip()
    return min(float(limit), 1e8) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", limit) else _DEFAULT_SECONDS


def findings_that_stop_commit(review: Review) -> list[Finding]:
    """Return the blocking findings that are in files that the commit touches."""
    touched = {file.path for file in review.coverage}
    return [finding for finding in review.blocking if finding.file in touched]
