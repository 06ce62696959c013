"""`roba vet runs status` and `sync`, and the upload that follows a review."""

from pathlib import Path
from typing import Any

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.cli.commands.vet import flags
from roba.config.settings import Settings
from roba.errors import ConfigError, RobaError
from roba.text import counted, table
from roba.vet.change.repository import repository_at
from roba.vet.config.tables import VetConfig, load_config
from roba.vet.records.store import RecordStore
from roba.vet.result.review import Review
from roba.vet.upload.state import describe, tally, upload_status


@click.command(cls=VerbCommand, settings=[Settings.json], params=[*flags.option_flags(["config"])])
@click.pass_obj
def status(app: App, /, **typed: Any) -> None:
    """Say which runs are uploaded, and why any are not. It makes no request."""
    upload = load_config(flags.options_from(typed).config, app.environ).vet.upload
    runs = [
        upload_status(record) for record in RecordStore(app.environ, app.console.warn).records()
    ]
    destination = upload.destination if upload.endpoint else None
    result = {"enabled": upload.enabled, "destination": destination, **tally(runs)}
    rows = [(run.run_id, run.state, run.location or run.error or "") for run in runs]
    lines = [table([("RUN", "STATE", "PLACE OR ERROR"), *rows])] if rows else []
    lines.append(describe(upload, runs))
    app.report(result | {"runs": [run._asdict() for run in runs]}, lambda: "\n".join(lines))


@click.command(cls=VerbCommand, settings=[Settings.json], params=[*flags.option_flags(["config"])])
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option("--include-existing", is_flag=True, help="Also those recorded with uploads off.")
@click.pass_obj
def sync(app: App, /, names: tuple[str, ...], include_existing: bool, **typed: Any) -> None:
    """Upload the pending runs, or the named ones, even while automatic uploads are off."""
    from roba.vet.upload import syncing

    config = _with_destination(app, flags.options_from(typed).config)
    store = RecordStore(app.environ, app.console.warn)
    named = [store.find(name, repository_at(app.cwd, app.environ)) for name in names]
    sent, considered = syncing.sync(store, named, include_existing, config, app.environ)
    summary = f"uploaded {counted(len(sent), 'run')} to {config.vet.upload.destination}"
    if local := tally(considered)["local"]:
        summary += f"; {local} recorded with uploads off would need --include-existing"
    app.report({**tally(considered), "runs": [run._asdict() for run in sent]}, lambda: summary)


def _with_destination(app: App, named: Path | None) -> VetConfig:
    """Load the config. If it has no upload endpoint, offer to install the team's, or raise."""
    config, console = load_config(named, app.environ), app.console
    if config.vet.upload.endpoint:
        return config
    is_new = console.is_attended and not named and not config.path.exists()
    if is_new and (url := console.ask("Your team's config URL, or Enter for none: ")):
        from roba.cli.config_tools.from_url import install_from

        install_from(app, url, config.path)
        return load_config(None, app.environ)
    raise ConfigError(
        f"{config.path} has no `vet.upload.endpoint`; set it, or run `roba config init --from URL`"
    )


def upload_record(app: App, config: VetConfig, review: Review, waits: bool = True) -> None:
    """Upload a review's record if uploads are on. A failure is only a warning."""
    if not (review.run_id and config.vet.upload.enabled):
        return
    from roba.vet.upload.syncing import upload_run

    try:
        app.console.show_live("uploading the record")
        upload_run(review.run_id, config, app.environ, waits)
    except (RobaError, OSError) as problem:
        app.console.warn(f"not uploaded, and pending for `roba vet runs sync`: {problem}")
