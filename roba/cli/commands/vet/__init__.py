"""The `roba vet` group of commands."""

import click

from roba.cli.args.flags import VerbGroup
from roba.cli.commands.vet import (
    broker,
    dismiss,
    doctor,
    error_format,
    gate,
    post,
    review,
    reviewbench,
    runs,
    uploads,
)
from roba.cli.verbs import load_verb
from roba.version import __version__

_BORROWED = {("skill", "install"), ("skill", "status"), ("config", "init")}
"""Commands of roba itself that roast has too, and that therefore also work after `roba vet`."""


class _ReviewByDefault(VerbGroup):
    """A group that runs `review` when no other subcommand is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            args = error_format.apply(ctx.obj.console, args)
        if args == ["--version"]:
            ctx.obj.console.print(f"roba {__version__}")
            ctx.exit()
        position = 0
        while position < len(args) and args[position] in ("-C", "--cwd", "--json"):
            position += 1 if args[position] == "--json" else 2
        # `config` and `skill` alone are paths to review.
        is_borrowed = tuple(args[position : position + 2]) in _BORROWED
        if is_borrowed or (args[position : position + 1] and args[position] in self.commands):
            args = [args[position], *args[:position], *args[position + 1 :]]
        elif args or not ctx.resilient_parsing:
            args = ["review", *args]
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        is_borrowed = any(verb == cmd_name for verb, _ in _BORROWED)
        return load_verb(cmd_name) if is_borrowed else super().get_command(ctx, cmd_name)


runs.command.add_command(uploads.status)
runs.command.add_command(uploads.sync)
command = _ReviewByDefault(
    commands={
        "review": review.command,
        "dismiss": dismiss.command,
        "post": post.command,
        "doctor": doctor.command,
        "runs": runs.command,
        "gate": gate.command,
        "broker": broker.command,
        "reviewbench": reviewbench.command,
    }
)
review.command.epilog = "\b\nOther commands of `roba vet`:\n" + "\n".join(
    f"  {name:12} {other.get_short_help_str(62)}"
    for name, other in command.commands.items()
    if other is not review.command
)
