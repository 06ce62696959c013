"""SARIF 2.1.0, for code scanning."""

from typing import Any
from urllib.parse import quote

from roba.version import __version__
from roba.vet.reports import wording
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def sarif(review: Review) -> dict[str, Any]:
    rules = sorted({_rule(finding) for finding in review.findings})
    notices = [
        {"level": "warning", "message": _text(f"{file.path}: {file.status}, {file.reason}")}
        for file in review.coverage
        if file.reason
    ]
    if review.failure:
        notices.insert(0, {"level": "error", "message": _text(review.failure.message)})
    if degradation := wording.degradation(review):
        notices.insert(0, {"level": "warning", "message": _text(degradation)})
    run = {
        "tool": {
            "driver": {
                "name": "roba vet",
                "version": __version__,
                "rules": [{"id": rule, "shortDescription": {"text": rule}} for rule in rules],
            }
        },
        "invocations": [
            {"executionSuccessful": not review.failure, "toolExecutionNotifications": notices}
        ],
        "artifacts": [
            {"location": _artifact(file.path), "properties": {"coverage": file.status}}
            for file in review.coverage
        ],
        "results": [_result(finding) for finding in review.findings],
        "properties": review.model_dump(include={"assessment", "usage", "cost_usd", "run_id"}),
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding) -> dict[str, Any]:
    """A known finding is marked and not left out, or its alert would close and open again."""
    artifact = _artifact(finding.file)
    region = {"startLine": finding.start_line, "endLine": finding.end_line}
    result = {
        "ruleId": _rule(finding),
        "level": wording.level(finding),
        "message": _text(wording.message(finding)),
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
        "partialFingerprints": {"roba/v1": finding.fingerprint},
        "baselineState": "unchanged" if finding.baselined else "new",
        "properties": finding.model_dump(mode="json", include={"severity", "confidence"})
        | {"remarks": wording.remarks(finding)},
    }
    if finding.suggestion is None:
        return result
    replacement = {"deletedRegion": region, "insertedContent": {"text": finding.suggestion}}
    change = {"artifactLocation": artifact, "replacements": [replacement]}
    return result | {"fixes": [{"artifactChanges": [change]}]}


def _rule(finding: Finding) -> str:
    return finding.cwe or "defect"


def _artifact(path: str) -> dict[str, str]:
    return {"uri": quote(path), "uriBaseId": "%SRCROOT%"}


def _text(text: str) -> dict[str, str]:
    """Even SARIF's plain text has links in brackets, and placeholders in braces."""
    for special, escaped in (("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")):
        text = text.replace(special, escaped)
    return {"text": text}
