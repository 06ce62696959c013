"""Find where tree-sitter-bash reads a line differently from a real shell.

The grammar is more lenient than a shell. So each token, and each gap between tokens, is checked
against what a shell would make of it, and any doubt counts as a hazard.
"""

import re
from itertools import pairwise

from tree_sitter import Node

from roba.policy.shell.words import IN_DOUBLE_QUOTES, split_string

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
    "expansion": r"\$\{(\w+|PIPESTATUS\[\d\])\}",
    "subscript": r"PIPESTATUS\[\d\]",
    "brace_expression": r"\{\d+\.\.\d+\}",
    "variable_name": r"\w+",
    "test_operator": r"-[a-zA-Z]+",
    "file_descriptor": r"\d+",
    "comment": r"#[^\n]*",
}
_PLAIN_BACKTICKS = re.compile(r"`[\w ./=:@^~-]+`")
# Looping over PATH, zsh's `path` or `http_proxy` would change what an allowed program does.
_LOOP_VARIABLE = re.compile(r"[a-z]+(?<!path)\d?|[A-Z]")
_FILE_TEST = r"""(! )?-[defnrswxzL] ([\w./$-]+|"[^"]*")"""
_FILE_TESTS = re.compile(rf"\[\[ {_FILE_TEST}( (&&|\|\|) {_FILE_TEST})* \]\]")
_HEREDOC = re.compile(r"""(?P<quote>['"]?)(?P<name>[\w-]+)(?P=quote)""")


class ParseChecker:
    """Checks, node by node, that a shell would read a line as the grammar did."""

    def __init__(self, source: bytes) -> None:
        self._source = source

    def skipped_at_ends(self, root: Node) -> str:
        """Return any text that the grammar skipped at the start or the end of the line."""
        parts = root.children or [root]
        text = self._between(0, parts[0].start_byte) + self._between(parts[-1].end_byte, None)
        return text.strip(" \t\n")

    def matches_shell(self, node: Node) -> bool:
        """Tell whether a shell is sure to read this node as the grammar did."""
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
            and not self._is_unsupported(node)
        )

    def _ends_word(self, token: Node) -> bool:
        """Tell whether a reserved word ends here. To a shell, `{git` is a program's name."""
        return self._source[token.end_byte : token.end_byte + 1] in b" \t\n;&|()<>"

    def _stands_alone(self, token: Node) -> bool:
        if token.type == "comment":
            return token.start_byte == 0 or self._source[token.start_byte - 1] in b" \t\n"
        # `{name}>file` assigns to `name`, and evaluates any subscript in it.
        return self._source[token.end_byte - 1 : token.end_byte + 1] not in (b"}>", b"}<")

    def _is_unsupported(self, node: Node) -> bool:
        """Tell whether the node is a construct that the gate does not analyse."""
        opening = node.children[0].type if node.children else ""
        match node.type:
            case "command_substitution":
                return opening != "$(" and not _PLAIN_BACKTICKS.fullmatch(self._text(node))
            case "test_command":
                return opening != "[" and not _FILE_TESTS.fullmatch(self._text(node))
            case "unary_expression" | "binary_expression":
                operators = {child.type for child in node.children if not child.is_named}
                joins = {"&&", "||"} if self._is_in_double_brackets(node) else set()
                return not operators <= {"!", "=", "==", "!=", *joins}
            case "compound_statement":
                return opening != "{"
            case "redirected_statement":  # with no command, zsh runs a pager
                return node.child_by_field_name("body") is None
            case "subshell":
                return self._text(node).startswith("((") or is_inside(node, "command")
            case "for_statement":
                return opening != "for" or not _LOOP_VARIABLE.fullmatch(
                    self._text(node.children[1])
                )
        return node.type not in _ONE_WORD | _ONE_LINE | _MANY_LINES

    def _is_in_double_brackets(self, node: Node) -> bool:
        while node.parent and node.type.endswith("ary_expression"):
            node = node.parent
        return node.type == "test_command" and node.children[0].type == "[["

    def _has_plain_gaps(self, node: Node, children: list[Node]) -> bool:
        gaps = [
            self._between(left.end_byte, right.start_byte) for left, right in pairwise(children)
        ]
        if node.type in _ONE_WORD:
            return not any(gaps)
        return all(map((_SPACE if node.type in _ONE_LINE else _SPACE_OR_LINES).fullmatch, gaps))

    def _is_plain_heredoc(self, node: Node) -> bool:
        """Tell whether a shell ends a heredoc where the grammar does, and runs nothing in it."""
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


def is_inside(node: Node, *parent_types: str) -> bool:
    return node.parent is not None and node.parent.type in parent_types
