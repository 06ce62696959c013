"""`roba vet broker`."""

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.system.extras import require_extra


@click.command(cls=VerbCommand)
@click.pass_obj
def command(app: App) -> None:
    """Serve presigned uploads, set up by ROBA_BROKER_* variables.

    It authenticates nobody: put it behind a proxy that checks the bearer token and sets the header
    that ROBA_BROKER_PRINCIPAL_HEADER names. It also needs ROBA_BROKER_SIGNING_KEY,
    ROBA_BROKER_S3_ENDPOINT and ROBA_BROKER_S3_BUCKET, and listens on 127.0.0.1:8080 unless
    ROBA_BROKER_LISTEN_ADDRESS says otherwise.
    """
    require_extra("broker", "the broker")
    from roba.vet.broker.serving import serve

    serve(app.environ, app.console.note, app.console.warn)
