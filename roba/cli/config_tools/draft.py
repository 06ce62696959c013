"""Have claude draft config. A draft is offered only if it passes the real parser and the lint."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from roba.cli.app import App
from roba.cli.args.flags import BARE
from roba.cli.verbs import VERBS
from roba.config import document
from roba.config.merged import as_toml
from roba.config.option import Use
from roba.config.options import options_for
from roba.config.pool import FILE_NAME, SETS, ConfigFile, Pool
from roba.errors import ConfigError, UnusableError, UsageError
from roba.prompt.message import Prompt
from roba.system.files import require_writable


def draft_options(help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return the decorator that adds `--write [PATH]` to a command."""
    return click.option("--write", is_flag=False, flag_value=BARE, metavar="[PATH]", help=help)


def path_to_write(app: App, write: str | None, usual: Path) -> Path:
    """Return the path that `--write` names, or `usual` if it names none."""
    return usual if write is None or write == BARE else app.cwd / os.path.expanduser(write)


class ConfigDrafter:
    """Asks claude for a profile, an alias or a whole config file, and writes it if told to."""

    def __init__(self, app: App, kind: str, write: str | None) -> None:
        """Check where to write. `kind` is `profile`, `alias`, or `config` for a whole file."""
        self._app, self._kind = app, kind
        usual = app.cwd / FILE_NAME if kind == "config" else app.pool.user_file
        self._path = path_to_write(app, write, usual)
        self._writes = write is not None
        self._taken = [*app.pool.names(kind), *(VERBS if kind == "alias" else ())]
        if self._writes:
            if self._path.suffix != ".toml":  # most likely, the flag took the description
                raise UsageError(f"--write needs a .toml file, not `{write}`; put TEXT before it")
            require_writable(self._path, UsageError)
            if kind == "config" and os.path.lexists(self._path):
                raise self._exists()

    def make(self, wish: str) -> None:
        """Draft the config that `wish` describes, then check, print and perhaps write it."""
        from roba.cli.config_tools.lint import risks_in
        from roba.config.editing import rewrite

        if not wish.strip() and self._kind != "config":
            raise UsageError(f"say what the {self._kind} should do")
        text = self._ask(wish)
        try:
            file = self._checked(text)
        except ConfigError as problem:
            self._app.console.note(text, "dim")
            raise UnusableError(f"{problem}\nNothing was written. Try again.") from None
        text = text.strip() if self._kind == "config" else as_toml(file.data)
        self._app.console.print(text)
        for risk in risks_in(file, self._pool_with(file)):
            self._app.console.warn(f"unsafe: {risk}")
        if self._writes:
            rewrite(self._path, lambda old: self._added(old, text, file.data))
            self._app.console.note(f"wrote {self._path}")

    def _ask(self, wish: str) -> str:
        from roba.output.code_blocks import code_blocks
        from roba.output.progress import Progress
        from roba.prompt.jinja import Page
        from roba.run.run import Run

        # Whatever else is configured, a draft is one read-only run.
        console, config = self._app.console, self._app.config().only(options_for(Use.DRAFTS))
        prompt = Page(Path(__file__).with_name("draft.md.j2")).render(
            kind=self._kind,
            wish=wish,
            taken=self._taken,
            settings=document.SETTING_FIELDS,
            sets=self._app.pool.names(SETS),
            alias_fields=document.ALIAS_FIELDS,
        )
        run = Run(config, console.warn)
        text = run.execute(Prompt(prompt), Progress(console, config.settings)).text
        return code_blocks(text, "toml") or code_blocks(text, "") or text

    def _checked(self, text: str) -> ConfigFile:
        from roba.cli.config_tools.lint import problems_in

        data = document.validate(document.parse(text, "the draft"), "the draft")
        names = list(data.get(self._kind, ()))
        if self._kind != "config" and (len(data), len(names)) != (1, 1):
            raise ConfigError(f"the draft is not exactly one [{self._kind}.NAME] table")
        if not data or data.keys() & {"trusted", "trusted_powers"}:
            raise ConfigError("the draft is empty, or sets `trusted`")
        file = ConfigFile(self._path, data, in_project=self._path != self._app.pool.user_file)
        for finding in problems_in(file, self._pool_with(file), self._app.environ):
            if finding.severity == "error":
                raise ConfigError(f"the draft: {finding.message}")
        return file

    def _pool_with(self, file: ConfigFile) -> Pool:
        return self._app.pool._replace(files=[*self._app.pool.files, file])

    def _added(self, old: str, text: str, data: dict[str, Any]) -> str:
        """Return the file's text with the draft appended, or raise if its name is taken."""
        from roba.config.editing import appended

        if self._kind == "config" and old:
            raise self._exists()
        present = document.parse(old, self._path).get(self._kind, {})
        for name in data.get(self._kind, ()):
            if name in present:
                raise ConfigError(
                    f"{self._path} already has [{self._kind}.{name}]; rename the draft"
                )
        return appended(old, text)

    def _exists(self) -> ConfigError:
        return ConfigError(f"{self._path} exists; give --write another path, or leave it out")
