"""`roba policy`."""

from roba.cli.args.command import Group
from roba.cli.commands.policy import check, sets, suggest

command = Group(
    commands=[
        check.check,
        check.prove,
        sets.list_,
        sets.show,
        sets.test,
        suggest.suggest,
    ]
)
