"""The `rdjson` format, which reviewdog turns into comments on a pull request.

Its default filter drops whatever is not on an added line, so it needs `-filter-mode=nofilter`.
"""

from typing import Any

from roba.vet.reports import wording
from roba.vet.reports.prose import prose
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review

_SEVERITIES = {"error": "ERROR", "warning": "WARNING", "note": "INFO"}


def rdjson(review: Review) -> dict[str, Any]:
    diagnostics = [_diagnostic(finding) for finding in review.findings]
    diagnostics += [
        _notice("INFO", f"Not reviewed in full: {file.reason}", file.path)
        for file in review.coverage
        if file.reason
    ]
    if review.failure:
        diagnostics.append(_notice("ERROR", f"The review is incomplete: {review.failure.message}"))
    diagnostics += [_notice("WARNING", caution) for caution in wording.cautions(review)]
    return {"source": {"name": "roba vet"}, "diagnostics": diagnostics}


def _notice(severity: str, message: str, path: str = "") -> dict[str, Any]:
    return {
        "message": wording.escape_markdown(message),
        "location": {"path": path},
        "severity": severity,
    }


def _diagnostic(finding: Finding) -> dict[str, Any]:
    # With no columns, a range means whole lines.
    lines = {"start": {"line": finding.start_line}, "end": {"line": finding.end_line}}
    excuse = "known from the baseline" if finding.baselined else "dismissed"
    label = f"{finding.severity} ({excuse})" if finding.is_excused else finding.severity
    title = wording.escape_markdown(finding.title)
    diagnostic = {
        "message": f"**{label}:** {title}\n\n{prose(finding.description)}",
        "location": {"path": finding.file, "range": lines},
        "severity": "INFO" if finding.is_excused else _SEVERITIES[wording.level(finding)],
        "code": {"value": finding.alias},
    }
    fix = {"suggestions": [{"range": lines, "text": finding.suggestion}]}
    return diagnostic if finding.suggestion is None else diagnostic | fix
