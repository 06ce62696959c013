"""Markdown, rendered for a terminal."""

import io
import re
from typing import Literal

from markdown_it import MarkdownIt
from rich.console import Console
from rich.markdown import Markdown

_PADDING = re.compile(r" +((?:\x1b\[0m)?)$", re.MULTILINE)


def render(text: str, width: int, color: bool) -> str:
    document = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    # rich drops what it takes for HTML, such as `List<int>`.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
    document.parsed = parser.parse(text)
    page = io.StringIO()
    system: Literal["standard"] | None = "standard" if color else None
    Console(file=page, width=width, color_system=system, force_terminal=color).print(document)
    return _PADDING.sub(r"\1", page.getvalue())
