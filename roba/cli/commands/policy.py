"""`roba policy`."""

from roba.cli.args.command import Group
from roba.cli.commands import policy_check, policy_sets, policy_suggest

command = Group(
    commands=[
        policy_check.check,
        policy_check.prove,
        policy_sets.list_,
        policy_sets.show,
        policy_sets.test,
        policy_suggest.suggest,
    ]
)
