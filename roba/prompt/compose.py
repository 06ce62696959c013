"""The prompt, gathered from all its sources in a fixed order."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.option import Option
from roba.config.pool import Alias
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import COMMAND_LINE, Source
from roba.config.widening import Widening
from roba.errors import RobaError, UsageError
from roba.prompt.framing import UNTRACKED, WITHHELD, fenced, joined
from roba.prompt.git_context import Git
from roba.prompt.message import (
    FILE_LIMIT,
    PROMPT_LIMIT,
    SLASH_COMMAND,
    Image,
    Prompt,
    SizeCounter,
    output_of,
    require_size_within_limit,
    size_of,
)
from roba.prompt.omissions import Omissions
from roba.prompt.variables import Variables
from roba.system.files import read_text
from roba.system.process import Tick, shell
from roba.text import listing

__all__ = ["FILE_LIMIT", "PROMPT_LIMIT", "Composer", "Words", "names_stdin"]

_LISTED_FILES = 200
_STDIN = "-"


class Words(NamedTuple):
    """What the user asked: a prompt, or the arguments of an alias."""

    words: Sequence[str] = ()
    alias: Alias | None = None
    read_stdin: Callable[[Tick], str] | None = None
    """None if nothing is piped in."""
    edit: Callable[[], str] | None = None
    command_words: Sequence[str] | None = None
    """The arguments as the template's commands get them, if they differ from `words`."""

    @property
    def are_arguments(self) -> bool:
        return bool(self.alias and self.alias.template)


class Composer:
    """Builds one prompt from the user's words, files, stdin, attachments and git."""

    def __init__(
        self,
        config: Config,
        is_withheld: Callable[[Path], bool],
        tick: Tick,
        warn: Callable[[str], None],
    ) -> None:
        """Set up for one prompt. `is_withheld` says whether the policy hides a file."""
        self._omissions = Omissions(config, is_withheld, warn)
        self._has_input = False
        """Whether anything but a template's own text and git's output has been gathered."""
        self._config, self._settings = config, config.settings
        self._tick, self._warn = tick, warn
        self._size = SizeCounter()
        self._variables = Variables(config.settings.vars, self._size.counted)

    def compose(self, asked: Words) -> Prompt:
        """Gather every source and return the prompt. Its text is empty if none gave anything."""
        # Whatever can fail at once comes before the wait for stdin, and git comes after it,
        # since the command that feeds the pipe may still be changing files. The editor comes
        # last, so that no failure here costs the user what they typed.
        before, after = self._files(Settings.prepend), self._files(Settings.append)
        main = self._main(asked)
        piped = asked.read_stdin(self._tick) if asked.read_stdin else ""
        if names_stdin(self._settings, asked) and not piped.strip():
            raise UsageError("the prompt is `-`, but stdin is empty; pipe the prompt in")
        attached, images = self._attachments()
        self._has_input |= bool(piped.strip() or attached or asked.edit)
        context = [*attached, *self._git()]
        if self._settings.require_input and not (self._has_input or context):
            name = f"`roba {asked.alias.name}`" if asked.alias else "this run"
            raise UsageError(
                f"{name} got nothing to work on, and require_input is on. Check its arguments, "
                "or pipe the input in; a failing command's messages need `2>&1 |`."
            )
        if names := self._omissions.withheld:
            context.append(fenced(WITHHELD, listing([*dict.fromkeys(names)], _LISTED_FILES, "\n")))
        if asked.edit:
            main = joined([main, self._variables.fill(asked.edit())])
        if not main.strip():
            main, piped = piped, ""
        ending = joined([main, *after])
        sources = [*before, piped, *context, main, *after]
        parts = [_decoded(text.rstrip()) for text in sources if text.strip()]
        prompt = joined(parts)
        command = ending if self._settings.slash_commands and SLASH_COMMAND.match(main) else ""
        require_size_within_limit(size_of(prompt) + sum(image.size for image in images))
        if names := sorted(self._variables.unfilled)[:10]:
            unfilled = ", ".join(f"{{{{{name}}}}}" for name in names)
            self._warn(f"no value for {unfilled}; set one with --var {names[0]}=VALUE")
        if asked.alias and asked.are_arguments:
            main = " ".join([asked.alias.name, *asked.words])
        return Prompt(prompt, images, _decoded(main), _decoded(command), parts)

    def _main(self, asked: Words) -> str:
        """Return the request itself: the typed words, the prompt file or the expanded alias."""
        fill = self._variables.fill
        typed = fill(self._prompt_file() or _unless_stdin(self._settings.prompt))
        if not (asked.alias and asked.are_arguments):
            return joined([fill(_unless_stdin(" ".join(asked.words))), typed])
        from roba.prompt.template import Template

        template, source = Template(asked.alias), asked.alias.source
        if template.has_commands and source.file in self._config.trust.untrusted_files:
            self._config.require_trust(Widening("template", source))
        self._has_input = bool(typed) or template.taken_of(len(asked.words)) < len(asked.words)
        run = partial(self._run, asked.command_words or asked.words)
        return joined([template.expand(asked.words, fill, run), typed])

    def _prompt_file(self) -> str:
        path, error = self._settings.path(Settings.file), self._settings.source(Settings.file).error
        if not path or self._settings.file == _STDIN:
            return ""
        if not (text := read_text(path, FILE_LIMIT, error, self._tick)).strip():
            raise error(f"{path} is empty; write the prompt in it")
        return text

    def _files(self, option: Option[Sequence[str]]) -> list[str]:
        return [
            self._variables.fill(self._read(option.key, path, source))
            for path, source in self._settings.paths(option)
        ]

    def _read(self, key: str, path: Path, source: Source) -> str:
        try:
            text = read_text(path, FILE_LIMIT, source.error, self._tick)
        except source.error as problem:
            raise source.error(f"{source.locate(key)}: {problem}") from None
        return self._size.counted(text)

    def _attachments(self) -> tuple[list[str], list[Image]]:
        if not self._settings.attach:
            return [], []
        from roba.prompt.attachments import Attachments

        attachments = Attachments(self._config, self._size, self._tick, self._omissions)
        attachments.gather()
        return attachments.parts, attachments.images

    def _git(self) -> Iterator[str]:
        settings, cwd, environ = self._settings, self._settings.cwd, self._config.environ
        readers: list[Option[Any]] = [Settings.git_diff, Settings.git_log, Settings.git_status]
        if not (wanted := [option for option in readers if settings.value(option)]):
            return
        if not (root := self._config.pool.root):
            raise settings.error(wanted[0], f" needs a git repository, and {cwd} is in none")
        here, whole = Git(cwd, environ, self._tick), Git(root, environ, self._tick)
        if settings.git_diff:
            yield from self._changes(whole)
        if settings.git_log and (log := here.recent_commits(settings.git_log)):
            yield fenced(f"git log -n {settings.git_log}:", log)
        elif settings.git_log and settings.source(Settings.git_log) == COMMAND_LINE:
            raise UsageError("--git-log: there is no commit yet; leave the flag out")
        if settings.git_status and (status := here.short_status()):
            yield fenced("git status:", status)

    def _changes(self, git: Git) -> Iterator[str]:
        """Yield the diff, and the names of the untracked files, whose text may be a secret."""
        label, whole, untracked = "git diff:", git.uncommitted_diff(), git.untracked_files()
        diff = self._omissions.readable_diff(whole, "the git diff")
        if not diff.strip() and self._settings.git_diff_branch:
            base, committed = git.branch_diff()
            label = f"git diff {base}...HEAD:"
            diff = self._omissions.readable_diff(committed, "the git diff")
        if diff.strip():
            yield fenced(label, diff, "diff")
        else:
            self._report_empty_diff(is_withheld=bool(whole), has_new_files=bool(untracked))
        if names := [os.path.relpath(path, self._settings.cwd) for path in untracked]:
            yield fenced(UNTRACKED, listing(names, _LISTED_FILES, "\n"))
            self._warn(
                f"the git diff leaves out what is untracked: {listing(names)}; "
                "include a file with `git add -N` or --attach"
            )

    def _report_empty_diff(self, is_withheld: bool, has_new_files: bool) -> None:
        """End the run or warn. A profile's diff is dispensable where the user gave other input."""
        source = self._settings.source(Settings.git_diff)
        problem = "the git diff is empty: no tracked file differs from the last commit"
        if is_withheld:
            problem = f"the git diff is empty without {listing(self._omissions.withheld)}"
        elif self._settings.git_diff_branch:
            problem += ", and the branch has no changes of its own"
        if has_new_files or (self._has_input and not source.is_flags_or_variables):
            self._warn(problem)
        else:
            remedy = "; pipe in the diff that you mean, or pass --no-git-diff"
            self._omissions.missing(Settings.git_diff, source, problem + remedy)

    def _run(self, arguments: Sequence[str], script: str, label: str) -> str:
        """Run a template's `$(...)`, and return its output without the diffs of withheld files."""
        label = re.sub(r"(?s)^(.{60}).{4,}", r"\1...", " ".join(label.split()))
        with shell(script, arguments, self._settings.cwd, self._config.environ) as child:
            output = output_of(child, self._tick, f"the output of `{label}`")
            if child.status:
                reason = f": {child.stderr[-2000:]}" if child.stderr else ""
                raise RobaError(
                    f"the template's `{label}` ended with status {child.status}{reason}"
                )
        text = self._omissions.readable_diff(output.decode(errors="replace"), f"`{label}`")
        self._has_input |= bool(text.strip())
        return self._size.counted(text)


def names_stdin(settings: Settings, asked: Words) -> bool:
    """Return whether the prompt was given as `-`, which means that it is on stdin."""
    is_dash = list(asked.words) == [_STDIN] and not asked.are_arguments
    return is_dash or _STDIN in (settings.prompt, settings.file)


def _unless_stdin(text: str) -> str:
    return "" if text == _STDIN else text


def _decoded(text: str) -> str:
    """Decode as UTF-8 the bytes of an argument that Python kept as lone surrogates."""
    return re.sub(
        "[\udc80-\udcff]+",
        lambda run: run[0].encode(errors="surrogateescape").decode(errors="replace"),
        text,
    )
