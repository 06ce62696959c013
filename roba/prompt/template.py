"""The alias template language: `${name}`, `${N}`, `${@}`, `$(command)` and `$$`."""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from roba.config.pool import Alias
from roba.errors import ConfigError, UsageError
from roba.suggest import did_you_mean

LENGTH_LIMIT = 100_000
NESTING_LIMIT = 32
Shell = Callable[[str, str], str]
"""Runs a script with the arguments as its parameters, and returns its output.

The second parameter names the script in errors.
"""


class Quoting(Enum):
    """How the shell reads the place where an argument stands."""

    BARE = auto()
    DOUBLE = auto()
    SINGLE = auto()
    ARITHMETIC = auto()


_PARAMETER_FORMS = {
    Quoting.BARE: '"{}"',
    Quoting.DOUBLE: "{}",
    Quoting.SINGLE: "'\"{}\"'",
    Quoting.ARITHMETIC: "{}",
}


class Argument(NamedTuple):
    """A `${name}`, `${N}` or `${@}` in a template."""

    name: str
    quoting: Quoting = Quoting.BARE


class Substitution(NamedTuple):
    """A `$(command)` in a template. `written` is its source text."""

    pieces: tuple[str | Argument, ...]
    written: str

    @property
    def is_arithmetic(self) -> bool:
        return self.written.startswith("$((")


Part = str | Argument | Substitution

_ARGUMENT = re.compile(r"\$\{([^{}\n]*)\}")
_SPECIAL = re.compile(r"\$\$|\$\(|" + _ARGUMENT.pattern)
_HEREDOC = re.compile(r"""<<-?[ \t]*(['"\\]?)(\w[\w.-]*)['"]?""")
_PLAIN = re.compile(r"""[^$`'"\\()#<\n]+""")
_CLOSERS = {"(": ")", "$(": ")", "$((": "))", '"': '"', "'": "'", "`": "`", "#": "\n"}


class TemplateError(ValueError):
    pass


def parse_template(text: str) -> list[Part]:
    """Split a template into text, arguments and command substitutions."""
    if len(text) > LENGTH_LIMIT:
        raise TemplateError(f"it is longer than {LENGTH_LIMIT:,} characters; use --prepend")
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
            parts.append(Substitution(pieces, text[match.start() : scanner.position]))
            position = scanner.position
    return [part for part in (*parts, text[position:]) if part != ""]


def arguments_in(parts: list[Part]) -> list[Argument]:
    pieces = (piece for p in parts for piece in (p.pieces if isinstance(p, Substitution) else [p]))
    return [piece for piece in pieces if isinstance(piece, Argument)]


class _CommandScanner:
    """Scans a `$(...)` for its end and its arguments, tracking the shell's quoting."""

    def __init__(self, text: str, position: int) -> None:
        self._text = text
        self.position = position
        self._open = ["$("]
        self._heredocs: list[str] = []

    def pieces(self) -> Iterator[str | Argument]:
        start = self.position
        if self._take("("):
            self._open = ["$(("]
            yield "("
        while self.position < len(self._text):
            if len(self._open) > NESTING_LIMIT:
                raise TemplateError(f"a command is nested more than {NESTING_LIMIT} deep")
            piece = self._next()
            if not self._open:
                yield str(piece).removesuffix(")")
                return
            yield piece
        opening = self._text[start - 2 : start + 30].partition("\n")[0]
        raise TemplateError(f"`{opening}` is not closed; for the text `$(`, write `$$(`")

    def _next(self) -> str | Argument:
        if plain := self._match(_PLAIN):
            return plain[0]
        if self._take("$$"):
            return self._dollar()
        if argument := self._match(_ARGUMENT):
            return Argument(argument[1].strip(), self._quoting())
        return self._closing() or (self._is_live() and self._opening()) or self._character()

    def _dollar(self) -> str:
        if not self._is_live():
            return "$"
        if _ARGUMENT.match(self._text, self.position):
            return "\\$"  # or it would join the `$` of the parameter that follows
        return "$" + self._open_one_of("((", "(", prefix="$")

    def _closing(self) -> str:
        inside = self._open[-1]
        is_heredoc = inside.startswith("<<")
        end = re.escape(inside[3:] if is_heredoc else _CLOSERS[inside])
        if closer := self._match(re.compile(rf"\n\t*{end}(?=[\n)])" if is_heredoc else end)):
            self._open.pop()
        return closer[0] if closer else ""

    def _opening(self) -> str:
        if self._text.startswith("\\", self.position):
            return self._character() + self._character()
        inside, before = self._open[-1], self._text[self.position - 1]
        openers = ["$((", "$(", "`"]
        if inside != '"' and not inside.startswith("<<"):
            openers += ["(", '"', "'", *(["#"] if before in " \t\n;(" else [])]
            if "$((" not in self._open and (heredoc := self._match(_HEREDOC)):
                self._heredocs.append(("<<'" if heredoc[1] else '<<"') + heredoc[2])
                return heredoc[0]
            if self._heredocs and self._text.startswith("\n", self.position):
                self._open.append(self._heredocs.pop(0))
                return self._closing()
        return self._open_one_of(*openers)

    def _open_one_of(self, *openers: str, prefix: str = "") -> str:
        opener = next(filter(self._take, openers), "")
        if opener:
            self._open.append(prefix + opener)
        return opener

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
        """Return whether the shell expands `$` here: not in single quotes or a comment."""
        return self._open[-1] not in ("'", "#") and not self._open[-1].startswith("<<'")

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self.position):
            self.position = match.end()
        return match

    def _take(self, token: str) -> bool:
        found = self._text.startswith(token, self.position)
        if found:
            self.position += len(token)
        return found

    def _character(self) -> str:
        self.position += 1
        return self._text[self.position - 1 : self.position]


class Template:
    """An alias's parsed template, which expands arguments into a prompt."""

    def __init__(self, alias: Alias) -> None:
        self._alias = alias
        try:
            self._parts = parse_template(alias.template or "")
        except TemplateError as problem:
            raise ConfigError(f"{alias.source.locate('template')}: {problem}") from None
        self._used = {self._position(argument) for argument in arguments_in(self._parts)}

    @property
    def has_commands(self) -> bool:
        return any(isinstance(part, Substitution) for part in self._parts)

    @property
    def usage(self) -> str:
        return " ".join(["roba", self._alias.name, *(f"<{name}>" for name in self._alias.args)])

    @property
    def opening(self) -> str:
        """The text before the first argument or command."""
        return "".join(map(str, takewhile(lambda part: isinstance(part, str), self._parts)))

    def taken_of(self, count: int) -> int:
        """Return how many of `count` words are arguments. The rest follow as a paragraph."""
        return count if 0 in self._used else min(count, max([len(self._alias.args), *self._used]))

    def preview(self) -> str:
        """Return the template with `<name>` for each argument, and no command run."""

        def show(part: Part) -> str:
            if isinstance(part, Substitution):
                return f"$({''.join(map(show, part.pieces))})"
            if isinstance(part, Argument):
                return "<args...>" if part.name == "@" else f"<{part.name}>"
            return part

        return "".join(map(show, self._parts))

    def expand(self, words: Sequence[str], fill: Callable[[str], str], shell: Shell) -> str:
        """Return the prompt for these arguments. Nothing that is inserted is scanned again.

        `fill` replaces each {{VAR}} in what the user wrote, and `shell` runs each command.
        """
        if missing := self._alias.args[len(words) :]:
            raise UsageError(f"the argument <{missing[0]}> is missing. Usage: {self.usage}")
        scripts = {p: self._script(p, words) for p in self._parts if isinstance(p, Substitution)}

        def render(part: Part) -> str:
            if isinstance(part, Substitution):
                output = shell(scripts[part], part.written)
                return re.sub(r"\r?\n\Z", "", output)
            if isinstance(part, Argument):
                return _chosen(words, self._position(part))
            return fill(part)

        taken = self.taken_of(len(words))
        paragraphs = "".join(map(render, self._parts)).rstrip(), fill(" ".join(words[taken:]))
        return "\n\n".join(filter(None, paragraphs))

    def _script(self, command: Substitution, words: Sequence[str]) -> str:
        """Return a command's shell script, which gets the arguments as parameters, not text."""
        # The arguments go by name, so that a function in the script can use them too.
        assignments, script = {}, ""
        for piece in command.pieces:
            if isinstance(piece, str):
                script += piece
                continue
            position = self._position(piece)
            if piece.quoting is Quoting.ARITHMETIC:
                _require_number(piece, _chosen(words, position))
            if position:
                assignments[position] = f'_roba_{position}="${{{position}-}}"; '
            everything = "$@" if piece.quoting is Quoting.BARE else "$*"
            reference = f"${{_roba_{position}}}" if position else everything
            script += _PARAMETER_FORMS[piece.quoting].format(reference)
        script = f"echo $({script})" if command.is_arithmetic else script
        return "".join(assignments.values()) + script

    def _position(self, argument: Argument) -> int:
        """Return an argument's position, counted from 1. Zero stands for all the arguments."""
        name, alias = argument.name, self._alias
        if name == "@":
            return 0
        if name in alias.args:
            return alias.args.index(name) + 1
        if re.fullmatch(r"[1-9][0-9]{0,2}", name):
            return int(name)
        raise ConfigError(
            f"{alias.source.locate('template')}: `${{{name}}}` is not in `args`."
            f"{did_you_mean(name, alias.args)} For the text itself, write `$${{{name}}}`."
        )


def _chosen(words: Sequence[str], position: int) -> str:
    return " ".join(words[position - 1 : position] if position else words)


def _require_number(argument: Argument, word: str) -> None:
    # In arithmetic, bash evaluates a variable's text, and that can run commands.
    if not re.fullmatch(r"-?[0-9]+", word):
        raise UsageError(f"the argument <{argument.name}> must be a whole number")
