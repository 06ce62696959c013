"""The report for people."""

from pathlib import Path

from roba.output.text import dollars, printable, short_count
from roba.prompt.jinja import Page
from roba.vet.reports import wording
from roba.vet.result import Review

_CUT_NOTICE = "\n\nThe report is cut here; `--json` has all of it."
_BREAK = "\0"


def markdown(review: Review, most_characters: int = 0) -> str:
    """A cut falls between findings, and the worst come first."""
    text = Page(Path(__file__).with_name("report.md.j2")).render(
        review=review,
        headline=wording.headline(review),
        remarks=wording.remarks,
        inert=wording.inert,
        code=wording.code_span,
        printable=printable,
        tokens=short_count(review.usage["total"]),
        cost=dollars(review.cost_usd, review.cost_is_partial),
        may_cut=_BREAK,
    )
    if most_characters and len(text) > most_characters:
        kept = text[: most_characters - len(_CUT_NOTICE)].rpartition(_BREAK)[0]
        text = kept.rstrip() + _CUT_NOTICE
    return text.replace(_BREAK, "")
