"""The hidden first line by which roba knows its comments again. No model's text comes before it."""

import base64
import contextlib
import re

from roba.vet.result.finding import Finding
from roba.vet.result.matching import KnownFinding

_SUMMARY = re.compile(r"<!-- roba-vet:summary (\w*) -->")
_FINDING = re.compile(r"<!-- roba-vet:finding ([\w+/=]+) -->")
_MOST_ANCHORS = 200
_LONGEST_QUOTE = 2000


def for_summary(head: str) -> str:
    return f"<!-- roba-vet:summary {head if head.isalnum() else ''} -->"


def summarised_head(body: str | None) -> str | None:
    """None if the comment is no summary."""
    found = _SUMMARY.match(body or "")
    return found[1] if found else None


def for_finding(finding: Finding) -> str:
    cut = finding.but(
        title=finding.title[:200],
        anchors=finding.anchors[:_MOST_ANCHORS],
        code_quote="" if finding.anchors else finding.code_quote[:_LONGEST_QUOTE],
    )
    data = KnownFinding.of(cut).model_dump_json(exclude_defaults=True).encode()
    return f"<!-- roba-vet:finding {base64.b64encode(data).decode()} -->"


def finding_in(body: str | None) -> KnownFinding | None:
    if found := _FINDING.match(body or ""):
        with contextlib.suppress(ValueError):  # somebody has edited it
            return KnownFinding.model_validate_json(base64.b64decode(found[1]))
    return None
