"""The Markdown report, for files and for the terminal."""

from pathlib import Path

from roba.pricing.tokens import Tokens
from roba.prompt.jinja import Page
from roba.text import dollars, printable, short_count
from roba.vet.reports import wording
from roba.vet.reports.prose import prose
from roba.vet.result.review import Review

_CUT_NOTICE = "\n\nThe report is cut here; `--json` has all of it."
_BREAK = "\0"


def markdown(review: Review, most_characters: int = 0) -> str:
    """Render the report. To fit `most_characters` it is cut between findings, keeping the worst."""
    text = _rendered(review, "report.md.j2")
    whole = text.replace(_BREAK, "")
    if not most_characters or len(whole) <= most_characters:
        return whole
    kept = text[: most_characters - len(_CUT_NOTICE)].rpartition(_BREAK)[0]
    return kept.replace(_BREAK, "").rstrip() + _CUT_NOTICE


def for_screen(review: Review) -> str:
    """Render the report for a terminal, with the findings and their count last."""
    return _rendered(review, "screen.md.j2").replace(_BREAK, "")


def _rendered(review: Review, name: str) -> str:
    folder = Path(__file__).parent
    return Page(folder / name, folder).render(
        review=review,
        headline=wording.headline(review),
        remarks=wording.remarks,
        status_remarks=wording.status_remarks,
        escape_markdown=wording.escape_markdown,
        prose=prose,
        code=wording.code_span,
        diff_lines=_diff_lines,
        tokens=short_count(review.usage["total"]),
        cached=Tokens(**{k: n for k, n in review.usage.items() if k != "total"}).cache_summary(),
        cost=dollars(review.cost_usd, review.cost_is_partial),
        may_cut=_BREAK,
    )


def _diff_lines(marker: str, code: str) -> str:
    """Prefix each line with `marker`. It is never a space, after which CI obeys a `::command`."""
    return printable("\n".join(marker + line for line in code.strip("\r\n").split("\n")))
