"""The `sarif` format: SARIF 2.1.0, for code scanning."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from roba.version import __version__
from roba.vet.reports import wording
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review
from roba.vet.result.severity import Severity

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_ADVICE = (
    "The alert says what triggers the defect. Check that against the code, and fix it or record "
    "why it is false with `roba vet dismiss`."
)
# Each is inside the band that code scanning gives its name. It has none for INFO.
_SCORES = dict(zip(Severity, ("9.5", "8.0", "5.5", "2.0", "0.1"), strict=True))


def sarif(review: Review) -> dict[str, Any]:
    findings = review.findings
    rules = {_rule_id(each, findings): each for each in findings}
    notices = [
        {"level": "warning", "message": _text(f"{file.path}: {file.status}, {file.reason}")}
        for file in review.coverage
        if file.reason
    ]
    if review.failure:
        notices.insert(0, {"level": "error", "message": _text(review.failure.message)})
    notices[:0] = [{"level": "warning", "message": _text(c)} for c in wording.cautions(review)]
    run = {
        "tool": {
            "driver": {
                "name": "roba vet",
                "version": __version__,
                "rules": [_rule(name, rules[name]) for name in sorted(rules)],
            }
        },
        "invocations": [
            {"executionSuccessful": not review.failure, "toolExecutionNotifications": notices}
        ],
        "artifacts": [
            {"location": _artifact(file.path), "properties": {"coverage": file.status}}
            for file in review.coverage
        ],
        "results": [_result(finding, findings) for finding in findings],
        "properties": review.model_dump(include={"assessment", "usage", "cost_usd", "run_id"}),
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, findings: Sequence[Finding]) -> dict[str, Any]:
    """Render a finding. An excused one is marked and not left out, or its alert would reopen."""
    artifact = _artifact(finding.file)
    region = {"startLine": finding.start_line, "endLine": finding.end_line}
    result: dict[str, Any] = {
        "ruleId": _rule_id(finding, findings),
        "level": wording.level(finding),
        "message": _text(f"{finding.severity}: {wording.message(finding)}"),
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
        "partialFingerprints": {
            "primaryLocationLineHash": _line_hash(finding, findings),
            "roba/v1": finding.fingerprint,
        },
        "baselineState": "unchanged" if finding.is_excused or finding.status == "open" else "new",
        "properties": finding.model_dump(mode="json", include={"severity", "confidence"})
        | {"remarks": wording.remarks(finding)},
    }
    if finding.dismissed is not None:
        result["suppressions"] = [{"kind": "external", "justification": finding.dismissed}]
    if finding.suggestion is None:
        return result
    replacement = {"deletedRegion": region, "insertedContent": {"text": finding.suggestion}}
    change = {"artifactLocation": artifact, "replacements": [replacement]}
    return result | {"fixes": [{"artifactChanges": [change]}]}


def _line_hash(finding: Finding, findings: Sequence[Finding]) -> str:
    """Return the fingerprint that code scanning reads, made unique so that alerts do not merge."""
    twins = (each for each in findings if each.fingerprint == finding.fingerprint)
    ordered = [each.id for each in sorted(twins, key=lambda each: (each.start_line, each.rank))]
    return f"{finding.fingerprint}:{ordered.index(finding.id) + 1}"


def _rule_id(finding: Finding, findings: Sequence[Finding]) -> str:
    """Return a finding's rule: its CWE, with its severity added if a worse finding shares that.

    A security alert takes its severity from its rule.
    """
    if not finding.cwe:
        return "defect"
    has_worse = any(f.cwe == finding.cwe and f.priority < finding.priority for f in findings)
    return f"{finding.cwe}/{finding.severity.lower()}" if has_worse else finding.cwe


def _rule(name: str, example: Finding) -> dict[str, Any]:
    what, advice = "A defect", _ADVICE
    properties: dict[str, Any] = {"tags": ["correctness"]}
    if example.cwe:
        number = example.cwe.removeprefix("CWE-")
        what = f"A security defect ({example.cwe})"
        advice += f" The weakness: https://cwe.mitre.org/data/definitions/{number}.html"
        properties = {
            "tags": ["security", f"external/cwe/cwe-{number:0>3}"],
            "security-severity": _SCORES[example.severity],
        }
    return {
        "id": name,
        "shortDescription": {"text": f"{what} found in review"},
        "fullDescription": {
            "text": f"{what} that a model reported, in code that roba has located."
        },
        "help": {"text": advice, "markdown": advice},
        "properties": properties,
    }


def _artifact(path: str) -> dict[str, str]:
    return {"uri": quote(path), "uriBaseId": "%SRCROOT%"}


def _text(text: str) -> dict[str, str]:
    """Wrap text as a SARIF message, escaping the brackets of links and braces of placeholders."""
    for special, escaped in (("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")):
        text = text.replace(special, escaped)
    return {"text": text}
