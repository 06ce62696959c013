"""The alias template language: `${name}`, `${N}`, `${@}`, `$(command)` and `$$`."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

NESTING_LIMIT = 32


class Quoting(Enum):
    """How the shell reads the place where an argument stands."""

    BARE = auto()
    DOUBLE = auto()
    SINGLE = auto()
    ARITHMETIC = auto()


class Argument(NamedTuple):
    name: str
    quoting: Quoting = Quoting.BARE


class Command(NamedTuple):
    pieces: tuple[str | Argument, ...]
    written: str


Part = str | Argument | Command

_ARGUMENT = re.compile(r"\$\{([^{}\n]*)\}")
_SPECIAL = re.compile(r"\$\$|\$\(|" + _ARGUMENT.pattern)
_HEREDOC = re.compile(r"""<<-?[ \t]*(['"\\]?)(\w+)['"]?""")
_CLOSERS = {"(": ")", "$(": ")", "$((": "))", '"': '"', "'": "'", "`": "`", "#": "\n"}


class TemplateError(ValueError):
    pass


def parse_template(text: str) -> list[Part]:
    parts: list[Part] = []
    position = 0
    while match := _SPECIAL.search(text, position):
        parts.append(text[position : match.start()])
        position = match.end()
        if match[0] == "$$":
            parts.append("$")
        elif match[0] != "$(":
            parts.append(Argument(match[1].strip()))
        else:
            scanner = _CommandScanner(text, position)
            pieces = tuple(scanner.pieces())
            parts.append(Command(pieces, text[match.start() : scanner.position]))
            position = scanner.position
    return [part for part in (*parts, text[position:]) if part != ""]


def arguments_in(parts: list[Part]) -> list[Argument]:
    pieces = (piece for p in parts for piece in (p.pieces if isinstance(p, Command) else [p]))
    return [piece for piece in pieces if isinstance(piece, Argument)]


class _CommandScanner:
    """Follows the shell's quoting just far enough to find the end and to place arguments."""

    def __init__(self, text: str, position: int) -> None:
        self._text = text
        self.position = position
        self._open = ["$("]
        self._heredocs: list[tuple[str, str]] = []

    def pieces(self) -> Iterator[str | Argument]:
        start = self.position
        while self.position < len(self._text):
            if len(self._open) > NESTING_LIMIT:
                raise TemplateError(f"a command is nested more than {NESTING_LIMIT} deep")
            piece = self._next()
            if not self._open:
                return
            yield piece
        opening = self._text[start - 2 : start + 30].partition("\n")[0]
        raise TemplateError(f"`{opening}` is not closed; for the text `$(`, write `$$(`")

    def _next(self) -> str | Argument:
        inside = self._open[-1]
        if self._take("$$"):
            return "$(" if self._is_live() and self._take("(") and self._enter("$(") else "$"
        if argument := _ARGUMENT.match(self._text, self.position):
            self.position = argument.end()
            return Argument(argument[1].strip(), self._quoting())
        if inside.startswith("<<"):
            closer = re.compile(rf"\n\t*{inside[3:]}(?=\n|\Z)").match(self._text, self.position)
            closing = closer[0] if closer else None
        else:
            closing = _CLOSERS[inside]
        if closing and self._take(closing):
            self._open.pop()
            return closing
        return (self._is_live() and self._opening()) or self._character()

    def _opening(self) -> str | None:
        if self._text.startswith("\\", self.position):
            return self._character() + self._character()
        inside, before = self._open[-1], self._text[self.position - 1]
        openers = ["$((", "$(", "`"]
        if inside != '"' and not inside.startswith("<<"):
            openers += ["(", '"', "'", *(["#"] if before in " \t\n;(" else [])]
            if (heredoc := _HEREDOC.match(self._text, self.position)) and "$((" not in self._open:
                self._heredocs.append(("<<'" if heredoc[1] else '<<"', heredoc[2]))
                self.position = heredoc.end()
                return heredoc[0]
            if self._heredocs and self._text.startswith("\n", self.position):
                self._enter("".join(self._heredocs.pop(0)))
                return None
        return next((o for o in openers if self._take(o) and self._enter(o)), None)

    def _quoting(self) -> Quoting:
        inside = self._open[-1]
        if "$((" in self._open:
            return Quoting.ARITHMETIC
        if inside.startswith("<<'"):
            raise TemplateError("an argument cannot reach a quoted here-document; unquote its name")
        if inside == "'":
            return Quoting.SINGLE
        return Quoting.DOUBLE if inside in ('"', "#") or inside.startswith("<<") else Quoting.BARE

    def _is_live(self) -> bool:
        return self._open[-1] not in ("'", "#") and not self._open[-1].startswith("<<'")

    def _enter(self, opener: str) -> bool:
        self._open.append(opener)
        return True

    def _take(self, token: str) -> bool:
        found = self._text.startswith(token, self.position)
        self.position += len(token) * found
        return found

    def _character(self) -> str:
        self.position += 1
        return self._text[self.position - 1 : self.position]
