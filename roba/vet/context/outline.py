"""Lists what a file defines and calls, using tree-sitter's tag queries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from roba.vet.context.grammars import Grammar, grammar_of, load_grammar

if TYPE_CHECKING:
    from tree_sitter import Node, Query, QueryCursor

_PARSE_LIMIT = 512 * 1024
_DEPTH_LIMIT = 100
"""How deep queries look. Unlimited, one takes minutes on a chain of some thousand calls."""
_FUNCTIONS = ("definition.function", "definition.method")
# A tag marks the part that has the name. These hold the rest: decorators, or a body in C.
_WRAPPERS = {
    *("decorated_definition", "export_statement", "template_declaration"),
    *("function_definition", "pointer_declarator", "reference_declarator"),
}


class Definition(NamedTuple):
    """A function, class, type or constant, and the lines that it spans."""

    name: str
    """Empty for a function that has none."""
    line: int
    """The line that has its name."""
    lines: range
    is_function: bool


class Outline:
    """The definitions, calls and uses of types in one parsed file."""

    def __init__(self, grammar: Grammar, text: str) -> None:
        self._grammar, self._text = grammar, text
        self.calls, self.types = (
            defaultdict[int, list[str]](list),
            defaultdict[int, list[str]](list),
        )
        """By line, the names that are called, and the types that are used."""
        root, definitions = self._parsed(), set[Definition]()
        for _, captures in _cursor(load_grammar(grammar).tags).matches(root):
            named = captures.pop("name", [None])[0]
            for tag, (node, *_) in captures.items():
                if tag.startswith("definition."):
                    definitions.add(_definition(node, named, tag in _FUNCTIONS))
                elif tag.startswith("reference.") and named:
                    used = self.types if tag == "reference.type" else self.calls
                    used[_line(named)].append(_text(named))
        self.definitions = sorted(definitions, key=lambda d: (d.lines.start, -d.lines.stop, d.name))
        """The definitions in file order, each before those nested in it."""
        self.parsed_cleanly = not root.has_error

    @cached_property
    def mentions(self) -> set[tuple[str, int]]:
        """Each identifier with its line, outside comments and strings."""
        names = _cursor(load_grammar(self._grammar).names).captures(self._parsed())
        return {(_text(node), _line(node)) for node in names.get("name", [])}

    def _parsed(self) -> "Node":
        """Parse the file. The tree is not kept, since it is many times larger than the text."""
        from tree_sitter import Parser

        return Parser(load_grammar(self._grammar).language).parse(self._text.encode()).root_node

    def around(self, line: int) -> list[Definition]:
        """Return the definitions that contain a line, from the outermost to the innermost."""
        return [each for each in self.definitions if line in each.lines]

    def around_each(self, lines: Iterable[int]) -> Iterator[list[Definition]]:
        """Yield `around(line)` for each of the lines in ascending order, in one sweep."""
        around, waiting = list[Definition](), self.definitions[::-1]
        for line in sorted(lines):
            while waiting and waiting[-1].lines.start <= line:
                around.append(waiting.pop())
            yield (around := [each for each in around if line in each.lines]).copy()

    def defining(self, name: str) -> list[Definition]:
        """Return the definitions of this name."""
        return [each for each in self.definitions if each.name == name]


@lru_cache(maxsize=32)
def outline_of(path: str, text: str) -> Outline | None:
    """Parse a file, or return None if it has no grammar or is too large."""
    grammar = grammar_of(path)
    return Outline(grammar, text) if grammar and len(text) <= _PARSE_LIMIT else None


def _cursor(query: "Query") -> "QueryCursor":
    from tree_sitter import QueryCursor

    cursor = QueryCursor(query)
    cursor.set_max_start_depth(_DEPTH_LIMIT)
    return cursor


def _definition(node: "Node", named: "Node | None", is_function: bool) -> Definition:
    while is_function and (parent := node.parent) and parent.type in _WRAPPERS:
        node = parent
    row, column = node.end_point
    lines = range(_line(node), row + (2 if column else 1))
    return Definition(_text(named) if named else "", _line(named or node), lines, is_function)


def _line(node: "Node") -> int:
    return node.start_point[0] + 1


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
