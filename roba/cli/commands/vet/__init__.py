"""The `roba vet` group of commands."""

import click

from roba.cli.args.flags import VerbGroup
from roba.cli.commands.vet import (
    broker,
    dismiss,
    doctor,
    gate,
    post,
    review,
    reviewbench,
    runs,
    uploads,
)


class _ReviewByDefault(VerbGroup):
    """A group that runs `review` when no other subcommand is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        position = 0
        while position < len(args) and args[position] in ("-C", "--cwd", "--json"):
            position += 1 if args[position] == "--json" else 2
        if args[position : position + 1] and args[position] in self.commands:
            args = [args[position], *args[:position], *args[position + 1 :]]
        elif args or not ctx.resilient_parsing:
            args = ["review", *args]
        return super().parse_args(ctx, args)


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
