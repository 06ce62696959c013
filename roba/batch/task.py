"""The one prompt or alias of a batch, and what it becomes for each input."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from roba.batch import digests
from roba.batch.inputs import Input, of_text
from roba.batch.run_config import named_for, require_many_can_run, with_setting
from roba.config.option import Option
from roba.config.pool import Alias
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.errors import RobaError, UsageError
from roba.prompt import wildcards
from roba.prompt.compose import FILE_LIMIT, Composer, Words, names_stdin
from roba.prompt.framing import UNTRACKED
from roba.prompt.template import Substitution, Template, parse_template
from roba.prompt.variables import Variables, names_in
from roba.run.plan import can_write
from roba.run.policy import is_withheld
from roba.run.run import Run
from roba.suggest import did_you_mean
from roba.system.files import read_text, real
from roba.system.git_index import GitIndex
from roba.system.process import Deadline
from roba.text import counted, listing

_NAME = re.compile(r"\w[\w-]*")
_GIT_CONTENT: list[Option[Any]] = [Settings.git_diff, Settings.git_diff_branch, Settings.git_log]
"""What a digest takes from git. The results file would change the status and the untracked list."""


class BatchTask:
    """The prompt or alias that is run for every input.

    An input that it mentions nowhere is attached if it is a file, and else sent as if piped in.
    """

    def __init__(self, config: Config, words: Sequence[str], alias: Alias | None = None) -> None:
        self.config, self._words, self._alias = config, words, alias
        settings = config.settings
        if names_stdin(settings, Words(words, alias)):
            raise UsageError("a batch cannot read its prompt from stdin; pass it with -f FILE")
        require_many_can_run(settings)
        self.plan = Run(named_for(config, "any"), lambda _: None).plan
        """The plan of a run with no input."""
        launch = self.plan.launch
        if launch.session.resume and settings.continue_:  # or a fork would be `-c`'s next
            self.config = with_setting(config, Settings.continue_, launch.session.resume)
        self.writes_in_place = can_write(launch.policy) and not settings.worktree
        """Whether the runs can change the one folder that they share."""
        self.warnings: list[str] = []
        self.notes: list[str] = []
        self._policy, self._is_withheld = launch.policy, partial(is_withheld, launch.policy)
        self._template = Template(alias) if alias and alias.template else None
        parts = parse_template(alias.template or "") if alias else []
        files = list(self._files())
        texts = [*words, settings.prompt, *settings.attach, *files]
        texts += [part for part in parts if isinstance(part, str)]
        commands = [*settings.setup, *settings.check]
        commands += [part.written for part in parts if isinstance(part, Substitution)]
        self._mentioned = {name for text in texts for name in names_in(text)}
        self._in_commands = {name for text in commands for name in names_in(text)}
        self._provided: set[str] = set()
        self._example: Input | None = None
        self._written = [words, alias and [alias.template, alias.args], files]

    @property
    def needed_names(self) -> set[str]:
        """The variables and alias arguments that only an input's fields can fill."""
        names = self._mentioned.union(self._alias.args if self._alias else ())
        return names - self.config.settings.vars.keys() - {"item", "key"}

    def matching(self, pattern: str, results: Path | None) -> Iterator[Input]:
        """Return an input for each file of an `--each` pattern, and note what it leaves out."""
        cwd, root = self.config.settings.cwd, self.config.pool.root
        matches = self._expand(pattern, cwd)

        def names(paths: Sequence[Path]) -> list[str]:
            return [str(p.relative_to(cwd) if p.is_relative_to(cwd) else p) for p in paths]

        own = results and real(results)
        paths = [p for p in matches.kept if not (own and p.name == own.name and real(p) == own)]
        if not paths:
            raise UsageError(f"--each: {matches.problem or f'no file matches {pattern}'}")
        self.warnings += [f"--each: {matches.warning}"] if matches.warning else []
        if ignored := names(matches.ignored):
            files = counted(len(ignored), "file")
            self.notes.append(f"--each: left out {files} that git ignores: {listing(ignored, 3)}")
        if withheld := names(matches.withheld):
            self.warnings.append(
                f"--each: left out {listing(withheld)}, which the policy withholds; "
                "to send a file, name it outright"
            )
        if root and self.config.settings.worktree:
            index = GitIndex(root, self.config.environ)
            if untracked := names([path for path in paths if not index.tracks(path)]):
                self.warnings.append(
                    f"--each: git does not track {listing(untracked)}, so a worktree has no copy"
                )
        return (of_text(name, is_file=True) for name in names(paths))

    def _expand(self, pattern: str, base: Path) -> wildcards.Matches:
        return wildcards.expand(pattern, base, self.config.environ, self._is_withheld)

    @cached_property
    def digest(self) -> digests.Digest:
        """The digests of the prompt and the policy. Use it once every input has been noticed."""
        settings = self.config.settings
        names = self._mentioned & settings.vars.keys()
        texts = [*self._written, {name: settings.vars[name] for name in names}]
        files = [path for path, _ in settings.paths(Settings.json_schema)]
        if not can_write(self._policy):  # runs that write may be meant to change these
            for pattern, source in settings.entries(Settings.attach):
                if not names_in(pattern):
                    files += self._expand(pattern, source.base or settings.cwd).kept
            parts = self._parts(settings.only(_GIT_CONTENT), Words(()))
            texts += [part for part in parts if not part.startswith(UNTRACKED)]
        policy = digests.policy_digest(settings, self._policy)
        return digests.Digest(digests.prompt_digest(settings, texts, files), policy, [])

    @cached_property
    def common_parts(self) -> list[str]:
        """The parts of the prompt with no input filled in, which runs may therefore share."""
        settings = self.config.settings
        fixed = [each for each in settings.entries(Settings.attach) if not names_in(each.value)]
        settings = settings.replacing(
            {Settings.attach: fixed, Settings.append: [], Settings.require_input: []}
        )
        parts = self._parts(settings, Words(() if self._template else self._words))
        opening = self._template.opening if self._template else ""
        return [*parts, Variables(settings.vars, lambda text: text).fill(opening).rstrip()]

    def _parts(self, settings: Settings, words: Words) -> Sequence[str]:
        """Return the parts of the prompt that these settings and words make."""
        tick = Deadline(self.config.settings.timeout).enforce
        config = self.config._replace(settings=settings)
        try:
            return Composer(config, self._is_withheld, tick, lambda _: None).compose(words).parts
        except RobaError:  # each run reports it
            return []

    def digest_of(self, given: Input, worktree: Path | None = None) -> str:
        """Return the digest of an input and its files, as they are here or in a worktree."""
        settings, root = self.config.settings, self.config.pool.root
        files = [settings.cwd / given.item] if given.is_file else []
        for pattern, source in settings.entries(Settings.attach):
            filled = Variables(given.variables, lambda text: text).fill(pattern)
            if filled != pattern and "\0" not in filled and not self.config.trust.distrusts(source):
                files += self._expand(filled, settings.cwd).kept
        if worktree and root:
            files = [worktree / _from_top(path, root) for path in files]
        return digests.input_digest(given, files)

    def as_seen_by_the_run(self, given: Input) -> Input:
        """Return the input with a file's path as its run needs it: from the top, in a worktree."""
        settings, root = self.config.settings, self.config.pool.root
        if not (given.is_file and settings.worktree and root):
            return given
        return given._replace(item=str(_from_top(settings.cwd / given.item, root)))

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
        """Refuse a `{{NAME}}` that no input has, or in a command, before anything is spent."""
        if names := sorted(self._provided & self._in_commands):
            raise UsageError(
                f"{{{{{names[0]}}}}} is not filled in a command, where an input's text would run. "
                'Write "$ROBA_ITEM" or "$ROBA_KEY" in a check or a setup, and ${NAME} in an alias.'
            )
        if not self._example:
            return
        known = self._example.variables
        for name in sorted(self._mentioned - self._provided - self.config.settings.vars.keys()):
            written, plain = f"{{{{{name}}}}}", name.strip()
            if plain in known:
                problem = f"{written} stays text; to fill it, write {{{{{plain}}}}}"
                if not self._provided:
                    raise UsageError(problem)
                self.warnings.append(problem)  # it may quote another program's template
            elif (hint := did_you_mean(name, known)) or _NAME.fullmatch(name):
                fields = [f"{{{{{each}}}}}" for each in known]
                raise UsageError(
                    f"no input has a value for {written}.{hint} The first has "
                    f"{listing(fields, 20)}. To keep it as text, pass --var '{name}={written}'."
                )

    def words_for(self, given: Input) -> tuple[Words, Path | None]:
        """Return the words of this input's prompt, and the file to attach, if any."""
        seen, variables = self.as_seen_by_the_run(given), self.config.settings.vars
        values = {**variables, **given.variables}
        if given.problem:
            raise UsageError(given.problem)
        if missing := sorted(self._provided - values.keys()):
            raise UsageError(f"the input has no field `{missing[0]}`; add it, or set it with --var")
        is_mentioned = not self._mentioned.isdisjoint(given.variables)
        asked = Words(self._words, self._alias)
        if self._template and self._alias:
            arguments = partial(self._arguments, self._template, self._alias.args)
            # The template's commands run where the user is, and not in the worktree.
            words = arguments(seen, values | seen.variables)
            asked = asked._replace(words=words, command_words=arguments(given, values))
            is_mentioned |= len(words) > len(self._words)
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


def _from_top(path: Path, root: Path) -> Path:
    """Return a path relative to the repository's top, or absolute if it lies outside."""
    path = real(path.parent) / path.name
    return path.relative_to(root) if path.is_relative_to(root) else path
