"""Renders the Markdown of the summary and of the inline comments."""

import re
from collections.abc import Collection, Iterator, Sequence

from roba.prompt.framing import fenced, joined
from roba.text import counted, dollars, printable
from roba.vet.lines import lines_of
from roba.vet.posting import markers
from roba.vet.reports import wording
from roba.vet.reports.prose import prose
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review

SIZE_LIMIT = 65_000
"""The largest comment, in bytes. GitHub takes 65,536 characters."""
_LONGEST_TEXT, _LONGEST_CODE, _LONGEST_LINE = 4000, 4000, 500
_MOST_LISTED = 20
_JOINER = "\u2060"
# Bots read a comment's source, so `@bot`, `/approve` and `closes #1` act even in a code block.
_TRIGGER = re.compile(
    r"@(?=\w)|[#!](?=\d)|\bGH(?=-\d)|^[^\S\n]*/(?=[a-z])", re.MULTILINE | re.IGNORECASE
)
_COMMAND = re.compile(r"^\s*/[a-z][\w-]*(\s|$)", re.MULTILINE | re.IGNORECASE)
_BOT_MENTION = re.compile(r"(?<!\w)@[\w/-]+[,:]? +[a-z/]", re.IGNORECASE)


def inline_body(finding: Finding, can_apply: bool) -> str:
    """Render a finding's inline comment. With `can_apply`, its fix may be a suggestion."""
    text = f"**{finding.severity}: {_line(finding.title)}**\n\n{_explanation(finding)}"
    suggestion = _suggestion(finding) if can_apply else None
    fix = suggestion or _without_bot_triggers(_fix(finding))
    return joined(
        [
            markers.for_finding(finding),
            _without_bot_triggers(text),
            fix,
            _without_bot_triggers(_facts(finding)),
        ]
    )


def summary_body(review: Review, inline: Collection[str], head: str, is_moved: bool) -> str:
    """Render the summary comment, within the size limit.

    `inline` has the ids of the findings that an inline comment explains, and `head` is the pull
    request's head on the forge.
    """
    marker = markers.for_summary((review.head or "") if is_moved else head)
    top = _without_bot_triggers(joined(_header(review, head if is_moved else None)))
    bottom = _without_bot_triggers(joined(_footer(review)))
    room = SIZE_LIMIT - _size(marker + top + bottom) - 300
    findings = sorted(review.findings, key=lambda each: (each.is_excused, each.rank))
    entries = _fitting([_without_bot_triggers(_entry(each)) for each in findings], room)
    room -= _size("\n".join(entries))
    apart = [each for each in findings if each.id not in inline and not each.is_excused]
    details = _fitting([_without_bot_triggers(_section(each)) for each in apart], room)
    cut = ""
    if len(entries) < len(findings) or len(details) < len(apart):
        cut = (
            f"A comment has no room for all: {len(findings) - len(entries)} more are not listed, "
            f"and {len(apart) - len(details)} are not explained. The JSON report has them."
        )
    return joined([marker, top, "\n".join(entries), *details, cut, bottom])


def _header(review: Review, moved_to: str | None) -> Iterator[str]:
    yield f"## roba vet: {_line(wording.headline(review))}"
    if moved_to:
        was = wording.code_span((review.head or "no commit")[:10])
        yield (
            f"**Out of date:** this is a review of {was}, and the pull request's head has moved "
            f"to {wording.code_span(moved_to[:10])}."
        )
    if review.failure:
        yield f"**This is not a full review:** {_line(review.failure.message)}"
    yield _listed([_line(caution) for caution in wording.cautions(review)])


def _footer(review: Review) -> Iterator[str]:
    fixed = [f"{_location(each)}: {_line(each.title)}" for each in review.fixed_findings]
    unread = [
        f"{wording.code_span(file.path[-_LONGEST_LINE:])}: {_line(file.reason)}"
        for file in review.coverage
        if file.reason
    ]
    for title, items in (("Fixed", fixed), ("Not read in full", unread)):
        if items:
            yield f"### {title}\n\n{_listed(items)}"
    models = ", ".join(dict.fromkeys(each.model for each in review.passes if each.model))
    source = "Commit" if review.source == "commit" else "The checkout at"
    cost = f"cost {dollars(review.cost_usd, review.cost_is_partial)}"
    facts = [review.head and f"{source} {review.head[:10]}", models, cost]
    yield f"<sub>{_line(' · '.join(filter(None, facts)))}</sub>"


def _entry(finding: Finding) -> str:
    remarks = _line(", ".join(wording.remarks(finding.but(prior_sighting=None))))
    return f"- **{finding.severity}** {_location(finding)}: {_line(finding.title)} ({remarks})"


def _section(finding: Finding) -> str:
    heading = f"### {finding.severity}: {_line(finding.title)}"
    return joined(
        [heading, _location(finding), _explanation(finding), _fix(finding), _facts(finding)]
    )


def _explanation(finding: Finding) -> str:
    text, length = finding.description, _LONGEST_TEXT
    # Indents and fences can make a text many times as long.
    while _size(said := prose(_cut(text, length))) > 4 * _LONGEST_TEXT:
        length //= 2
    return said


def _facts(finding: Finding) -> str:
    facts = [finding.alias, f"confidence {finding.confidence:g}", finding.cwe]
    remarks = wording.remarks(finding.but(prior_sighting=None))
    return f"<sub>{_line(' · '.join(filter(None, [*facts, *remarks])))}</sub>"


def _location(finding: Finding) -> str:
    end = f"-{finding.end_line}" if finding.end_line > finding.start_line else ""
    return wording.code_span(f"{finding.file[-_LONGEST_LINE:]}:{finding.start_line}{end}")


def _suggestion(finding: Finding) -> str | None:
    """Render the fix as a suggestion block, or return None if it could trigger a bot."""
    if finding.suggestion is None or len(finding.suggestion) > _LONGEST_CODE:
        return None
    lines = lines_of(finding.suggestion)
    code, added = "\n".join(lines), set(lines) - set(lines_of(finding.code_quote))
    if printable(code) != code or _COMMAND.search(code) or any(map(_BOT_MENTION.search, added)):
        return None
    block = fenced("", code, "suggestion").lstrip()
    return block if code else block.replace("\n\n", "\n")  # with no line at all, it deletes


def _fix(finding: Finding) -> str:
    """Render the quoted code and its fix as a diff block."""
    sides = [("-" if finding.fixed_code is not None else " ", finding.code_quote)]
    sides.append(("+", finding.fixed_code or ""))
    lines = (sign + line for sign, code in sides for line in lines_of(_cut(code, _LONGEST_CODE)))
    return fenced("", _cut(printable("\n".join(lines)), 2 * _LONGEST_CODE), "diff").lstrip()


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
    return wording.escape_markdown(_cut(text, _LONGEST_LINE))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _without_bot_triggers(markdown: str) -> str:
    """Break mentions, issue links and slash commands with an invisible character."""
    return _TRIGGER.sub(rf"\g<0>{_JOINER}", markdown)
