"""How far into a line the effect of a `cd` or an assignment reaches."""

import re
from typing import NamedTuple

from tree_sitter import Node

_OWN_SHELL = {"program", "subshell", "command_substitution", "process_substitution"}
_CHAINS = {"list", "pipeline", "redirected_statement"}
_LOOPS = {"for_statement", "while_statement", "c_style_for_statement", "function_definition"}
_FOLLOWER = re.compile(rb"[ \t]*(?:2> ?/dev/null[ \t]*)?(&&|\|\||;|\n|\)|\Z)?")


class Scope(NamedTuple):
    """Offsets in the line. Each is where its claim stops being true."""

    needed: int
    """What stands before this runs only if the `cd` succeeded."""
    preceded: int
    """What stands before this runs only after the `cd` was tried."""
    possible: int


def scope_of(cd: Node, source: bytes) -> Scope | None:
    """None in a loop, where it also bears on what stands before it.

    The grammar nests `a && b 2>&1 | c` otherwise than a shell, so only the statement's bounds are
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
