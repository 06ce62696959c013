"""Matches findings across reviews, though lines have moved and a model chose other words."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

from pydantic import BaseModel

from roba.vet.lines import lines_of
from roba.vet.result.finding import Finding, fingerprint
from roba.vet.result.severity import AnySeverity

_TRAILING_COMMENT = re.compile(r"(?<=\S)\s+(#|//)\s.*")

# Words that titles of any defects share.
_COMMON_WORDS = re.compile(
    r"a|an|the|and|or|of|in|on|to|by|for|from|with|without|when|if|is|are|be|it|its|this|that|as|at"
    r"|no|not|can|may|will|does|via|into|missing|lacks?|possible|potential|wrong|incorrect|invalid"
    r"|unsafe|check(s|ed)?|unchecked|handl\w+|validat\w+|bug|defect|issue|error|fail\w*|caus\w+"
    r"|input|values?|users?|function|call(s|ed)?|returns?|allows?|us(es?|ed|ing)|vulnerab\w+"
)
_STEM_LENGTH = 4


class KnownFinding(BaseModel):
    """The fields needed to recognize a finding later. With `anchors`, it needs no quote."""

    file: str = ""
    severity: AnySeverity | None = None
    title: str = ""
    cwe: str | None = None
    anchors: list[str] = []
    fingerprint: str = ""
    code_quote: str = ""

    @classmethod
    def of(cls, finding: Finding) -> Self:
        return cls.model_validate(finding, from_attributes=True)


class Dismissal(KnownFinding):
    """A finding that somebody has called false."""

    reason: str
    is_unmerged: bool = False
    """The change under review commits it, so it excuses nothing yet."""


Known = TypeVar("Known", bound=KnownFinding | Finding)


def anchors_of(text: str, start: int, end: int) -> list[list[str]]:
    """Return hashes that identify each line from `start` to `end`, wherever it moves.

    Lines without a word are left out. The first hash covers the line and the blocks around it,
    which tells it from its copies. A line with no copy in the file also gets a hash of its text
    alone, so it may move to another block.
    """
    lines = lines_of(text)
    codes = ["".join(_TRAILING_COMMENT.sub("", line).split()) for line in lines]
    copies, seen = Counter(codes), Counter[str]()
    blocks, names = [(-1, "")], []
    for number, (line, code) in enumerate(zip(lines[:end], codes, strict=False), 1):
        if not re.search(r"\w", code):
            continue
        depth = len(line) - len(line.lstrip())
        while blocks[-1][0] >= depth:
            blocks.pop()
        place = digest(blocks[-1][1], code)
        seen[place] += 1
        blocks.append((depth, digest(place, str(seen[place]))))
        if number >= start:
            names.append([blocks[-1][1], digest(code)] if copies[code] == 1 else [blocks[-1][1]])
    return names


def digest(*texts: str) -> str:
    """Hash the texts to 64 bits, enough that nobody can write code to match other code's hash."""
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:16]


def is_same(finding: KnownFinding | Finding, known: KnownFinding | Finding) -> bool:
    """Return whether both findings are on overlapping code, and do not name different CWEs."""
    if finding.cwe and known.cwe and finding.cwe != known.cwe:
        return False
    if finding.anchors and known.anchors:
        return finding.file == known.file and not set(finding.anchors).isdisjoint(known.anchors)
    # Reports from before there were anchors have the quote alone.
    mark = known.fingerprint.strip().lower() or fingerprint(known.file, known.code_quote)
    if finding.fingerprint == mark:
        return True
    ours, theirs = finding.code_quote, known.code_quote
    return finding.file == known.file and (_has_line_of(ours, theirs) or _has_line_of(theirs, ours))


def is_same_defect(finding: Finding, known: KnownFinding | Finding) -> bool:
    """Return whether both are on the same code, and describe the same defect there.

    One line can have several defects, so most of the key words of one title must be in the other
    finding. If both name the same CWE, one word is enough. An entry without a title matches any.
    """
    if not is_same(finding, known):
        return False
    if known.title.casefold().split() in ([], finding.title.casefold().split()):
        return True
    code = f"{finding.code_quote} {known.code_quote}"
    ours, theirs = _key_words(finding.title, code), _key_words(known.title, code)
    if isinstance(known, Finding) and finding.description == known.description:
        return True
    shared, explained = ours & theirs, theirs & (ours | _key_words(finding.description, code))
    return (
        bool(shared and finding.cwe and finding.cwe == known.cwe)
        or 2 * len(shared) > min(len(ours), len(theirs)) > 0
        or (len(theirs) > 1 and explained == theirs)
    )


def _key_words(text: str, code: str) -> set[str]:
    """Return the stems of the words that say what a defect is, as opposed to where it is."""
    names = set(re.findall(r"\w+", code.casefold()))
    words = re.findall(r"\w+", re.sub(r"`[^`]*`|\w+\(\)|\w+[_.]\w+", " ", text.casefold()))
    telling = (word for word in words if not (word in names or _COMMON_WORDS.fullmatch(word)))
    return {word[:_STEM_LENGTH] if word.isascii() else word for word in telling}


def is_no_worse(finding: KnownFinding | Finding, known: KnownFinding | Finding) -> bool:
    """Return whether `finding` is at most as severe as `known`."""
    return not (known.severity and finding.severity) or known.severity.reaches(finding.severity)


def pair_up(
    findings: Sequence[Finding],
    known: Sequence[Known],
    matches: Callable[[Finding, Known], bool] = is_same_defect,
) -> dict[str, Known]:
    """Map each finding's id to the known finding that matches it and is at least as severe.

    Each known finding matches only the most similar one, so a second defect on its line is new.
    """
    pairs = [
        (finding, number)
        for finding in findings
        for number, each in enumerate(known)
        if matches(finding, each) and is_no_worse(finding, each)
    ]
    taken: dict[str, int] = {}
    for finding, number in sorted(
        pairs, key=lambda p: _similarity(p[0], known[p[1]]), reverse=True
    ):
        if finding.id not in taken and number not in taken.values():
            taken[finding.id] = number
    return {name: known[number] for name, number in taken.items()}


def _has_line_of(quote: str, other: str) -> bool:
    """Return whether `quote` has a line of `other`, ignoring short ones such as `return None`."""
    telling = (line for line in lines_of(other) if len(re.findall(r"\w+", line)) > 2)
    return any("".join(line.split()) in "".join(quote.split()) for line in telling)


def _similarity(finding: Finding, known: KnownFinding | Finding) -> tuple[float, bool, int]:
    """Return a sort key for how alike two findings are: by title, severity, then code."""
    ours, theirs = (set(re.findall(r"\w+", each.title.casefold())) for each in (finding, known))
    shared_words = len(ours & theirs) / (len(ours | theirs) or 1)
    shared_code = len(set(finding.anchors).intersection(known.anchors))
    return shared_words, finding.severity == known.severity, shared_code
