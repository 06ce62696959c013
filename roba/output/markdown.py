"""Markdown, rendered for a terminal without losing any of its text."""

import io
import re
from collections import Counter
from typing import ClassVar, Literal

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Markdown, MarkdownElement, TableElement
from rich.syntax import Syntax
from rich.table import Table

_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_PADDING = re.compile(r" +((?:\x1b\[0m)?)$", re.MULTILINE)
# rich would drop `List<int>`, addresses and unused footnotes. An entity can spell a control code.
_LEFT_AS_TEXT = ["html_block", "html_inline", "image", "reference", "entity"]


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True, padding=(0, 0, 0, 2))


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Document(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }


def render(text: str, width: int, color: bool) -> str:
    """Render Markdown for a terminal, or return it as it is if rendering would lose text.

    That happens with deep nesting, and with a ragged or wide table.
    """
    document = _Document("", code_theme="ansi_dark", hyperlinks=False)
    parser = MarkdownIt().enable(["strikethrough", "table"]).disable(_LEFT_AS_TEXT)
    document.parsed = parser.parse(text)
    for token in (child for block in document.parsed for child in block.children or ()):
        token.type = "hardbreak" if token.type == "softbreak" else token.type
    page = io.StringIO()
    system: Literal["standard"] | None = "standard" if color else None
    Console(file=page, width=width, color_system=system, force_terminal=color).print(document)
    languages = "".join(token.info for token in document.parsed if token.type == "fence")
    lost = Counter(text) - Counter(_STYLE.sub("", page.getvalue()) + languages)
    if any(character.isalnum() for character in lost):
        return f"{text}\n"
    return _PADDING.sub(r"\1", page.getvalue()).lstrip("\n")
