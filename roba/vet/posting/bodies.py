"""Renders the Markdown of the summary and of the inline comments."""

from collections.abc import Collection, Iterator, Sequence

from roba.prompt.framing import fenced, joined
from roba.text import counted, dollars
from roba.vet.posting import markers
from roba.vet.posting.code_blocks import cut, defused, diff_block, suggestion_block
from roba.vet.posting.earlier import Listing
from roba.vet.posting.markers import PostedFinding
from roba.vet.records.dismissals import PATH, dismiss_command
from roba.vet.reports import wording
from roba.vet.reports.prose import prose
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review

SIZE_LIMIT = 65_000
"""The largest comment, in bytes. GitHub takes 65,536 characters."""
_LONGEST_TEXT, _LONGEST_LINE = 4000, 500
_MOST_LISTED = 20
_COMMANDS_BYTES = 12_000


def inline_body(finding: Finding, can_apply: bool, scope: str = "") -> str:
    """Render a finding's inline comment. With `can_apply`, its fix may be a suggestion."""
    text = f"**{finding.severity}: {_line(finding.title)}**\n\n{_explanation(finding)}"
    suggestion = suggestion_block(finding) if can_apply else None
    facts = _facts(finding, "if it is false, the summary has the command that dismisses it")
    return joined(
        [
            markers.for_finding(finding, scope),
            defused(text),
            suggestion or defused(diff_block(finding)),
            defused(facts),
        ]
    )


def summary_body(
    review: Review, inline: Collection[str], listing: Listing, head: str, moved_to: str | None
) -> str:
    """Render the summary comment of the commit `head`, within the size limit.

    `inline` has the ids of the findings that an inline comment explains. `moved_to` is the pull
    request's head, if that is no longer the commit that was reviewed.
    """
    marker = markers.for_summary(head, markers.scope_of(review), listing.all)
    findings = sorted(review.findings, key=lambda each: (each.is_excused, each.rank))
    top = defused(joined(_header(review, listing, moved_to)))
    bottom = defused(joined([*_earlier(listing), *_dismissing(findings), *_footer(review)]))
    room = SIZE_LIMIT - _size(marker + top + bottom) - 300
    entries = _fitting([defused(_entry(each)) for each in findings], room)
    room -= _size("\n".join(entries))
    apart = [each for each in findings if each.id not in inline and not each.is_excused]
    details = _fitting([defused(_section(each)) for each in apart], room)
    omitted = ""
    if len(entries) < len(findings) or len(details) < len(apart):
        omitted = (
            f"A comment has no room for all: {len(findings) - len(entries)} more are not listed, "
            f"and {len(apart) - len(details)} are not explained. The JSON report has them."
        )
    return joined([marker, top, "\n".join(entries), *details, omitted, bottom])


def _header(review: Review, listing: Listing, moved_to: str | None) -> Iterator[str]:
    headline = wording.headline(review)
    if listing.standing:
        standing = f"{counted(len(listing.standing), 'earlier finding')} still standing"
        headline = f"{headline}; {standing}" if review.findings else f"Incomplete, with {standing}"
    if listing.gone:
        headline += f"; {len(listing.gone)} no longer reported"
    yield f"## roba vet{_scope(review)}: {_line(headline)}"
    if moved_to:
        yield (
            f"**Out of date:** this is a review of {_commit(review.head or '')}, and the pull "
            f"request's head has moved to {_commit(moved_to)}."
        )
    if review.failure:
        yield f"**This is not a full review:** {_line(review.failure.message)}"
    yield _listed([_line(caution) for caution in wording.cautions(review)])


def _scope(review: Review) -> str:
    """Name the part of the change that the review covers, if that is not all of it."""
    parts = (("of", [path for path in review.paths if path != "."]), ("without", review.excludes))
    return "".join(
        f" {word} {wording.code_span(cut(', '.join(paths), 200))}" for word, paths in parts if paths
    )


def _earlier(listing: Listing) -> Iterator[str]:
    """Yield the sections on the findings of earlier reviews."""
    standing = [
        f"{_posted(each)} (as of {_commit(each.head)}) {_line(each.explanation)}".rstrip()
        for each in listing.standing
    ]
    gone = [
        f"{_posted(each)} (last reported for {_commit(each.head)}"
        f"{'; its code is still there' if each.key in listing.unchanged else ''})"
        for each in listing.gone
    ]
    if standing:
        yield "### From an earlier review"
        yield "This review did not finish, so these findings stand."
        yield _listed(standing)
    if gone:
        yield "### No longer reported"
        yield "These were posted earlier. They may be fixed, or this review may have missed them."
        yield _listed(gone)
    if listing.fixed:
        yield f"### Fixed\n\n{_listed(list(map(_posted, listing.fixed)))}"


def _dismissing(findings: Sequence[Finding]) -> Iterator[str]:
    """Yield a folded section that has the command to dismiss each finding."""
    commands = [
        f"{finding.alias}: {_line(finding.title)}\n{fenced('', dismiss_command(finding), 'sh')}"
        for finding in findings
        if not finding.is_excused
    ]
    if not (shown := _fitting(commands, _COMMANDS_BYTES)):
        return
    yield "<details><summary>Dismiss a false finding</summary>"
    yield (
        f"Run its command in any clone, with your reason in place of TEXT. Merge `{PATH}` in a "
        "pull request of its own, and then run this check again."
    )
    yield from shown
    if len(shown) < len(commands):
        yield "For the others, pass the JSON report to `--from`."
    yield "</details>"


def _footer(review: Review) -> Iterator[str]:
    unread = [
        f"{wording.code_span(file.path[-_LONGEST_LINE:])}: {_line(file.reason)}"
        for file in review.coverage
        if file.reason
    ]
    if unread:
        yield f"### Not read in full\n\n{_listed(unread)}"
    models = ", ".join(dict.fromkeys(each.model for each in review.passes if each.model))
    source = "Commit" if review.source == "commit" else "The checkout at"
    cost = f"cost {dollars(review.cost_usd, review.cost_is_partial)}"
    facts = [review.head and f"{source} {review.head[:10]}", models, cost]
    yield f"<sub>{_line(' · '.join(filter(None, facts)))}</sub>"


def _entry(finding: Finding) -> str:
    remarks = _line(", ".join([finding.alias, *wording.remarks(finding.but(prior_sighting=None))]))
    entry = f"- **{finding.severity}** {_location(finding)}: {_line(finding.title)} ({remarks})"
    return f"{entry}. Reason: {_line(finding.dismissed)}" if finding.dismissed else entry


def _posted(entry: PostedFinding) -> str:
    place = entry.file[-_LONGEST_LINE:] + (f":{entry.line}" if entry.line else "")
    return f"**{entry.severity}** {wording.code_span(place)}: {_line(entry.title)}"


def _commit(commit: str) -> str:
    return wording.code_span(commit[:10]) if commit else "an earlier commit"


def _section(finding: Finding) -> str:
    heading = f"### {finding.severity}: {_line(finding.title)}"
    return joined(
        [heading, _location(finding), _explanation(finding), diff_block(finding), _facts(finding)]
    )


def _explanation(finding: Finding) -> str:
    text, length = finding.description, _LONGEST_TEXT
    # Indents and fences can make a text many times as long.
    while _size(said := prose(cut(text, length))) > 4 * _LONGEST_TEXT:
        length //= 2
    return said


def _facts(finding: Finding, *more: str) -> str:
    facts = [finding.alias, f"confidence {finding.confidence:g}", finding.cwe]
    remarks = wording.remarks(finding.but(prior_sighting=None))
    return f"<sub>{_line(' · '.join(filter(None, [*facts, *remarks, *more])))}</sub>"


def _location(finding: Finding) -> str:
    end = f"-{finding.end_line}" if finding.end_line > finding.start_line else ""
    return wording.code_span(f"{finding.file[-_LONGEST_LINE:]}:{finding.start_line}{end}")


def _listed(items: Sequence[str]) -> str:
    """Render a bulleted list of limited length, which says how many items it leaves out."""
    shown = _fitting([f"- {item}" for item in items[:_MOST_LISTED]], SIZE_LIMIT // 10)
    rest = [f"- and {counted(len(items) - len(shown), 'other')}"] if items[len(shown) :] else []
    return "\n".join(shown + rest)


def _fitting(blocks: Sequence[str], room: int) -> list[str]:
    """Return the leading blocks that fit in `room` bytes."""
    for number, block in enumerate(blocks):
        if (room := room - _size(block) - 2) < 0:
            return list(blocks[:number])
    return list(blocks)


def _line(text: str) -> str:
    return wording.escape_markdown(cut(text, _LONGEST_LINE))


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
