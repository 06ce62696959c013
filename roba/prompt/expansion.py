"""An alias and its arguments, made into a prompt."""

import re
from collections.abc import Callable, Sequence

from roba.config.pool import Alias
from roba.errors import ConfigError, UsageError
from roba.prompt.template import (
    Argument,
    Command,
    Part,
    Quoting,
    TemplateError,
    arguments_in,
    parse_template,
)
from roba.suggest import did_you_mean

Shell = Callable[[str, Sequence[str], str], str]
"""Runs a script with its parameters, and returns its output. The last argument labels errors."""

_PARAMETER_FORMS = {
    Quoting.BARE: '"{}"',
    Quoting.DOUBLE: "{}",
    Quoting.SINGLE: "'\"{}\"'",
    Quoting.ARITHMETIC: "{}",
}


class Template:
    def __init__(self, alias: Alias) -> None:
        self._alias = alias
        try:
            self._parts = parse_template(alias.template or "")
        except TemplateError as problem:
            raise ConfigError(f"{alias.source.locate('template')}: {problem}") from None
        self._used = {self._position(argument) for argument in arguments_in(self._parts)}

    @property
    def has_commands(self) -> bool:
        return any(isinstance(part, Command) for part in self._parts)

    @property
    def usage(self) -> str:
        return " ".join(["roba", self._alias.name, *(f"<{name}>" for name in self._alias.args)])

    def taken_of(self, count: int) -> int:
        """How many of so many words are arguments. The rest follow as a paragraph."""
        return count if 0 in self._used else min(count, max([len(self._alias.args), *self._used]))

    def preview(self) -> str:
        def show(part: Part) -> str:
            if isinstance(part, Command):
                return f"$({''.join(map(show, part.pieces))})"
            if isinstance(part, Argument):
                return "<args...>" if part.name == "@" else f"<{part.name}>"
            return part

        return "".join(map(show, self._parts))

    def expand(self, words: Sequence[str], fill: Callable[[str], str], shell: Shell) -> str:
        """`fill` replaces {{VAR}} in what the user wrote. Nothing inserted is scanned again."""
        if missing := self._alias.args[len(words) :]:
            raise UsageError(f"the argument <{missing[0]}> is missing. Usage: {self.usage}")
        scripts = {p: self._script(p, words) for p in self._parts if isinstance(p, Command)}

        def render(part: Part) -> str:
            if isinstance(part, Command):
                output = shell(scripts[part], words, part.written)
                return re.sub(r"\r?\n\Z", "", output)
            if isinstance(part, Argument):
                return _chosen(words, self._position(part))
            return fill(part)

        taken = self.taken_of(len(words))
        paragraphs = "".join(map(render, self._parts)).rstrip(), fill(" ".join(words[taken:]))
        return "\n\n".join(filter(None, paragraphs))

    def _script(self, command: Command, words: Sequence[str]) -> str:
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
        """From 1. Zero stands for all the arguments."""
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
