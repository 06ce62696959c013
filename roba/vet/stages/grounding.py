"""Holding what a model says against the snapshot."""

import re
import reprlib
import uuid
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import ValidationError

from roba.vet.change.selection import Change
from roba.vet.lines import lines_of
from roba.vet.result.coverage import Gap
from roba.vet.result.finding import Claim, Dropped, Evidence, Finding, Quote, fingerprint
from roba.vet.result.sameness import anchors_of
from roba.vet.stages import quotes

_FAULTS = {"severity": "invalid_severity", "code_quote": "missing_code_quote"}
_TITLE_LENGTH = 120
_WORDS = re.compile(r"[A-Za-z0-9_]+|\w")  # some languages put no space between words


class Place(NamedTuple):
    path: str
    text: str
    span: quotes.Span
    is_removed: bool


def ground_all(
    change: Change, claims: Iterable[Any], stage: str
) -> tuple[list[Finding], list[Dropped]]:
    results = [_ground(change, claim, stage) for claim in claims]
    findings = [result for result in results if isinstance(result, Finding)]
    return findings, [result for result in results if isinstance(result, Dropped)]


def evidence_in(change: Change, offered: Any) -> Evidence | None:
    """Only code that is there now can show that a finding is wrong."""
    try:
        quote = Quote.model_validate(offered)
    except ValidationError:
        return None
    place = _find(change, quote.file, quote.code_quote, 0)
    if not place or place.is_removed or not re.search(r"\w\w", quote.code_quote):
        return None
    start, end, text, _ = place.span
    # One word occurs anywhere, so it counts only if its line has no other.
    words = _WORDS.findall(text)
    if not words or (len(words) == 1 and _WORDS.findall(lines_of(place.text)[start - 1]) != words):
        return None
    return Evidence(file=place.path, start_line=start, end_line=end, code_quote=text)


def _ground(change: Change, raw: Any, stage: str) -> Finding | Dropped:
    def rejected(reason: str, explanation: str) -> Dropped:
        said = raw if isinstance(raw, dict) else {}
        return Dropped(
            drop_reason=reason,
            explanation=explanation,
            stage=stage,
            title=_title(str(said.get("title") or said.get("description") or "(untitled)")),
            file=str(said.get("file") or ""),
            claim=_shallow(raw),
        )

    try:
        claim = Claim.model_validate(raw)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        field = str(next(iter(problem["loc"]), "finding"))
        return rejected(_FAULTS.get(field, "malformed"), f"`{field}`: {problem['msg']}")
    if not claim.code_quote.strip():
        return rejected("missing_code_quote", "it quotes no code")
    if not (place := _find(change, claim.file, claim.code_quote, min(claim.lines, default=0))):
        return rejected("ungrounded_code_quote", "the quoted code is not in that file")
    if change.gaps.get(place.path) is Gap.EXCLUDED:
        return rejected("excluded", "that file is excluded from the review")
    return _finding(change, claim, place, stage)


def _find(change: Change, written: str, quote: str, near: int) -> Place | None:
    path = _path(change, written.strip())
    sides = [(change.after.text(path), False)]
    if (file := change.files.get(path)) and file.hunks:
        sides.append((change.before.text(file.old_path), True))
    for text, is_removed in sides:
        if text and (span := quotes.locate(text, quote, near)):
            return Place(path, text, span, is_removed)
    return None


def _path(change: Change, written: str) -> str:
    for path in (written, re.sub(r"^(\./|/|[ab]/)", "", written)):
        if path in change.files or path in change.after.entries:
            return path
        for file in change.files.values():
            if file.old_path == path:
                return file.path
    return written


def _finding(change: Change, claim: Claim, place: Place, stage: str) -> Finding:
    start, end, quote, _ = place.span
    file, suggestion = change.files.get(place.path), None
    if place.is_removed and file:
        last = len(lines_of(change.after.text(place.path) or ""))
        start = end = max(min(file.position_after(start), last), 1)
    elif claim.fixed_code:
        suggestion = quotes.replacement(place.text, place.span, claim.fixed_code)
    mark = fingerprint(place.path, quote)
    return Finding(
        id=str(uuid.uuid4()),
        alias=f"R-{mark[:8]}",
        fingerprint=mark,
        title=_title(claim.title.strip() or claim.description),
        description=claim.description.strip(),
        reasoning=claim.reasoning,
        severity=claim.severity,
        confidence=claim.confidence,
        cwe=f"CWE-{number[0]}" if (number := re.search(r"\d+", str(claim.cwe))) else None,
        file=place.path,
        start_line=start,
        end_line=end,
        code_quote=quote,
        fixed_code=claim.fixed_code,
        suggestion=suggestion,
        removed=place.is_removed,
        in_diff=bool(file and file.shows(start, end)),
        stage=stage,
        anchors=[name for line in anchors_of(place.text, *place.span[:2]) for name in line],
    )


def _shallow(value: Any, levels: int = 4) -> Any:
    """JSON can nest deeper than a report can be written or read back."""
    if isinstance(value, dict) and levels:
        return {key: _shallow(item, levels - 1) for key, item in value.items()}
    if isinstance(value, list) and levels:
        return [_shallow(item, levels - 1) for item in value]
    return reprlib.repr(value) if isinstance(value, dict | list) else value


def _title(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _TITLE_LENGTH else line[: _TITLE_LENGTH - 1] + "…"
