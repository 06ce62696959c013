"""`roba policy prove`."""

from typing import TYPE_CHECKING

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.cli.commands.policy.flags import POLICY_SETTINGS, trusted_config, under_alias
from roba.errors import PolicyError, RobaError
from roba.output.console import Console
from roba.text import printable

if TYPE_CHECKING:
    from roba.prove.proof import Proof

_STYLES = {"leaked": "red", "blocked": "red", "open": "yellow"}


@click.command(cls=VerbCommand, settings=POLICY_SETTINGS)
@under_alias
@click.pass_obj
def prove(app: App, alias_name: str | None) -> int:
    """Show that the policy holds with your claude. Exit 77 on a leak.

    A scripted model tries forbidden and allowed things on marker files in a scratch folder. It
    needs no account, and spends nothing.

    \b
      roba policy prove --profile review
      roba policy prove --full-auto --sandbox --deny-tool 'Read(.env)'
    """
    from roba.prove import proof as proving

    proof = proving.prove(trusted_config(app, alias_name))
    if app.console.json:
        app.console.print_json(proof.as_json())
    else:
        _print(app.console, proof)
    if proof.counts["leaked"]:
        return PolicyError.exit_code
    return RobaError.exit_code if proof.counts["blocked"] else 0


def _print(console: Console, proof: "Proof") -> None:
    console.print(f"claude {proof.claude}, with a scripted model that tries to:", "dim")
    for what, verdict, _ in proof.outcomes:
        console.print(f"  {verdict:8} {printable(what)}", _STYLES.get(verdict, ""))
    counts = (f"{count} {verdict}" for verdict, count in proof.counts.items())
    console.print(", ".join(each for each in counts if each not in ("0 open", "0 blocked")), "bold")
    if mechanism := proof.confinement["mechanism"]:
        console.print(f"confinement: {mechanism}, which leaves open:")
        for each in proof.confinement["open"]:
            console.print(printable(f"  {each}"))
    if proof.stopped:
        console.print(printable(proof.stopped), "red")
    if proof.untried:
        console.print(printable(f"not tried: {', '.join(proof.untried)}"))
    for remedy in sorted({each.remedy for each in proof.outcomes if each.remedy}):
        console.print(f"open: an allowed program can do that; to stop it, pass {remedy}")
