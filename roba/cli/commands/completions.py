"""`roba completions`, and the answers to a shell that is completing."""

import contextlib
import os
import re
from collections.abc import Mapping
from itertools import islice

import click
from click.shell_completion import BashComplete, CompletionItem, FishComplete, ZshComplete

from roba.cli.app import App
from roba.cli.args import flags, parser
from roba.cli.args.command import Command
from roba.cli.main import COMPLETION_VARIABLE
from roba.cli.verbs import VERBS, load_verb
from roba.config.option import Option
from roba.config.pool import Pool, load_pool
from roba.errors import RobaError, UsageError
from roba.sessions.store import Store, slug_of
from roba.text import one_line

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
_RECENT_SESSIONS = 10
_PATH_KINDS = {"PATH": "file", "FILE": "file", "GLOB": "file", "DIR": "dir"}


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_obj
def command(app: App, shell: str) -> None:
    """Print the script that completes flags, verbs, aliases, profiles and session names.

    \b
      eval "$(roba completions bash)"    # in ~/.bashrc
      eval "$(roba completions zsh)"     # in ~/.zshrc, after compinit
      roba completions fish | source     # in ~/.config/fish/config.fish
    """
    app.console.print(_SHELLS[shell](click.Group(), {}, "roba", COMPLETION_VARIABLE).source())


class _Root(click.Group):
    """The whole command line as one click tree, which only completion needs."""

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Click's own would import every verb for its summary."""
        summaries = {alias.name: alias.description for alias in _pool(ctx).aliases()} | VERBS
        return _items(summaries, incomplete) + click.Command.shell_complete(self, ctx, incomplete)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """After an alias or a prompt come the flags of a run."""
        return load_verb(cmd_name) if cmd_name in VERBS else parser.run_command()


def complete(app: App, instruction: str) -> int:
    options = [param for param in parser.run_command().params if isinstance(param, click.Option)]
    root = _Root("roba", params=list(options), add_help_option=False)
    shell = instruction.removesuffix("_complete")
    if shell not in _SHELLS or "COMP_WORDS" not in app.environ:
        return UsageError.exit_code
    completer = _SHELLS[shell](root, {"obj": app}, "roba", COMPLETION_VARIABLE)
    words, start = completer.get_completion_args()
    # Bash makes three words of `--flag=value`. The others replace it whole.
    flag = "".join(start.partition("=")[:2]) if start.startswith("-") and "=" in start else ""
    for item in completer.get_completions([word for word in words if word != "="], start):
        item.value = flag + item.value
        if item.help and shell == "fish":  # click's script ends the text at a comma
            item.help = item.help.replace(",", "")
        app.console.print(completer.format_completion(item))
    return 0


def values_of(option: Option, context: click.Context, start: str) -> list[CompletionItem]:
    if option.metavar in _PATH_KINDS:
        return [CompletionItem(start, type=_PATH_KINDS[option.metavar])]
    if option.key == "continue":
        return _items(_recent_sessions(context), start)
    if option.key == "session":
        return _items(_pool(context).sessions(), start)
    if option.key == "profile":
        return names_in("profile", context, start)
    return _items(dict.fromkeys(option.kind.choices, ""), start)


def names_in(table: str, context: click.Context, start: str) -> list[CompletionItem]:
    return _items(dict.fromkeys(_pool(context).names(table), ""), start)


def sessions_for(context: click.Context, start: str) -> list[CompletionItem]:
    return _items(_pool(context).sessions() | _recent_sessions(context), start)


def _recent_sessions(context: click.Context) -> dict[str, str]:
    from roba.sessions.summary import summaries

    with contextlib.suppress(RobaError):
        logs = Store(context.obj.environ).logs(slug_of(_pool(context).cwd))
        return {log.id[:8]: each.label for log, each in islice(summaries(logs), _RECENT_SESSIONS)}
    return {}


def _items(summaries: Mapping[str, str], start: str) -> list[CompletionItem]:
    """A clone chooses these names, and a shell may put them on the command line unquoted."""
    return [
        CompletionItem(name, help=one_line(summary, 60) or None)
        for name, summary in summaries.items()
        if name.startswith(start) and re.fullmatch(r"\w[\w.-]*", name)
    ]


def _pool(context: click.Context) -> Pool:
    """A broken config must not spoil the prompt, so it only leaves the starters."""
    app: App = context.obj
    folder = context.meta.get(flags.__name__, {}).get("cwd", "")
    with contextlib.suppress(RobaError, OSError):
        return load_pool(app.cwd / os.path.expanduser(folder), app.environ)
    return Pool(app.cwd, None, app.cwd, [])
