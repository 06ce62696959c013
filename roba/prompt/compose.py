"""The prompt, gathered from all its sources in a fixed order."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.option import Option
from roba.config.pool import Alias
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import Source
from roba.config.widening import Widening
from roba.errors import RobaError, UsageError
from roba.prompt import git_context
from roba.prompt.framing import fenced, joined
from roba.prompt.message import Prompt
from roba.prompt.variables import Variables
from roba.system.files import MIB, matching_files, read_text, real
from roba.system.process import Tick, shell

FILE_LIMIT = 10 * MIB
PROMPT_LIMIT = 32 * MIB
_STDIN = "-"


class Words(NamedTuple):
    """What the user asked: a prompt, or the arguments of an alias."""

    words: Sequence[str] = ()
    alias: Alias | None = None
    read_stdin: Callable[[Tick], str] | None = None
    """None if nothing is piped in."""
    edit: Callable[[], str] | None = None

    @property
    def are_arguments(self) -> bool:
        return bool(self.alias and self.alias.template)


class Composer:
    def __init__(self, config: Config, tick: Tick, warn: Callable[[str], None]) -> None:
        self._config, self._settings = config, config.settings
        self._tick, self._warn = tick, warn
        self._variables = Variables(config.settings.vars, self._counted)
        self._gathered = 0

    def compose(self, asked: Words) -> Prompt:
        """Its text is empty if no source gave anything."""
        # Whatever can fail at once comes before the wait for stdin, and git comes after it,
        # since the command that feeds the pipe may still be changing files. The editor comes
        # last, so that no failure here costs the user what they typed.
        before, after = self._files(Settings.prepend), self._files(Settings.append)
        main = self._main(asked)
        piped = asked.read_stdin(self._tick) if asked.read_stdin else ""
        if names_stdin(self._settings, asked) and not piped.strip():
            raise UsageError("the prompt is `-`, but stdin is empty; pipe the prompt in")
        context = [*self._attachments(), *self._git()]
        if asked.edit:
            main = joined([main, self._variables.fill(asked.edit())])
        if not main.strip():
            main, piped = piped, ""
        prompt = joined([*before, piped, *context, main, *after])
        _require_room(len(prompt))
        if names := sorted(self._variables.unfilled)[:10]:
            listing = ", ".join(f"{{{{{name}}}}}" for name in names)
            self._warn(f"no value for {listing}; set one with --var {names[0]}=VALUE")
        return Prompt(_decoded(prompt), asked=_decoded(main))

    def _counted(self, text: str) -> str:
        self._gathered += len(text)
        _require_room(self._gathered)
        return text

    def _main(self, asked: Words) -> str:
        fill = self._variables.fill
        typed = fill(self._prompt_file() or _unless_stdin(self._settings.prompt))
        if not (asked.alias and asked.are_arguments):
            return joined([fill(_unless_stdin(" ".join(asked.words))), typed])
        from roba.prompt.expansion import Template

        template, source = Template(asked.alias), asked.alias.source
        if template.has_commands and source.file in self._config.trust.untrusted_files:
            self._config.require_trust(Widening("template", source))
        return joined([template.expand(asked.words, fill, self._run), typed])

    def _prompt_file(self) -> str:
        path, error = self._settings.path(Settings.file), self._settings.source(Settings.file).error
        if not path or self._settings.file == _STDIN:
            return ""
        if not (text := read_text(path, FILE_LIMIT, error)).strip():
            raise error(f"{path} is empty; write the prompt in it")
        return text

    def _files(self, option: Option[Sequence[str]]) -> list[str]:
        return [
            self._variables.fill(self._read(option.key, path, source))
            for path, source in self._settings.paths(option)
        ]

    def _read(self, key: str, path: Path, source: Source) -> str:
        try:
            text = read_text(path, FILE_LIMIT, source.error)
        except source.error as problem:
            raise source.error(f"{source.locate(key)}: {problem}") from None
        return self._counted(text)

    def _attachments(self) -> Iterator[str]:
        cwd, seen = self._settings.cwd, set[Path]()
        for pattern, source in self._settings.entries(Settings.attach):
            paths = matching_files(pattern, source.base or cwd)
            if not paths:
                is_folder = os.path.isdir(source.path(pattern, cwd))
                hint = f"; for a folder's files, write '{Path(pattern, '**')}'" if is_folder else ""
                self._warn(f"{source.locate('attach')}: no file matches {pattern}{hint}")
            for path in paths:
                self._tick()
                if real(path) in seen:
                    continue
                seen.add(real(path))
                text = self._read("attach", path, source)
                is_near = path.is_relative_to(self._config.pool.root or cwd)
                yield fenced(f"File: {os.path.relpath(path, cwd) if is_near else path}", text)

    def _git(self) -> Iterator[str]:
        settings, cwd, environ = self._settings, self._settings.cwd, self._config.environ
        readers: list[Option[Any]] = [Settings.git_diff, Settings.git_log, Settings.git_status]
        for option in readers:
            if settings.value(option) and not self._config.pool.root:
                raise settings.error(option, f" needs a git repository, and {cwd} is in none")
        if settings.git_diff:
            if diff := git_context.uncommitted_diff(cwd, environ):
                yield fenced("git diff:", diff, "diff")
            else:
                self._warn("the git diff is empty: no tracked file differs from the last commit")
        count = settings.git_log
        if count and (log := git_context.recent_commits(cwd, environ, count)):
            yield fenced(f"git log -n {count}:", log)
        if settings.git_status and (status := git_context.short_status(cwd, environ)):
            yield fenced("git status:", status)

    def _run(self, script: str, arguments: Sequence[str], label: str) -> str:
        output, label = bytearray(), re.sub(r"(?s)^(.{60}).{4,}", r"\1...", " ".join(label.split()))
        with shell(script, arguments, self._settings.cwd, self._config.environ) as child:
            for chunk in child.output():
                self._tick()
                output += chunk
                _require_room(len(output))
            if child.status:
                reason = f": {child.stderr[-2000:]}" if child.stderr else ""
                raise RobaError(
                    f"the template's `{label}` ended with status {child.status}{reason}"
                )
        return self._counted(output.decode(errors="replace"))


def names_stdin(settings: Settings, asked: Words) -> bool:
    is_dash = list(asked.words) == [_STDIN] and not asked.are_arguments
    return is_dash or _STDIN in (settings.prompt, settings.file)


def _unless_stdin(text: str) -> str:
    return "" if text == _STDIN else text


def _decoded(text: str) -> str:
    """Python keeps the bytes of an argument that its locale cannot read as lone surrogates."""
    return re.sub(
        "[\udc80-\udcff]+",
        lambda run: run[0].encode(errors="surrogateescape").decode(errors="replace"),
        text,
    )


def _require_room(size: int) -> None:
    if size > PROMPT_LIMIT:
        raise UsageError(
            f"the prompt is longer than the limit of {PROMPT_LIMIT // MIB} MiB; send less"
        )
