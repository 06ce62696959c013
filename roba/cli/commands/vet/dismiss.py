"""`roba vet dismiss`."""

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.config.settings import Settings
from roba.errors import conflict
from roba.vet.change.repository import GitRepository
from roba.vet.records.dismissals import PATH, dismiss, unpacked_finding
from roba.vet.records.history import History

_WHEN_IT_COUNTS = (
    "It counts here until you commit it, and for everyone once it is merged.\n"
    "In between only the commit hook heeds it: a change may not excuse itself."
)


@click.command(cls=VerbCommand, settings=[Settings.json])
@click.argument("name", metavar="ID")
@click.option("--reason", required=True, metavar="TEXT", help="Why the finding is false.")
@click.option("--from", "source", metavar="REPORT", help="Look in this --json report, or run.")
@click.option(
    "--finding", "packed", metavar="DATA", help="The finding, as a posted summary has it."
)
@click.pass_obj
def command(app: App, name: str, reason: str, source: str | None, packed: str | None) -> None:
    """Record a false finding, so that it fails no review.

    ID is as a report shows it, such as R-1a2b3c4d. For a review that was made elsewhere, copy the
    whole command from the pull request's summary. The entry in .roba/dismissed.toml counts in this
    checkout while it is uncommitted, and for everyone once it is merged.
    """
    repository = GitRepository(app.cwd, app.environ)
    if packed and source:
        raise conflict("--finding", "--from")
    history = History(repository, app.environ)
    finding = unpacked_finding(packed, name) if packed else history.finding(name, source)
    is_added = dismiss(repository.root, finding, reason)
    facts = finding.model_dump(mode="json", include={"alias", "severity", "title", "file"})
    outcome = "is dismissed in" if is_added else "was already dismissed in"
    said = f"{finding.alias} ({finding.severity}: {finding.title}) {outcome} {PATH}"
    app.report(
        facts | {"path": str(repository.root / PATH), "added": is_added},
        lambda: f"{said}\n{_WHEN_IT_COUNTS}",
    )
