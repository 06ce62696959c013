"""`roba completions`, and the answers to a shell that is completing."""

import contextlib
import os
from collections.abc import Iterable

import click
from click.shell_completion import CompletionItem, get_completion_class, shell_complete

from roba.cli import flags, parser
from roba.cli.app import App
from roba.cli.command import Command
from roba.cli.main import COMPLETION_VARIABLE
from roba.cli.verbs import VERBS, load_verb
from roba.config.option import Option
from roba.config.pool import Pool, load_pool
from roba.errors import RobaError
from roba.output.text import one_line

_PATH_KINDS = {"PATH": "file", "FILE": "file", "GLOB": "file", "DIR": "dir"}


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_obj
def command(app: App, shell: str) -> None:
    """Print the script that completes flags, verbs, aliases, profiles and session names.

    \b
      eval "$(roba completions bash)"    # in ~/.bashrc
      eval "$(roba completions zsh)"     # in ~/.zshrc, after compinit
      roba completions fish | source     # in ~/.config/fish/config.fish
    """
    completer = get_completion_class(shell)
    assert completer
    app.console.print(completer(click.Group(), {}, "roba", COMPLETION_VARIABLE).source())


class _Root(click.Group):
    """The whole command line as one click tree, which only completion needs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*VERBS, *_usable(_pool(ctx).names("alias"))})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in VERBS:
            return load_verb(cmd_name)
        alias = _pool(ctx).alias(cmd_name)
        summary = one_line(alias.description, 60) if alias else ""
        return click.Command(cmd_name, params=parser.run_command().params, short_help=summary)


def complete(app: App, instruction: str) -> int:
    options = [param for param in parser.run_command().params if isinstance(param, click.Option)]
    root = _Root("roba", params=list(options), add_help_option=False)
    return shell_complete(root, {"obj": app}, "roba", COMPLETION_VARIABLE, instruction)


def values_of(option: Option, context: click.Context, start: str) -> list[CompletionItem]:
    if option.metavar in _PATH_KINDS:
        return [CompletionItem(start, type=_PATH_KINDS[option.metavar])]
    names = {"profile": _pool(context).names("profile"), "session": _pool(context).sessions()}
    return _items(names.get(option.key, option.kind.choices), start)


def names_in(table: str, context: click.Context, start: str) -> list[CompletionItem]:
    return _items(_pool(context).names(table), start)


def _items(names: Iterable[str], start: str) -> list[CompletionItem]:
    return [CompletionItem(name) for name in _usable(names) if name.startswith(start)]


def _usable(names: Iterable[str]) -> list[str]:
    """A clone chooses these names, and a shell may put them on the command line unquoted."""
    return [name for name in names if all(c.isalnum() or c in "-_." for c in name)]


def _pool(context: click.Context) -> Pool:
    """A broken config must not spoil the prompt, so it only leaves the starters."""
    app: App = context.obj
    folder = context.meta.get(flags.__name__, {}).get("cwd", "")
    with contextlib.suppress(RobaError, OSError):
        return load_pool(app.cwd / os.path.expanduser(folder), app.environ)
    return Pool(app.cwd, None, app.cwd, [])
