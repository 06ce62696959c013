"""Keeps a model's text from notifying people or commanding bots, and its code fit to paste.

Forges ignore mentions in code, but bots read a comment's source, so `@bot do this` and `/approve`
act even in a code block. In prose such a word is broken by an invisible character. That would
break code once it is pasted, so a block that has one is written as HTML, with character entities.
"""

import html
import re

from roba.prompt.framing import fenced
from roba.text import printable
from roba.vet.lines import lines_of
from roba.vet.result.finding import Finding

LONGEST_CODE = 4000

_JOINER = "\u2060"
_TRIGGER = re.compile(
    r"@(?=\w)|[#!](?=\d)|\bGH(?=-\d)|^[^\S\n]*/(?=[a-z])", re.MULTILINE | re.IGNORECASE
)
_COMMAND = re.compile(r"^\s*/[a-z][\w-]*(\s|$)", re.MULTILINE | re.IGNORECASE)
_BOT_MENTION = re.compile(r"(?<!\w)@[\w/-]+[,:]? +[a-z/]", re.IGNORECASE)
_MENTION_WITHIN_LINE = re.compile(r"^[-+]?[^\S\n]*[^-+\s@].*(?<!\w)@\w", re.MULTILINE)
_FENCED = re.compile(r"^(`{3,})([\w+#]*)\n(.*?)\n\1$", re.MULTILINE | re.DOTALL)
_ENTITIES = {"@": "&commat;", "#": "&num;", "!": "&excl;", "/": "&sol;"}


def defused(markdown: str) -> str:
    """Return the Markdown with no mention, issue link or slash command that could take effect."""
    pieces, position = [], 0
    for block in _FENCED.finditer(markdown):
        pieces += [_with_joiners(markdown[position : block.start()]), _defused_block(block)]
        position = block.end()
    return "".join(pieces) + _with_joiners(markdown[position:])


def _with_joiners(text: str) -> str:
    return _TRIGGER.sub(rf"\g<0>{_JOINER}", text)


def _defused_block(block: re.Match[str]) -> str:
    language, code = block[2], block[3]
    if not any(sign.search(code) for sign in (_COMMAND, _BOT_MENTION, _MENTION_WITHIN_LINE)):
        return block[0]
    escaped = html.escape(code, quote=False).translate(str.maketrans(_ENTITIES))
    return f'<pre lang="{language}"><code>{escaped.replace("GH-", "GH&#x2d;")}</code></pre>'


def suggestion_block(finding: Finding) -> str | None:
    """Render the fix as a suggestion block, or return None if it could trigger a bot."""
    if finding.suggestion is None or len(finding.suggestion) > LONGEST_CODE:
        return None
    lines = lines_of(finding.suggestion)
    code, added = "\n".join(lines), set(lines) - set(lines_of(finding.code_quote))
    if printable(code) != code or _COMMAND.search(code) or any(map(_BOT_MENTION.search, added)):
        return None
    block = fenced("", code, "suggestion").lstrip()
    return block if code else block.replace("\n\n", "\n")  # with no line at all, it deletes


def diff_block(finding: Finding) -> str:
    """Render the quoted code and its fix as a diff block."""
    sides = [("-" if finding.fixed_code is not None else " ", finding.code_quote)]
    sides.append(("+", finding.fixed_code or ""))
    lines = (sign + line for sign, code in sides for line in lines_of(cut(code, LONGEST_CODE)))
    return fenced("", cut(printable("\n".join(lines)), 2 * LONGEST_CODE), "diff").lstrip()


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"
