"""The fenced blocks of an answer. Only fence lines are looked at, so any length is quick."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

_FENCE = re.compile(
    r"^(?P<lead>(?:[ \t>]|(?:[-+*]|\d{1,9}[.)])(?=[ \t])){0,80}+)"
    r"(?P<marks>`{3,}+(?=[^`\n]*$)|~{3,}+)(?P<info>.*)\n?",
    re.MULTILINE,
)
_MARKDOWN = ("markdown", "md", "mdx")
_UNCLEAR = "the answer's fences do not pair up clearly, so a block may be cut; see `roba last`"

_Fence = re.Match[str]


class _Block(NamedTuple):
    opening: _Fence
    closing: _Fence | None

    @property
    def language(self) -> str:
        return "".join(self.opening["info"].lower().split()[:1])

    @property
    def code(self) -> str:
        """Without the indent or the marks of the list or the quotation that holds it."""
        end = self.closing.start() if self.closing else None
        text = self.opening.string[self.opening.end() : end].removesuffix("\n")
        if not (lead := self.opening["lead"]):
            return text
        quotes, indent = lead.count(">"), len(lead.rpartition(">")[2])
        return re.sub(rf"(?m)^(?:[ \t]*>){{0,{quotes}}}[ \t]{{0,{indent}}}", "", text)


def code_blocks(text: str, language: str, warn: Callable[[str], None] = lambda _: None) -> str:
    """Models put one block inside another without a longer fence, which Markdown would cut."""
    text = text.replace("\r\n", "\n")
    blocks = _paired(_FENCE.finditer(text), may_nest=True)
    is_unclosed = bool(blocks) and not blocks[-1].closing
    if is_unclosed:
        blocks = _paired(_FENCE.finditer(text), may_nest=False)
    # The bare fence that seems to end a Markdown block may have opened a block inside it.
    is_split = any(
        block.language in _MARKDOWN
        and not after.language
        and block.opening["marks"] == after.opening["marks"]
        for block, after in pairwise(blocks)
    )
    if is_unclosed or is_split:
        warn(_UNCLEAR)
    return "\n\n".join(block.code for block in blocks if language.lower() in ("", block.language))


def _paired(fences: Iterable[_Fence], may_nest: bool) -> list[_Block]:
    blocks, opening, depth = [], None, 0
    for fence in fences:
        if not opening:
            opening = fence
        elif not _could_close(fence, opening):
            continue
        elif fence["info"].strip():
            depth += may_nest
        elif depth:
            depth -= 1
        else:
            blocks.append(_Block(opening, fence))
            opening = None
    return [*blocks, _Block(opening, None)] if opening else blocks


def _could_close(fence: _Fence, opening: _Fence) -> bool:
    lead, outer = fence["lead"], opening["lead"]
    is_level = lead == outer == "" or (
        "".join(lead.split()) == ">" * outer.count(">")
        and len(lead.expandtabs(4)) < len(outer.expandtabs(4)) + 4
    )
    return is_level and fence["marks"].startswith(opening["marks"])
