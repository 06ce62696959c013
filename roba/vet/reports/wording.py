"""The phrases and the Markdown escaping that the report formats share."""

import re
from typing import Literal

from roba.text import counted, printable
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review
from roba.vet.result.severity import Severity

_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$]|(?<!\w)[@#]|(?<=\w):(?=//)|(?<=www)\.")
_CODE_SPAN = re.compile(r"(?<!`)(`[^`]+`)(?!`)")


def level(finding: Finding) -> Literal["error", "warning", "note"]:
    """Map a finding's severity to the three levels of SARIF and of CI annotations."""
    if finding.severity.reaches(Severity.HIGH):
        return "error"
    return "warning" if finding.severity is Severity.MEDIUM else "note"


def headline(review: Review) -> str:
    """Summarize a review in one line: what it found, and how many files it read."""
    read = f"{review.files_reviewed} of {counted(len(review.coverage), 'file')}"
    found, kinds = counted(len(review.findings), "finding"), _kinds(review)
    if review.failure:
        return f"Incomplete: {found} so far{kinds}, {read} read"
    if review.findings:
        return f"{found}{kinds}, {read} read"
    if review.held_back:
        return f"No finding was delivered{kinds}, {read} read"
    if not review.coverage:
        return f"Nothing to review since {review.base_name}{kinds}"
    if all(file.status == "skipped" for file in review.coverage):
        return f"Nothing was reviewed{kinds}: {read} read"
    if review.assessment == "NO_FINDINGS_IN_SAMPLED_AREAS":
        return f"No findings in what was read{kinds}: {read} in full"
    return f"No findings{kinds}, {read} read"


def _kinds(review: Review) -> str:
    """Return the counts of new, open, fixed, excused and held-back findings, in brackets."""
    still_open = sum(finding.status == "open" for finding in review.findings)
    since = [f"{len(review.findings) - still_open} new", f"{still_open} open"]
    kinds = [*since, f"{len(review.fixed_findings)} fixed"] if review.since else []
    others = {
        "known": sum(finding.baselined for finding in review.findings),
        "dismissed": sum(finding.dismissed is not None for finding in review.findings),
        "more held back" if review.findings else "serious but held back": len(review.held_back),
    }
    kinds += [f"{count} {kind}" for kind, count in others.items() if count]
    return f" ({', '.join(kinds)})" if kinds else ""


def degradation(review: Review) -> str | None:
    """Return a sentence on why a complete review is degraded, for formats that show no notes."""
    is_news = review.degraded and not review.failure
    return f"The review is degraded: {'; '.join(review.notes)}" if is_news else None


def cautions(review: Review) -> list[str]:
    """Return the warnings that every format must show beside the findings and the failure."""
    return [*filter(None, [degradation(review)]), *review.held_back]


def remarks(finding: Finding) -> list[str]:
    """Return short labels for a finding's verdict, status and history."""
    verdict = finding.verdict
    facts = {
        "not verified": not verdict,
        "undecided": verdict and verdict.undecided,
        "confirmed": verdict and not verdict.undecided,
        "restored by the judge": finding.stage == "judge",
        "quotes removed code": finding.removed,
        **dict.fromkeys(status_remarks(finding), True),
        f"seen in run {finding.prior_sighting}": finding.prior_sighting,
    }
    return [fact for fact, holds in facts.items() if holds]


def status_remarks(finding: Finding) -> list[str]:
    """Return the labels that bear on whether a finding fails the review."""
    facts = {
        f"lowered from {finding.lowered_from}": finding.lowered_from,
        "still open": finding.status == "open",
        "known from the baseline": finding.baselined,
        "dismissed": finding.dismissed is not None,
        "its dismissal is part of this change and counts once merged": (
            finding.dismissal_is_unmerged
        ),
    }
    return [fact for fact, holds in facts.items() if holds]


def message(finding: Finding) -> str:
    """Return a finding's title and description as one text, without repeating the title."""
    title = "" if finding.description.startswith(finding.title) else f"{finding.title}\n\n"
    return f"{title}{finding.description}"


def code_span(text: str) -> str:
    """Wrap text as inline code, whatever backticks or line breaks it has."""
    line = printable(text).replace("\n", "\\n")
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def escape_markdown(text: str) -> str:
    """Make text one line of Markdown in which only code spans are markup."""
    pieces = _CODE_SPAN.split(printable(" ".join(text.split())))
    line = "".join(
        piece if number % 2 else _SPECIAL.sub(_escaped, piece)
        for number, piece in enumerate(pieces)
    )
    return re.sub(r"^(\d*)([-+=.):])", r"\1\\\2", line)


def _escaped(special: re.Match[str]) -> str:
    # A forge looks for mentions after it has read the escapes.
    return "@\u2060" if special[0] == "@" else f"\\{special[0]}"
