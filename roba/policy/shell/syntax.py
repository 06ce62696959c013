"""A command line, taken apart into all the commands and redirections in it.

tree-sitter-bash is lenient where a shell is not. So each token, and each gap between tokens, is
held against what a shell would make of it, and any doubt is recorded as a hazard.
"""

import re
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from roba.policy.shell.scope import Scope, scope_of
from roba.policy.shell.words import IN_DOUBLE_QUOTES, Word, read_word, split_string

LENGTH_LIMIT = 1 << 20
_DEPTH_LIMIT = 500
_PARTS_LIMIT = 10_000


class UnparsableError(ValueError):
    pass


class Command(NamedTuple):
    assignments: list[Word]
    words: list[Word]
    start: int = 0
    end: int = 0
    scope: Scope | None = None
    """Of a `cd`."""

    @property
    def program(self) -> str:
        return self.words[0].text if self.words else ""

    def __str__(self) -> str:
        return " ".join(word.text for word in (*self.assignments, *self.words))


class Loop(NamedTuple):
    name: str
    """Its variable, if it is a `for`."""
    words: list[Word]
    start: int
    end: int


class Redirection(NamedTuple):
    target: Word
    writes: bool
    start: int


class Script(NamedTuple):
    commands: list[Command]
    redirections: list[Redirection]
    hazards: list[str]
    """Text that may run something which `commands` does not list."""
    loops: list[Loop]
    variables: list[tuple[str, int]]
    """Each that is read, and where."""
    source: bytes
    """What the offsets count in."""


_ONE_LINE = {
    "command", "declaration_command", "unset_command", "redirected_statement", "file_redirect",
    "herestring_redirect", "negated_command", "variable_assignments", "test_command",
    "unary_expression", "binary_expression",
}  # fmt: skip
_ONE_WORD = {"command_name", "concatenation", "variable_assignment"}
_MANY_LINES = {
    "program", "list", "pipeline", "subshell", "compound_statement", "process_substitution",
    "if_statement", "elif_clause", "else_clause", "while_statement", "for_statement", "do_group",
    "command_substitution", "heredoc_redirect",
}  # fmt: skip
_COMMANDS = ("command", "declaration_command", "unset_command")
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_RESERVED_WORDS = {
    "!", "{", "}", "do", "done", "elif", "else", "fi", "for", "if", "in", "then", "until", "while",
}  # fmt: skip

_SPACE = re.compile(r"|(\\\n)*[ \t]([ \t]|\\\n)*")
_SPACE_OR_LINES = re.compile(r"|(\\\n)*[ \t\n]([ \t\n]|\\\n)*")
_TOKENS = {
    "word": r"""([^\s'"\\$`;&|<>()]|\\[^\n])+""",
    "number": r"-?\w+",
    "raw_string": r"'[^']*'",
    "ansi_c_string": r"\$'([^'\\]|\\[^'\\])*'",
    "simple_expansion": r"\$(\w+|[?$#@*])",
    "expansion": r"\$\{\w+\}",
    "brace_expression": r"\{\d+\.\.\d+\}",
    "variable_name": r"\w+",
    "test_operator": r"-[a-zA-Z]+",
    "file_descriptor": r"\d+",
    "comment": r"#[^\n]*",
}
_PLAIN_BACKTICKS = re.compile(r"`[\w ./=:@^~-]+`")
# Looping over PATH, zsh's `path` or `http_proxy` would change what an allowed program does.
_LOOP_VARIABLE = re.compile(r"[a-z]+(?<!path)")
_HEREDOC = re.compile(r"""(?P<quote>['"]?)(?P<name>[\w-]+)(?P=quote)""")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def parse_script(text: str) -> Script:
    if len(text) > LENGTH_LIMIT or "\0" in text:
        raise UnparsableError("it is over 1 MiB long, or holds a NUL")
    source = text.encode(errors="replace")
    # The grammar loses the dash in `python - <<EOF`. Words are read from `source`, so it survives.
    root = _parser().parse(re.sub(rb" -(?= <<)", b" _", source)).root_node
    if root.has_error:
        raise UnparsableError("it is not valid shell syntax")
    if root.descendant_count > _PARTS_LIMIT:
        raise UnparsableError(f"it has over {_PARTS_LIMIT:,} parts")
    return _Reader(source).read(root)


class _Reader:
    def __init__(self, source: bytes) -> None:
        self._source = source
        self._script = Script([], [], [], [], [], source)
        self._stray_words: dict[int, list[Node]] = {}

    def read(self, root: Node) -> Script:
        parts = root.children or [root]
        margins = self._between(0, parts[0].start_byte), self._between(parts[-1].end_byte, None)
        if any(margin.strip(" \t\n") for margin in margins):
            self._script.hazards.append("".join(margins))
        pending = [(root, 0)]
        while pending:
            node, depth = pending.pop()
            if depth > _DEPTH_LIMIT:
                raise UnparsableError("it is nested too deeply")
            if not self._is_understood(node):
                self._script.hazards.append(self._text(node))
            self._collect(node)
            if node.type != "simple_expansion":
                pending += [(child, depth + 1) for child in reversed(node.named_children)]
        return self._script

    def _collect(self, node: Node) -> None:
        if node.type in (*_COMMANDS, "test_command"):
            self._script.commands.append(self._command(node))
        elif node.type == "variable_assignment" and not _is_inside(node, *_COMMANDS):
            self._script.commands.append(Command([self._word(node)], [], *node.byte_range))
        elif node.type == "redirected_statement":
            self._adopt_stray_words(node)
        elif node.type == "file_redirect":
            self._redirection(node)
        elif node.type in ("for_statement", "while_statement"):
            self._loop(node)
        elif node.type in ("simple_expansion", "expansion", "heredoc_redirect"):
            self._variables(node)

    def _loop(self, node: Node) -> None:
        variable, body = map(node.child_by_field_name, ("variable", "body"))
        words = [self._word(value) for value in node.children_by_field_name("value")]
        name, repeated = (self._text(variable), body) if variable and body else ("", node)
        self._script.loops.append(Loop(name, words, *repeated.byte_range))

    def _variables(self, node: Node) -> None:
        if not re.match(r"""\d*<<-?\s*['"]""", text := self._text(node)):
            names = re.findall(r"\$\{?(\w+|[?$#@*!-])", text)
            self._script.variables.extend((name, node.start_byte) for name in names)

    def _command(self, node: Node) -> Command:
        parts = [child for child in _flattened(node) if child.type not in _REDIRECTS]
        parts += [*_words_in_redirections(node), *self._stray_words.pop(node.id, [])]
        parts.sort(key=lambda part: part.start_byte)
        if any(left.end_byte == right.start_byte for left, right in pairwise(parts)):
            self._script.hazards.append(self._text(node))
        words = [self._word(part) for part in parts]
        types = [part.type for part in parts]
        start = types.index("command_name") if "command_name" in types else 0
        scope = scope_of(node, self._source) if words[start].text == "cd" else None
        return Command(words[:start], words[start:], *node.byte_range, scope)

    def _adopt_stray_words(self, statement: Node) -> None:
        """In `git >log push`, the grammar gives `push` to the redirection."""
        if words := _words_in_redirections(statement):
            owner = statement.child_by_field_name("body")
            while owner and owner.type in ("list", "pipeline", "negated_command"):
                owner = owner.named_children[-1]
            if not (owner and owner.type == "command"):
                raise UnparsableError("words follow a redirection and belong to no command")
            self._stray_words[owner.id] = words

    def _redirection(self, node: Node) -> None:
        operator = next(child.type for child in node.children if not child.is_named)
        destination = node.child_by_field_name("destination")
        if not destination or operator.endswith("-"):
            return
        target = self._word(destination)
        if operator.endswith("&"):
            if re.fullmatch(r"[0-9]+|-", target.text):
                return
            if not re.fullmatch(r"[\w./-]+", target.text):  # bash expands this word twice
                self._script.hazards.append(self._text(node))
        if destination.type != "process_substitution":
            dynamic = target.dynamic or self._text(destination).startswith(("~", "!"))
            self._script.redirections.append(
                Redirection(Word(target.text, dynamic), ">" in operator, node.start_byte)
            )

    def _word(self, node: Node) -> Word:
        return read_word(node, self._source)

    def _is_understood(self, node: Node) -> bool:
        text, kind = self._text(node), node.type
        if kind in _TOKENS:
            return bool(re.fullmatch(_TOKENS[kind], text)) and self._stands_alone(node)
        if kind == "string":
            return all(map(IN_DOUBLE_QUOTES.fullmatch, split_string(node, self._source)[0]))
        if kind.startswith("heredoc_") or kind == "string_content":
            return kind != "heredoc_redirect" or self._is_plain_heredoc(node)
        return (
            self._has_plain_gaps(node, node.children)
            and all(self._ends_word(part) for part in node.children if part.type in _RESERVED_WORDS)
            and not self._is_exotic(node)
        )

    def _ends_word(self, token: Node) -> bool:
        """To a shell, `{git` is the name of a program."""
        return self._source[token.end_byte : token.end_byte + 1] in b" \t\n;&|()<>"

    def _stands_alone(self, token: Node) -> bool:
        if token.type == "comment":
            return token.start_byte == 0 or self._source[token.start_byte - 1] in b" \t\n"
        # `{name}>file` assigns to `name`, and evaluates any subscript in it.
        return self._source[token.end_byte - 1 : token.end_byte + 1] not in (b"}>", b"}<")

    def _is_exotic(self, node: Node) -> bool:
        opening = node.children[0].type if node.children else ""
        match node.type:
            case "command_substitution":
                return opening != "$(" and not _PLAIN_BACKTICKS.fullmatch(self._text(node))
            case "test_command":
                return opening != "["
            case "unary_expression" | "binary_expression":
                operators = {child.type for child in node.children if not child.is_named}
                return not operators <= {"!", "=", "==", "!="}
            case "compound_statement":
                return opening != "{"
            case "redirected_statement":  # with no command, zsh runs a pager
                return node.child_by_field_name("body") is None
            case "subshell":
                return self._text(node).startswith("((") or _is_inside(node, "command")
            case "for_statement":
                return opening != "for" or not _LOOP_VARIABLE.fullmatch(
                    self._text(node.children[1])
                )
        return node.type not in _ONE_WORD | _ONE_LINE | _MANY_LINES

    def _has_plain_gaps(self, node: Node, children: list[Node]) -> bool:
        gaps = [
            self._between(left.end_byte, right.start_byte) for left, right in pairwise(children)
        ]
        if node.type in _ONE_WORD:
            return not any(gaps)
        return all(map((_SPACE if node.type in _ONE_LINE else _SPACE_OR_LINES).fullmatch, gaps))

    def _is_plain_heredoc(self, node: Node) -> bool:
        """Whether a shell ends it where the grammar does, and runs nothing in it."""
        parts = {child.type: child for child in node.children}
        delimiter = _HEREDOC.fullmatch(self._text(parts["heredoc_start"]))
        head = [
            child for child in node.children if child.type not in ("heredoc_body", "heredoc_end")
        ]
        if not delimiter or "\n" in self._between(node.start_byte, head[-1].end_byte):
            return False
        rest_of_line, _, body = self._between(head[-1].end_byte, node.end_byte).partition("\n")
        lines = [line.lstrip("\t") if "<<-" in parts else line for line in body.split("\n")]
        name = delimiter["name"]
        return (
            self._has_plain_gaps(node, head)
            and not rest_of_line.strip(" \t")
            and lines[-1] == name
            and not any(line.startswith(name) for line in lines[:-1])
            and self._source[node.end_byte : node.end_byte + 1] in (b"", b"\n")
            and bool(delimiter["quote"] or not re.search(r"`|\$[(\[{]|\\\n", body))
        )

    def _text(self, node: Node) -> str:
        return self._between(node.start_byte, node.end_byte)

    def _between(self, start: int, end: int | None) -> str:
        return self._source[start:end].decode(errors="replace")


def _flattened(node: Node) -> list[Node]:
    """To a shell, the expression in `[ ]` is only words."""
    return [
        part
        for child in node.children
        for part in (_flattened(child) if child.type.endswith("ary_expression") else [child])
    ]


def _is_inside(node: Node, *parent_types: str) -> bool:
    return node.parent is not None and node.parent.type in parent_types


def _words_in_redirections(owner: Node) -> list[Node]:
    words = []
    for child in owner.children:
        if child.type == "file_redirect":
            closes = any(token.type in (">&-", "<&-") for token in child.children)
            words += child.children_by_field_name("destination")[0 if closes else 1 :]
        elif child.type == "heredoc_redirect":
            words += [*child.children_by_field_name("argument"), *_words_in_redirections(child)]
    return words
