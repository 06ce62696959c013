"""Parse a command line into all the commands and redirections in it."""

import re
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from roba.policy.shell.strictness import ParseChecker, is_inside
from roba.policy.shell.words import Word, read_word, text_of

LENGTH_LIMIT = 1 << 20
_DEPTH_LIMIT = 500
_PARTS_LIMIT = 10_000
_OWN_SHELL = {"program", "subshell", "command_substitution", "process_substitution"}
_CHAINS = {"list", "pipeline", "redirected_statement"}
_LOOPS = {"for_statement", "while_statement", "c_style_for_statement", "function_definition"}
_FOLLOWER = re.compile(rb"[ \t]*(?:2> ?/dev/null[ \t]*)?(&&|\|\||;|\n|\)|\Z)?")


class UnparsableError(ValueError):
    """The line is not valid shell syntax, or is too large to check."""


class Scope(NamedTuple):
    """Byte offsets that bound the part of a command line that a `cd` or an assignment affects."""

    succeeded_until: int
    """Up to here, commands run only if the `cd` succeeded."""
    tried_until: int
    """Up to here, commands run only after the `cd` was tried."""
    possible_until: int
    """Past here, the `cd` has no effect."""


class SimpleCommand(NamedTuple):
    """One command's assignments and words, with its byte range in the line."""

    assignments: list[Word]
    words: list[Word]
    start: int = 0
    end: int = 0
    scope: Scope | None = None
    """Set only for a `cd` or an assignment."""

    @property
    def program(self) -> str:
        return self.words[0].text if self.words else ""

    def __str__(self) -> str:
        return " ".join(word.text for word in (*self.assignments, *self.words))


class Loop(NamedTuple):
    """A `for` or `while` loop, with the byte range of the part that repeats."""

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
    """A parsed command line. The lists are flat: they include what is nested or substituted."""

    commands: list[SimpleCommand]
    redirections: list[Redirection]
    hazards: list[str]
    """Text that may run something which `commands` does not list."""
    loops: list[Loop]
    variables: list[tuple[str, int]]
    """The name and offset of each variable that the line reads."""
    source: bytes
    """The line as UTF-8. All offsets refer to this."""


_COMMANDS = ("command", "declaration_command", "unset_command")
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def parse_script(text: str) -> Script:
    """Parse a command line. Raise UnparsableError if it is invalid or too large."""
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
        self._source, self._checker = source, ParseChecker(source)
        self._script = Script([], [], [], [], [], source)
        self._stray_words: dict[int, list[Node]] = {}

    def read(self, root: Node) -> Script:
        if skipped_at_ends := self._checker.skipped_at_ends(root):
            self._script.hazards.append(skipped_at_ends)
        pending = [(root, 0)]
        while pending:
            node, depth = pending.pop()
            if depth > _DEPTH_LIMIT:
                raise UnparsableError("it is nested too deeply")
            if not self._checker.matches_shell(node):
                self._script.hazards.append(self._text(node))
            self._collect(node)
            if node.type != "simple_expansion":
                pending += [(child, depth + 1) for child in reversed(node.named_children)]
        return self._script

    def _collect(self, node: Node) -> None:
        if node.type in (*_COMMANDS, "test_command"):
            self._script.commands.append(self._command(node))
        elif node.type == "variable_assignment" and not is_inside(node, *_COMMANDS):
            scope = scope_of(node, self._source)
            self._script.commands.append(
                SimpleCommand([self._word(node)], [], *node.byte_range, scope)
            )
        elif node.type == "redirected_statement":
            self._reassign_stray_words(node)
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

    def _command(self, node: Node) -> SimpleCommand:
        parts = [child for child in _flattened(node) if child.type not in _REDIRECTS]
        parts += [*_words_in_redirections(node), *self._stray_words.pop(node.id, [])]
        parts.sort(key=lambda part: part.start_byte)
        if any(left.end_byte == right.start_byte for left, right in pairwise(parts)):
            self._script.hazards.append(self._text(node))
        words = [self._word(part) for part in parts]
        types = [part.type for part in parts]
        start = types.index("command_name") if "command_name" in types else 0
        lasts = words[start].text == "cd" or node.type == "declaration_command"
        scope = scope_of(node, self._source) if lasts else None
        return SimpleCommand(words[:start], words[start:], *node.byte_range, scope)

    def _reassign_stray_words(self, statement: Node) -> None:
        """Give words after a redirection back to their command, as `push` in `git >log push`."""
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

    def _text(self, node: Node) -> str:
        return text_of(node, self._source)


def _flattened(node: Node) -> list[Node]:
    """Return a node's children with test expressions flattened. To a shell they are just words."""
    return [
        part
        for child in node.children
        for part in (_flattened(child) if child.type.endswith("ary_expression") else [child])
    ]


def _words_in_redirections(owner: Node) -> list[Node]:
    words = []
    for child in owner.children:
        if child.type == "file_redirect":
            closes = any(token.type in (">&-", "<&-") for token in child.children)
            words += child.children_by_field_name("destination")[0 if closes else 1 :]
        elif child.type == "heredoc_redirect":
            words += [*child.children_by_field_name("argument"), *_words_in_redirections(child)]
    return words


def scope_of(cd: Node, source: bytes) -> Scope | None:
    """Return how far the effect of a `cd` or an assignment reaches, or None in a loop.

    The grammar nests `a && b 2>&1 | c` differently from a shell, so only the statement's bounds are
    taken from it, and the operators from the text.
    """
    statement, between = cd, set()
    while (shell := statement.parent) and shell.type not in _OWN_SHELL:
        statement = shell
        between.add(shell.type)
    if not shell or between & _LOOPS:
        return None
    follower = (match := _FOLLOWER.match(source, cd.end_byte)) and match[1]
    has_prefix = cd.type == "command" and not source.startswith(b"cd", cd.start_byte)
    is_plain = not has_prefix and between <= _CHAINS
    is_first = cd.start_byte == statement.start_byte
    is_chained = source[: cd.start_byte].rstrip(b" \t").endswith(b"&&")
    if follower is None or not is_plain or not (is_first or is_chained):
        return Scope(0, 0, shell.end_byte)
    alternative = source.find(b"||", cd.end_byte, statement.end_byte)
    chain_end = statement.end_byte if alternative < 0 else alternative
    is_in_background = bool(statement.next_sibling and statement.next_sibling.type == "&")
    lasts = is_first and not is_in_background
    return Scope(chain_end, shell.end_byte if lasts else 0, shell.end_byte)
