"""Read one word of a command, with its quoting and its expansions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

IN_DOUBLE_QUOTES = re.compile(r'([^"\\$`]|\\[^\n]|\$(?=[\s)|/]|\\[|)]|\Z))*')
OUTPUT = "$()"
"""The name of the variable that stands for what a substitution prints."""

_EXPANDS = re.compile(r"[*?\[]|^(?>.*?\{)(?>.*?(,|\.\.)).*\}|^=[^=]")
_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t"}
_PLAIN_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\[nrt])*)'")
_CAT_OF_HEREDOC = re.compile(
    r"""\$\(\s*cat << ?(['"]?)([\w-]+)\1\n((?:(?!\2).*\n)*)\2\n\s*\)""", re.ASCII
)


class Piece(NamedTuple):
    """A part of a word: unquoted text, quoted text, or a variable."""

    text: str
    """As it was written if bare, else without its quoting; or a variable's name."""
    quoted: bool
    is_variable: bool = False


class Word(NamedTuple):
    """One word of a command, as far as it is known before the shell expands it."""

    text: str
    """Without its quoting; or, if dynamic, as it was written."""
    dynamic: bool = False
    """Only the shell knows what it becomes: a variable, a substitution or a glob."""
    pieces: tuple[Piece, ...] = ()
    """Given only where the shell will change the word."""


def read_word(node: Node, source: bytes) -> Word:
    """Convert a node of the syntax tree into a Word."""
    inner = node.children[0] if node.type == "command_name" else node
    parts = inner.children if inner.type in ("concatenation", "variable_assignment") else [inner]
    pieces = tuple(piece for part in parts for piece in _pieces(part, source))
    bare = "".join("_" if piece.quoted else re.sub(r"\\.", "_", piece.text) for piece in pieces)
    if any(piece.is_variable for piece in pieces) or (_EXPANDS.search(bare) and bare != "["):
        return Word(text_of(node, source), True, pieces)
    text = "".join(p.text if p.quoted else re.sub(r"\\(.)", r"\1", p.text) for p in pieces)
    return Word(text, pieces=pieces if bare.startswith("~") else ())


def text_of(node: Node, source: bytes) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="replace")


def split_string(string: Node, source: bytes) -> tuple[list[str], list[Node]]:
    """Split a double-quoted string into its literal stretches and the expansions between them."""
    expansions = [child for child in string.named_children if child.type != "string_content"]
    starts = [string.start_byte + 1, *(child.end_byte for child in expansions)]
    ends = [*(child.start_byte for child in expansions), string.end_byte - 1]
    spans = zip(starts, ends, strict=True)
    return [source[start:end].decode(errors="replace") for start, end in spans], expansions


def _pieces(node: Node, source: bytes) -> Iterator[Piece]:
    text = text_of(node, source)
    if node.type == "word":
        yield Piece(text, quoted=False)
    elif node.type == "raw_string":
        yield Piece(text[1:-1], quoted=True)
    elif plain := _PLAIN_ANSI_C.fullmatch(text):
        yield Piece(re.sub(r"\\[nrt]", lambda found: _ESCAPES[found[0]], plain[1]), quoted=True)
    elif node.type == "string":
        stretches, expansions = split_string(node, source)
        for stretch, expansion in zip(stretches, [*expansions, None], strict=True):
            is_plain = IN_DOUBLE_QUOTES.fullmatch(stretch)
            yield (
                Piece(re.sub(r'\\([$`"\\])', r"\1", stretch), True) if is_plain else _UNKNOWN_PIECE
            )
            if expansion:
                yield _expansion(text_of(expansion, source), quoted=True)
    elif node.type in ("number", "variable_name", "test_operator") or not (
        node.is_named or "$" in text
    ):
        yield Piece(text, quoted=True)
    elif node.type == "process_substitution":
        yield Piece("<()", quoted=True, is_variable=True)
    else:
        yield _expansion(text, quoted=False)


def _expansion(text: str, quoted: bool) -> Piece:
    heredoc = _CAT_OF_HEREDOC.fullmatch(text)
    if quoted and heredoc and (heredoc[1] or not re.search(r"[$`\\]", heredoc[3])):
        return Piece(heredoc[3].rstrip("\n"), quoted)
    if variable := re.fullmatch(r"\$(\w+|\?)|\$\{(\w+)(?:\[\d\])?\}", text):
        return Piece(variable[1] or variable[2], quoted, is_variable=True)
    if text.startswith(("$(", "`")):
        return Piece("PWD" if text == "$(pwd)" else OUTPUT, quoted, is_variable=True)
    return _UNKNOWN_PIECE


_UNKNOWN_PIECE = Piece("", quoted=False, is_variable=True)
