"""The state that every command starts from: the console, the environment and the config."""

import os
from collections.abc import Callable, MutableMapping
from functools import cached_property
from pathlib import Path
from typing import Any

from roba.cli.verbs import VERBS
from roba.config.pool import Pool, load_pool
from roba.config.resolve import Config, resolve
from roba.config.source import Layer
from roba.errors import UsageError
from roba.output.console import Console

TYPED = "roba.typed"
"""Where click's context collects the settings of a command line."""


class App:
    """One call of the command."""

    def __init__(self, environ: MutableMapping[str, str]) -> None:
        self.environ = environ
        self.console = Console(environ)
        self.typed: dict[str, Any] = {}
        """The settings on the command line."""

    def accept(self, typed: dict[str, Any]) -> None:
        """Take the settings of the command line, and change to the folder of `-C`."""
        self.typed = typed
        self.console.json = bool(typed.get("json"))
        self.console.plain |= bool(typed.get("plain"))
        if (folder := typed.get("cwd")) is not None:
            try:
                os.chdir(os.path.expanduser(folder))
            except OSError as cause:
                raise UsageError(f"-C: cannot enter `{folder}`: {cause.strerror}") from None
            self.environ["PWD"] = os.getcwd()

    @property
    def cwd(self) -> Path:
        try:
            return Path.cwd()
        except FileNotFoundError:
            raise UsageError("the working folder is gone; change to another, or pass -C") from None

    @cached_property
    def pool(self) -> Pool:
        return load_pool(self.cwd, self.environ)

    def config(self, alias: Layer | None = None) -> Config:
        """Resolve the config, with an alias's flags if given, and apply `quiet` and `plain`."""
        config = resolve(self.pool, self.environ, self.typed, alias)
        self.console.quiet = config.settings.quiet
        self.console.plain |= config.settings.plain
        return config

    def warn_of_shadowing(self) -> None:
        """Warn of each alias that a built-in verb hides."""
        for file in self.pool.files:
            for name in sorted(file.data.get("alias", {}).keys() & VERBS.keys()):
                self.console.warn(f"{file.path}: the built-in `{name}` hides that alias; rename it")

    def report(self, result: Any, text: Callable[[], str], if_empty: str = "") -> None:
        """Print a result as JSON or as `text()`. For an empty one, `if_empty` goes to stderr."""
        if self.console.json:
            self.console.print_json(result)
        elif result or not if_empty:
            self.console.print(text())
        else:
            self.console.note(if_empty)
