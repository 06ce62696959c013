"""The click classes of the verbs. Each takes `-C`, and the settings that it names."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import click

from roba.cli.args import flags
from roba.config.option import Option
from roba.config.settings import Settings
from roba.errors import ConfigError


def completing(table: str) -> Callable[[click.Context, click.Parameter, str], Any]:
    """Completes an argument with the names of the profiles or of the aliases."""

    def complete(context: click.Context, _param: click.Parameter, start: str) -> Any:
        from roba.cli.args.completers import names_in

        return names_in(table, context, start)

    return complete


class Command(click.Command):
    def __init__(self, *args: Any, settings: Sequence[Option[Any]] = (), **details: Any) -> None:
        super().__init__(*args, **details)
        self.params += flags.params([*settings, Settings.cwd_])

    def invoke(self, ctx: click.Context) -> Any:
        app = ctx.obj
        app.accept(flags.typed(ctx))
        # Whoever has an alias of this name meant to call that. Many verbs need no sound config.
        with contextlib.suppress(ConfigError):
            if app.pool.alias(ctx.find_root().command.name):
                app.warn_of_shadowing()
        return super().invoke(ctx)


class Group(click.Group):
    command_class = Command
    group_class = type

    def __init__(self, *args: Any, **details: Any) -> None:
        super().__init__(*args, **details)
        self.params += flags.params([Settings.cwd_])
