"""What a file defines and what it calls, by tree-sitter's tag queries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from roba.system.files import MIB
from roba.vet.context.grammars import Grammar, grammar_of, loaded

if TYPE_CHECKING:
    from tree_sitter import Node

_PARSE_LIMIT = MIB
_FUNCTIONS = ("definition.function", "definition.method")
# A tag marks the part that has the name. These hold the rest: decorators, or a body in C.
_WRAPPERS = {
    *("decorated_definition", "export_statement", "template_declaration"),
    *("function_definition", "pointer_declarator", "reference_declarator"),
}


class Definition(NamedTuple):
    name: str
    """Empty for a function that has none."""
    line: int
    """That of its name."""
    lines: range
    is_function: bool


@dataclass(frozen=True)
class Outline:
    definitions: list[Definition]
    """Each comes before those inside it."""
    calls: dict[int, list[str]]
    """The names that are called, by line."""
    types: dict[int, list[str]]
    """And the types that are used."""
    mentions: dict[str, set[int]]
    """The lines on which each name occurs, outside comments and strings."""
    is_sound: bool

    def around(self, line: int) -> list[Definition]:
        """From the outermost to the innermost."""
        return [each for each in self.definitions if line in each.lines]

    def around_each(self, lines: Iterable[int]) -> Iterator[list[Definition]]:
        """The same for many lines, in one sweep."""
        around, waiting = list[Definition](), self.definitions[::-1]
        for line in sorted(lines):
            while waiting and waiting[-1].lines.start <= line:
                around.append(waiting.pop())
            yield (around := [each for each in around if line in each.lines]).copy()

    def defining(self, name: str) -> list[Definition]:
        return [each for each in self.definitions if each.name == name]


def outline_of(path: str, text: str) -> Outline | None:
    grammar = grammar_of(path)
    return _outline(grammar, text) if grammar and len(text) <= _PARSE_LIMIT else None


@lru_cache(maxsize=64)
def _outline(grammar: Grammar, text: str) -> Outline:
    from tree_sitter import Parser, QueryCursor

    language, tags, names = loaded(grammar)
    root = Parser(language).parse(text.encode()).root_node
    definitions, mentions = set[Definition](), defaultdict(set)
    calls, types = defaultdict[int, list[str]](list), defaultdict[int, list[str]](list)
    for _, captures in QueryCursor(tags).matches(root):
        named = captures.get("name", [None])[0]
        for tag, (node, *_) in captures.items():
            if tag.startswith("definition."):
                definitions.add(_definition(node, named, tag in _FUNCTIONS))
            elif tag.startswith("reference.") and named:
                (types if tag == "reference.type" else calls)[_line(named)].append(_text(named))
    for node in QueryCursor(names).captures(root).get("name", []):
        mentions[_text(node)].add(_line(node))
    ordered = sorted(definitions, key=lambda each: (each.lines.start, -each.lines.stop, each.name))
    return Outline(ordered, dict(calls), dict(types), dict(mentions), not root.has_error)


def _definition(node: "Node", named: "Node | None", is_function: bool) -> Definition:
    while node.parent and node.parent.type in _WRAPPERS:
        node = node.parent
    row, column = node.end_point
    lines = range(_line(node), row + (2 if column else 1))
    return Definition(_text(named) if named else "", _line(named or node), lines, is_function)


def _line(node: "Node") -> int:
    return node.start_point[0] + 1


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
