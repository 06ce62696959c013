"""Turn a batch's one prompt or alias, and its config, into the words and config of each input."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from roba.batch.inputs import Input, digest
from roba.config.option import Option
from roba.config.pool import Alias
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import COMMAND_LINE, Entry
from roba.errors import UsageError
from roba.prompt.compose import FILE_LIMIT, Words, names_stdin
from roba.prompt.template import Substitution, Template, parse_template
from roba.prompt.variables import Variables, names_in
from roba.suggest import did_you_mean
from roba.system.files import matching_files, read_text

FOR_ONE_RUN: list[Option[Any]] = [
    Settings.session_id,
    Settings.pick,
    Settings.detach,
    Settings.editor,
]
_RESUMING: list[Option[Any]] = [Settings.continue_, Settings.session]
_WRITTEN = (Settings.trace, Settings.patch_out)
_OWN_NAME = re.compile(r"\{\{(key|item)\}\}")
_NAME_LENGTH = 32
_VARIABLE_BYTES = 100_000


class BatchTask:
    """The prompt or alias that is run for every input.

    An input that it mentions nowhere is attached if it is a file, and else sent as if piped in.
    """

    def __init__(self, config: Config, words: Sequence[str], alias: Alias | None = None) -> None:
        self.config, self._words, self._alias = config, words, alias
        settings = config.settings
        if names_stdin(settings, Words(words, alias)):
            raise UsageError("a batch cannot read its prompt from stdin; pass it with -f FILE")
        self._template = Template(alias) if alias and alias.template else None
        parts = parse_template(alias.template or "") if alias else []
        texts = [*words, settings.prompt, *settings.attach, *self._files()]
        texts += [part for part in parts if isinstance(part, str)]
        commands = [*settings.setup, *settings.check]
        commands += [part.written for part in parts if isinstance(part, Substitution)]
        self._mentioned = {name for text in texts for name in names_in(text)}
        self._in_commands = {name for text in commands for name in names_in(text)}
        self._provided: set[str] = set()
        self._example: Input | None = None

    def _files(self) -> Iterator[str]:
        """Yield the text of the `--file`, `--prepend` and `--append` files."""
        settings = self.config.settings
        for option in (Settings.file, Settings.prepend, Settings.append):
            for path, source in settings.paths(option):
                yield read_text(path, FILE_LIMIT, source.error)

    def notice(self, given: Input) -> None:
        """Record which variables an input provides. Call it with every input before any is run."""
        self._provided |= given.variables.keys() & (self._mentioned | self._in_commands)
        self._example = self._example or (None if given.problem else given)

    def require_valid_variables(self) -> None:
        """Refuse a `{{NAME}}` that is misspelt or in a command, before every input pays for it."""
        if names := sorted(self._provided & self._in_commands):
            raise UsageError(
                f"{{{{{names[0]}}}}} is not filled in a command, where an input's text would run. "
                'Write "$ROBA_ITEM" or "$ROBA_KEY" in a check or a setup, and ${NAME} in an alias.'
            )
        unknown = self._mentioned - self._provided - self.config.settings.vars.keys()
        for name in sorted(filter(str.isidentifier, unknown)) if self._example else []:
            hint = did_you_mean(name, self._example.variables if self._example else [])
            if hint or not (self._provided or self._template):
                raise UsageError(
                    f"no input has a value for {{{{{name}}}}}.{hint} "
                    f"To keep it as text, pass --var '{name}={{{{{name}}}}}'."
                )

    def warnings(self) -> Iterator[str]:
        """Yield a warning for each `{{ NAME }}` that stays text because of its spaces.

        It is no error, since a prompt may quote another program's template.
        """
        known = self._example.variables if self._example else {}
        for name in sorted(self._mentioned):
            if name not in known and name.strip() in known:
                yield f"{{{{{name}}}}} stays text; to fill it, write {{{{{name.strip()}}}}}"

    def words_for(self, given: Input) -> tuple[Words, Path | None]:
        """Return the words of this input's prompt, and the file to attach, if any."""
        values = {**self.config.settings.vars, **given.variables}
        if given.problem:
            raise UsageError(given.problem)
        if missing := sorted(self._provided - values.keys()):
            raise UsageError(f"the input has no field `{missing[0]}`; add it, or set it with --var")
        is_mentioned = not self._mentioned.isdisjoint(given.variables)
        words = self._words
        if self._template and self._alias:
            words = self._arguments(self._template, self._alias.args, given, values)
            is_mentioned |= len(words) > len(self._words)
        asked = Words(words, self._alias)
        if is_mentioned:
            return asked, None
        if given.is_file:
            return asked, self.config.settings.cwd / given.item
        return asked._replace(read_stdin=lambda _tick: given.item), None

    def _arguments(
        self, template: Template, names: Sequence[str], given: Input, values: dict[str, str]
    ) -> list[str]:
        """Return the alias's arguments: fields by name, then the typed words, then the item."""
        named = {names.index(name): given.variables[name] for name in names if name in given.fields}
        typed = list(self._words)
        if not given.fields and not any("item" in names_in(word) for word in typed):
            is_wanted = len(typed) < len(names) or "item" not in self._mentioned
            if is_wanted and template.taken_of(len(typed) + 1) > len(typed):
                typed.append("{{item}}")
        if named and (absent := [name for name in names if name not in given.fields][len(typed) :]):
            raise UsageError(f"the input has no field `{absent[0]}`, which the alias needs")
        # Words beyond the arguments are filled later, and nothing may be filled twice.
        taken = template.taken_of(len(typed) + len(named))
        fill, words = Variables(values, lambda text: text).fill, list[str]()
        while typed or len(words) in named:
            if len(words) in named:
                words.append(named[len(words)])
            else:
                words.append(fill(typed.pop(0)) if len(words) < taken else typed.pop(0))
        if any("\0" in word for word in words):
            raise UsageError("the input holds a NUL, which no argument of an alias can")
        return words


def require_many_can_run(settings: Settings) -> None:
    """Refuse the settings that only make sense for a single run."""
    for option in FOR_ONE_RUN:
        if settings.value(option):
            raise settings.error(option, " is for a single run, and not for a batch")
    for option in _RESUMING:
        if settings.value(option) and not settings.fork:
            raise settings.error(option, ": runs cannot share a session; add --fork, or --fresh")
    for option in _WRITTEN:
        if (path := settings.value(option)) and not _OWN_NAME.search(path):
            raise settings.error(option, " names one file for every run; put {{key}} in the name")


def config_for(config: Config, given: Input, attached: Path | None) -> Config:
    """Return the config of one input's run, with its variables, attachments and file names."""
    settings = config.settings
    variables = [Entry(pair, COMMAND_LINE) for pair in given.variables.items()]
    attachments = [_attachment(config, entry, given) for entry in settings.entries(Settings.attach)]
    if attached:
        if not os.path.isfile(attached):
            raise UsageError(f"there is no file {attached}")
        attachments.append(Entry(str(attached), COMMAND_LINE))
    told = {"ROBA_KEY": given.key, "ROBA_ITEM": given.variables["item"]}
    let_in = [Entry(name, COMMAND_LINE) for name in told if settings.sandbox]
    settings = settings.replacing(
        {
            Settings.vars: settings.entries(Settings.vars) + variables,
            Settings.attach: attachments,
            Settings.sandbox_env: settings.entries(Settings.sandbox_env) + let_in,
        }
    )
    environ = {**config.environ, **{k: v for k, v in told.items() if _fits_a_variable(v)}}
    return named_for(config._replace(settings=settings, environ=environ), given.key)


def named_for(config: Config, key: str) -> Config:
    """Return the config with a worktree, trace and patch file that are named after the key."""
    settings, name = config.settings, _file_name(key)
    for option in _WRITTEN:
        if path := settings.value(option):
            config = with_setting(config, option, _OWN_NAME.sub(name, path))
    if settings.worktree:
        worktree = _worktree(settings.text(Settings.worktree), key)
        config = with_setting(config, Settings.worktree, worktree)
    return config


def with_setting(config: Config, option: Option[Any], value: object) -> Config:
    """Return the config with one setting's value replaced, and its source kept."""
    entry = Entry(value, config.settings.source(option))
    return config._replace(settings=config.settings.replacing({option: [entry]}))


def _attachment(config: Config, entry: Entry, given: Input) -> Entry:
    """Fill the input's variables into an `--attach` pattern."""
    # An untrusted pattern was checked as written. Filled in, it could leave the project.
    if entry.source.file in config.trust.untrusted_files:
        return entry
    if names_in(entry.value).isdisjoint(given.variables):
        return entry
    pattern = Variables(given.variables, lambda text: text).fill(entry.value)
    if "\0" in pattern or not matching_files(pattern, config.settings.cwd):
        raise UsageError(f"{entry.source.locate('attach')}: no file matches {pattern}")
    return Entry(pattern, COMMAND_LINE)


def _worktree(asked: str, key: str) -> str:
    """Return the name of an input's worktree: stable if `-w` has a name, and else random."""
    if not asked:
        return f"{_stem(key)}-{os.urandom(4).hex()}"
    name = _file_name(key)
    return _OWN_NAME.sub(name, asked) if _OWN_NAME.search(asked) else f"{asked}-{name}"


def _file_name(key: str) -> str:
    """Return a name for a file or branch. A key that must be altered gets a hash appended."""
    return key if _stem(key) == key else f"{_stem(key)}-{digest(key).hex()[:8]}"


def _stem(key: str) -> str:
    return "-".join(re.findall(r"\w+", key[:1000], re.ASCII))[:_NAME_LENGTH].rstrip("-") or "key"


def _fits_a_variable(text: str) -> bool:
    """Return whether the text can be the value of an environment variable."""
    try:
        return "\0" not in text and len(os.fsencode(text)) <= _VARIABLE_BYTES
    except UnicodeEncodeError:
        return False
