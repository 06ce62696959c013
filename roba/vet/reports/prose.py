"""Sanitizes a model's Markdown: paragraphs, lists and code stay, and all else becomes text."""

import re
from collections.abc import Iterable

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from roba.prompt.framing import fenced
from roba.text import printable
from roba.vet.reports.wording import escape_markdown

_PARSER = MarkdownIt("zero", {"maxNesting": 100}).enable(["list", "fence", "code"])
# A forge applies or draws a block of these kinds.
_LANGUAGE = re.compile(r"(?!suggestion|mermaid|math|\w+json|stl)[a-z][a-z0-9+#]{0,19}")
# GitHub Actions obeys a line that starts with `::`, however it is indented.
_COMMAND = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)


def prose(text: str) -> str:
    """Return the Markdown with every heading, link, image, tag, mention and command escaped."""
    return _blocks(SyntaxTreeNode(_PARSER.parse(printable(text))).children)


def _blocks(nodes: Iterable[SyntaxTreeNode]) -> str:
    return "\n\n".join(map(_block, nodes))


def _block(node: SyntaxTreeNode) -> str:
    if node.type == "paragraph":
        return escape_markdown(node.children[0].content)
    if node.type in ("fence", "code_block"):
        code = _COMMAND.sub("\\1:\u2060", node.content.rstrip("\n"))
        language = node.info.strip() if _LANGUAGE.fullmatch(node.info.strip()) else ""
        return fenced("", code, language).lstrip()
    return "\n".join(map(_item, node.children))


def _item(node: SyntaxTreeNode) -> str:
    marker = f"{node.info}{node.markup} "
    return marker + re.sub("\n(?!\n)", "\n" + " " * len(marker), _blocks(node.children))
