"""Markers: the hidden first line by which roba recognizes its own comments.

They are roba's only memory of a pull request. An inline comment's marker has its finding, and the
summary's marker has every finding that the summary has listed so far.
"""

import base64
import contextlib
import re
import zlib
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

from pydantic import TypeAdapter

from roba.system.files import MIB
from roba.vet.result.finding import Finding
from roba.vet.result.matching import KnownFinding, digest
from roba.vet.result.review import Review

_SUMMARY = re.compile(
    r"<!-- roba-vet:summary (\w*)(?: (\w+))? -->(?:<!-- roba-vet:listed ([\w+/=]+) -->)?"
)
_FINDING = re.compile(r"<!-- roba-vet:finding ([\w+/=]+) -->")
_MOST_ANCHORS, _LISTED_ANCHORS = 200, 20
_LONGEST_QUOTE, _LONGEST_EXPLANATION = 2000, 500
_LISTED_BYTES = 16_000


class PostedFinding(KnownFinding):
    """A finding as a marker remembers it."""

    scope: str = ""
    """See `scope_of`."""
    line: int = 0
    head: str = ""
    """The last commit for which a review reported it."""
    fate: Literal["open", "gone", "fixed"] = "open"
    """`gone` once a complete review no longer reports it."""
    explanation: str = ""
    """Its description, if it has no inline comment."""
    threads: list[str] = []
    """The `key` of each inline comment that was made for it, in whatever words."""

    @classmethod
    def listed(cls, finding: Finding, head: str, is_explained: bool) -> Self:
        """Return what a summary's marker keeps of a finding."""
        known = _shortened(finding, _LISTED_ANCHORS).model_dump()
        explanation = "" if is_explained else finding.description[:_LONGEST_EXPLANATION]
        entry = cls(**known, line=finding.start_line, head=head, explanation=explanation)
        return entry.model_copy(update={"threads": [entry.key]})

    @property
    def key(self) -> str:
        """A short hash that is the same in an inline comment's marker and in the summary's."""
        return digest(self.title, self.fingerprint)[:8]


_LISTED = TypeAdapter(list[PostedFinding])


class SummaryMarker(NamedTuple):
    head: str
    scope: str
    packed: str

    def listed(self) -> list[PostedFinding]:
        """Decode the findings that the summary has listed. A damaged marker has none."""
        try:
            data = zlib.decompressobj().decompress(base64.b64decode(self.packed), MIB)
            return _LISTED.validate_json(data)
        except (ValueError, zlib.error):
            return []


def scope_of(review: Review) -> str:
    """Return a hash of the part of the change that a review covers, or "" for all of it.

    Reviews of different parts each keep a summary of their own.
    """
    parts = [f"+{path}" for path in review.paths if path != "."]
    parts += [f"-{path.rstrip('/')}" for path in review.excludes]
    parts += ["survey"] if review.review_kind == "survey_triage" else []
    return digest(*sorted(set(parts))) if parts else ""


def for_summary(head: str, scope: str, listed: Sequence[PostedFinding]) -> str:
    """Return the marker of a summary of the commit `head`, with as many findings as fit."""
    words = filter(None, [scope])
    marker = f"<!-- roba-vet:summary {' '.join([head if head.isalnum() else '', *words])} -->"
    while listed:
        data = _LISTED.dump_json(list(listed), exclude_defaults=True)
        if (
            len(packed := base64.b64encode(zlib.compress(data))) <= _LISTED_BYTES
            and len(data) < MIB
        ):
            return f"{marker}<!-- roba-vet:listed {packed.decode()} -->"
        listed = listed[: len(listed) * 3 // 4]
    return marker


def summary_in(body: str | None) -> SummaryMarker | None:
    """Parse a summary's marker, or return None if the comment is not a summary."""
    found = _SUMMARY.match(body or "")
    return SummaryMarker(*found.groups("")) if found else None


def for_finding(finding: Finding, scope: str) -> str:
    """Return the marker of an inline comment, which encodes enough to recognize its finding."""
    known = _shortened(finding, _MOST_ANCHORS).model_dump()
    posted = PostedFinding(**known, scope=scope, line=finding.start_line)
    data = posted.model_dump_json(exclude_defaults=True).encode()
    return f"<!-- roba-vet:finding {base64.b64encode(data).decode()} -->"


def finding_in(body: str | None) -> PostedFinding | None:
    """Decode the finding in a comment's marker, or return None if it has no valid one."""
    if found := _FINDING.match(body or ""):
        with contextlib.suppress(ValueError):  # somebody has edited it
            return PostedFinding.model_validate_json(base64.b64decode(found[1]))
    return None


def _shortened(finding: Finding, most_anchors: int) -> KnownFinding:
    return KnownFinding.of(
        finding.but(
            title=finding.title[:200],
            anchors=finding.anchors[:most_anchors],
            code_quote="" if finding.anchors else finding.code_quote[:_LONGEST_QUOTE],
        )
    )
