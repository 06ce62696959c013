"""Grounding: looks up a model's quotes in the snapshot, which fixes a finding's file and lines."""

import re
import reprlib
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from roba.vet.change.selection import Change
from roba.vet.lines import lines_of
from roba.vet.result.coverage import SkipReason
from roba.vet.result.finding import Claim, Dropped, Evidence, Finding, Quote, alias_of, fingerprint
from roba.vet.result.matching import anchors_of
from roba.vet.result.severity import Severity, parse_severity
from roba.vet.stages import quotes

UNPLACED = "unplaced"
"""The stage of a finding whose quote was not found, until a verifier has placed it."""
_DROP_REASONS = {"severity": "invalid_severity", "code_quote": "missing_code_quote"}
_TITLE_LENGTH = 120
_WORDS = re.compile(r"[A-Za-z0-9_]+|\w")  # some languages put no space between words


class QuoteLocation(NamedTuple):
    """Where a quote is. If `is_removed`, `text` is the file as it was before the change."""

    path: str
    text: str
    span: quotes.QuoteMatch
    is_removed: bool


def evidence_in(change: Change, offered: Any) -> Evidence | None:
    """Locate a quote offered as evidence. Return None unless it is code that exists now."""
    try:
        quote = Quote.model_validate(offered)
    except ValidationError:
        return None
    place = next(_locations(change, _path(change, quote.file), quote.code_quote, 0), None)
    if not place or place.is_removed or not re.search(r"\w\w", quote.code_quote):
        return None
    start, end, text, _ = place.span
    # One word occurs anywhere, so it counts only if its line has no other.
    words = _WORDS.findall(text)
    if not words or (len(words) == 1 and _WORDS.findall(lines_of(place.text)[start - 1]) != words):
        return None
    return Evidence(file=place.path, start_line=start, end_line=end, code_quote=text)


def ground(change: Change, raw: Any, stage: str) -> Finding | Dropped:
    """Turn a model's raw claim into a finding, or drop it if it is invalid or misquotes."""

    def rejected(reason: str, explanation: str) -> Dropped:
        said = raw if isinstance(raw, dict) else {}
        return Dropped(
            drop_reason=reason,
            explanation=explanation,
            stage=stage,
            title=_title(str(said.get("title") or said.get("description") or "(untitled)")),
            file=str(said.get("file") or ""),
            severity=_severity(said.get("severity")),
            claim=_shallow(raw),
        )

    try:
        claim = Claim.model_validate(raw)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        field = str(next(iter(problem["loc"]), "finding"))
        return rejected(_DROP_REASONS.get(field, "malformed"), f"`{field}`: {problem['msg']}")
    if not claim.code_quote.strip():
        return rejected("missing_code_quote", "it quotes no code")
    if change.skip_reasons.get(_path(change, claim.file)) is SkipReason.EXCLUDED:
        return rejected("excluded", "that file is excluded from the review")
    if not (place := _find(change, claim.file, claim.code_quote, min(claim.lines, default=0))):
        return rejected("ungrounded_code_quote", "the quoted code is not in that file")
    return _finding(change, claim, place, stage)


def as_claimed(change: Change, drop: Dropped) -> Finding | None:
    """Make a finding of a claim that was dropped only for its quote, to show it to a verifier."""
    if drop.drop_reason not in ("ungrounded_code_quote", "missing_code_quote"):
        return None
    quote = drop.claim.get("code_quote") or ""
    try:
        claim = Claim.model_validate(drop.claim | {"code_quote": quote, "fixed_code": None})
    except ValidationError:
        return None
    line = max(min(claim.lines, default=1), 1)
    span = quotes.QuoteMatch(line, line, claim.code_quote, is_unique=False)
    return _finding(
        change, claim, QuoteLocation(_path(change, claim.file), "", span, False), UNPLACED
    )


def relocate(change: Change, finding: Finding) -> Finding | None:
    """Move an earlier review's finding to its present lines. Return None if its code changed."""
    is_gone = finding.file not in change.after.entries
    for path in [finding.file, *_readable(change)] if is_gone else [finding.file]:
        for place in _locations(change, path, finding.code_quote, finding.start_line):
            lines = anchors_of(place.text, place.span.start, place.span.end)
            is_intact = not any(set(finding.anchors).isdisjoint(line) for line in lines)
            if place.is_removed == finding.removed and (is_intact or not finding.anchors):
                return finding.but(**_position(change, place, finding.fixed_code))
    return None


def moved_to(change: Change, finding: Finding, evidence: Evidence) -> Finding:
    """Move a finding to the evidence's lines, and drop its fix, which was for the old code."""
    place = next(_locations(change, evidence.file, evidence.code_quote, evidence.start_line))
    stage = "verifier" if finding.stage == UNPLACED else finding.stage
    return finding.but(fixed_code=None, stage=stage, **_position(change, place, None))


def _find(change: Change, written: str, quote: str, near: int) -> QuoteLocation | None:
    """Locate a quote: exactly, else ignoring punctuation, else in the one other file with it."""
    path = _path(change, written)
    for loosely in (False, True):
        if place := next(_locations(change, path, quote, near, loosely), None):
            return place
    firsts = (next(_locations(change, other, quote, near), None) for other in _readable(change))
    elsewhere = [place for place in firsts if place and place.span.is_unique]
    return elsewhere[0] if len(elsewhere) == 1 and len(_WORDS.findall(quote)) > 2 else None


def _locations(
    change: Change, path: str, quote: str, near: int, loosely: bool = False
) -> Iterator[QuoteLocation]:
    """Yield each place of a quote in a file: first after the change, then before it."""
    sides = [(change.after.text(path), False)]
    if (file := change.files.get(path)) and file.hunks:
        sides.append((change.before.text(file.old_path), True))
    for text, is_removed in sides:
        for span in quotes.occurrences(text, quote, near, loosely) if text else ():
            yield QuoteLocation(path, text or "", span, is_removed)


def _readable(change: Change) -> list[str]:
    return [file.path for file in change.readable if file.hunks]


def _path(change: Change, written: str) -> str:
    """Resolve a path as a model wrote it: with a prefix such as `b/`, or by its old name."""
    written = written.strip()
    for path in (written, re.sub(r"^(\./|/|[ab]/)", "", written)):
        if path in change.files or path in change.after.entries:
            return path
        for file in change.files.values():
            if file.old_path == path:
                return file.path
    return written


def _finding(change: Change, claim: Claim, place: QuoteLocation, stage: str) -> Finding:
    return Finding(
        id=str(uuid.uuid4()),
        title=_title(claim.title.strip() or claim.description),
        description=claim.description.strip(),
        reasoning=claim.reasoning,
        severity=claim.severity,
        confidence=claim.confidence,
        cwe=f"CWE-{number[0]}" if (number := re.search(r"\d+", str(claim.cwe))) else None,
        fixed_code=claim.fixed_code,
        stage=stage,
        **_position(change, place, claim.fixed_code),
    )


def _position(change: Change, place: QuoteLocation, fix: str | None) -> dict[str, Any]:
    """Return the fields of a finding that follow from its location."""
    start, end, quote, _ = place.span
    anchors = [name for line in anchors_of(place.text, start, end) for name in line]
    file, suggestion = change.files.get(place.path), None
    if place.is_removed and file:
        last = len(lines_of(change.after.text(place.path) or ""))
        start = end = max(min(file.position_after(start), last), 1)
    elif fix:
        suggestion = quotes.replacement(place.text, place.span, fix)
    return {
        "fingerprint": (mark := fingerprint(place.path, quote)),
        "alias": alias_of(mark),
        "anchors": anchors,
        "file": place.path,
        "start_line": start,
        "end_line": end,
        "code_quote": quote,
        "suggestion": suggestion,
        "removed": place.is_removed,
        "in_diff": bool(file and file.shows(start, end)),
    }


def _severity(name: Any) -> Severity | None:
    try:
        return parse_severity(_shallow(name))
    except ValueError:
        return None


def _shallow(value: Any, levels: int = 4) -> Any:
    """Cut JSON to a few levels, since deeper nesting could not be written to a report or read."""
    if isinstance(value, dict) and levels:
        return {key: _shallow(item, levels - 1) for key, item in value.items()}
    if isinstance(value, list) and levels:
        return [_shallow(item, levels - 1) for item in value]
    return reprlib.repr(value) if isinstance(value, dict | list) else value


def _title(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _TITLE_LENGTH else line[: _TITLE_LENGTH - 1] + "…"
