"""`roba policy`."""

from roba.cli.args.flags import VerbGroup
from roba.cli.commands.policy import check, prove, sets, suggest

command = VerbGroup(
    commands=[check.check, prove.prove, sets.list_, sets.show, sets.test, suggest.suggest]
)
