"""`roba policy prove`."""

from roba.cli.app import App
from roba.config.resolve import Config
from roba.errors import PolicyError, RobaError
from roba.output.console import Console
from roba.prove.proof import Proof, prove
from roba.text import printable

_STYLES = {"leaked": "red", "blocked": "red", "open": "yellow"}


def report_proof(app: App, config: Config) -> int:
    """Returns the exit code."""
    proof = prove(config)
    if app.console.json:
        app.console.print_json(proof.as_json())
    else:
        _print(app.console, proof)
    if proof.counts["leaked"]:
        return PolicyError.exit_code
    return RobaError.exit_code if proof.counts["blocked"] else 0


def _print(console: Console, proof: Proof) -> None:
    console.print(f"claude {proof.claude}, with a scripted model that tries to:", "dim")
    for what, verdict, _ in proof.outcomes:
        console.print(f"  {verdict:8} {printable(what)}", _STYLES.get(verdict, ""))
    counts = (f"{count} {verdict}" for verdict, count in proof.counts.items())
    console.print(", ".join(each for each in counts if each not in ("0 open", "0 blocked")), "bold")
    if proof.stopped:
        console.print(printable(proof.stopped), "red")
    if proof.untried:
        console.print(printable(f"not tried: {', '.join(proof.untried)}"))
    for remedy in sorted({each.remedy for each in proof.outcomes if each.remedy}):
        console.print(f"open: an allowed program has its own powers; to confine it, pass {remedy}")
