"""`roba vet runs status` and `sync`, and the upload that follows a review."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import click

from roba.cli.app import App
from roba.cli.args.command import Command
from roba.cli.commands.vet import flags
from roba.config.settings import Settings
from roba.errors import ConfigError, RobaError
from roba.text import counted, table
from roba.vet.config.options import Options
from roba.vet.config.tables import VetConfig, load_config
from roba.vet.config.upload import Upload
from roba.vet.records.store import Record, RecordStore
from roba.vet.result.review import Review
from roba.vet.upload.state import Standing, State, standing_of


@click.command(cls=Command, settings=[Settings.json], params=[*flags.option_flags(["config"])])
@click.pass_obj
def status(app: App, /, **typed: Any) -> None:
    """Say which runs are uploaded, and why any are not. It makes no request."""
    upload = load_config(flags.options_from(typed).config, app.environ).vet.upload
    runs = [standing_of(record) for record in RecordStore(app.environ, app.console.warn).records()]
    destination = upload.destination if upload.endpoint else None
    result = {"enabled": upload.enabled, "destination": destination, **tally(runs)}
    rows = [(run.run_id, run.state, run.location or run.error or "") for run in runs]
    lines = [table([("RUN", "STATE", "PLACE OR ERROR"), *rows])] if rows else []
    lines.append(describe(upload, runs))
    app.report(result | {"runs": [run._asdict() for run in runs]}, lambda: "\n".join(lines))


@click.command(cls=Command, settings=[Settings.json], params=[*flags.option_flags(["config"])])
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option("--include-existing", is_flag=True, help="Also those recorded with uploads off.")
@click.pass_obj
def sync(app: App, /, names: tuple[str, ...], include_existing: bool, **typed: Any) -> None:
    """Upload the pending runs, or the named ones, even while automatic uploads are off."""
    from roba.vet.upload.sending import require_ready

    config = _with_destination(app, flags.options_from(typed).config)
    require_ready(config, app.environ)
    store = RecordStore(app.environ, app.console.warn)
    named = {record.folder: record for record in map(store.find, names)}
    records = list(named.values()) or store.records()[::-1]
    wanted = ("pending", "local") if names or include_existing else ("pending",)
    due = [record for record in records if standing_of(record).state in wanted]
    _send_all(app, config, due)
    after = [standing_of(record) for record in records]
    summary = f"uploaded {counted(len(due), 'run')} to {config.vet.upload.destination}"
    if local := tally(after)["local"]:
        summary += f"; {local} recorded with uploads off would need --include-existing"
    sent = [standing_of(record)._asdict() for record in due]
    app.report({**tally(after), "runs": sent}, lambda: summary)


def _with_destination(app: App, named: Path | None) -> VetConfig:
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


def _send_all(app: App, config: VetConfig, records: Sequence[Record]) -> None:
    from roba.vet.upload.sending import send

    failures: list[RobaError] = []
    for record in records:
        try:
            send(record, config, app.environ)
        except RobaError as error:
            failures.append(error)
            if type(error) is not RobaError:
                break  # the key or the network would fail the others too
    if failures:
        runs = [standing_of(record) for record in records]
        left = sum(run.state != "uploaded" for run in runs)
        failure = type(failures[-1])(f"{left} of {len(runs)} not uploaded: {failures[-1]}")
        failure.details["runs"] = [run._asdict() for run in runs]
        raise failure


def tally(runs: Sequence[Standing]) -> dict[str, int]:
    return {state: sum(run.state == state for run in runs) for state in get_args(State)}


def describe(upload: Upload, runs: Sequence[Standing]) -> str:
    counts = ", ".join(f"{count} {state}" for state, count in tally(runs).items())
    place = f" for {upload.destination}" if upload.endpoint else ""
    return f"automatic uploads are {'on' if upload.enabled else 'off'}{place}; {counts}"


def upload_review(app: App, options: Options, review: Review, waits: bool = True) -> None:
    """If uploads are on. A failure is a warning at most."""
    try:
        config = load_config(options.config, app.environ)
        if not (review.run_id and config.vet.upload.enabled):
            return
        store = RecordStore(app.environ, lambda _: None)  # recording has warned already
        if not waits:
            _start_sync(app, config, store, review.run_id)
            return
        from roba.vet.upload.sending import send

        app.console.show_live("uploading the record")
        send(store.find(review.run_id), config, app.environ)
    except (RobaError, OSError) as problem:
        app.console.warn(f"not uploaded, and pending for `roba vet runs sync`: {problem}")


def _start_sync(app: App, config: VetConfig, store: RecordStore, run_id: str) -> None:
    """In a process that holds none of the caller's streams, and imports nothing from a checkout."""
    arguments = ["vet", "runs", "sync", f"--config={config.path.absolute()}", run_id]
    subprocess.Popen(
        [sys.executable, "-P", "-m", "roba", *arguments],
        cwd="/",
        env={**app.environ, "ROBA_RECORD_DIR": str(store.folder.parent)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
