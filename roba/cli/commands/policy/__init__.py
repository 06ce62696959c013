"""`roba policy`."""

from roba.cli.args.command import Group
from roba.cli.commands.policy import check, prove, sets, suggest

command = Group(
    commands=[check.check, prove.prove, sets.list_, sets.show, sets.test, suggest.suggest]
)
