"""Markers: the hidden first line by which roba recognizes its own comments."""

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
    """Return the marker of a summary of the commit `head`."""
    return f"<!-- roba-vet:summary {head if head.isalnum() else ''} -->"


def summarised_head(body: str | None) -> str | None:
    """Return the commit in a summary's marker, or None if the comment is not a summary."""
    found = _SUMMARY.match(body or "")
    return found[1] if found else None


def for_finding(finding: Finding) -> str:
    """Return the marker of an inline comment, which encodes enough to recognize its finding."""
    cut = finding.but(
        title=finding.title[:200],
        anchors=finding.anchors[:_MOST_ANCHORS],
        code_quote="" if finding.anchors else finding.code_quote[:_LONGEST_QUOTE],
    )
    data = KnownFinding.of(cut).model_dump_json(exclude_defaults=True).encode()
    return f"<!-- roba-vet:finding {base64.b64encode(data).decode()} -->"


def finding_in(body: str | None) -> KnownFinding | None:
    """Decode the finding in a comment's marker, or return None if it has no valid one."""
    if found := _FINDING.match(body or ""):
        with contextlib.suppress(ValueError):  # somebody has edited it
            return KnownFinding.model_validate_json(base64.b64decode(found[1]))
    return None
