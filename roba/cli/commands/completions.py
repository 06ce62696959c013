"""`roba completions`, and the answers to a shell that is completing."""

import click
from click.shell_completion import BashComplete, CompletionItem, FishComplete, ZshComplete

from roba.cli.app import App
from roba.cli.args import flags
from roba.cli.args.completers import items, pool_of
from roba.cli.args.flags import VerbCommand
from roba.cli.verbs import COMPLETION_VARIABLE, VERBS, load_verb
from roba.errors import UsageError

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command(cls=VerbCommand)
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
        """Offer verbs, aliases and flags. Click's own method would import every verb."""
        summaries = {alias.name: alias.description for alias in pool_of(ctx).aliases()} | VERBS
        return items(summaries, incomplete) + click.Command.shell_complete(self, ctx, incomplete)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Return the verb's command, or a run's for an alias or a prompt."""
        return load_verb(cmd_name) if cmd_name in VERBS else flags.run_command()


def complete(app: App, instruction: str) -> int:
    """Print the completions that a shell asks for, and return the exit code."""
    options = [param for param in flags.run_command().params if isinstance(param, click.Option)]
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
