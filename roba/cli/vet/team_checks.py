"""What `roba vet doctor` says of uploads and of the skill. It makes no request."""

from roba.cli.app import App
from roba.cli.checkup import Verdict
from roba.cli.skill import install_command
from roba.cli.vet.uploads import describe
from roba.errors import RobaError
from roba.skill import known_places
from roba.vet.config import Config
from roba.vet.records.store import Store
from roba.vet.upload.state import standing_of


def team_checks(app: App, config: Config | None) -> dict[str, Verdict]:
    """`config` is None if it did not load."""
    return ({"uploads": _uploads(app, config)} if config else {}) | {"skill": _skill(app)}


def _uploads(app: App, config: Config) -> Verdict:
    from roba.vet.upload.sending import require_ready

    upload = config.vet.upload
    runs = [standing_of(record) for record in Store(app.environ, app.console.warn).records()]
    summary = describe(upload, runs)
    try:
        if upload.enabled:
            require_ready(config, app.environ)
    except RobaError as error:
        return Verdict("warn", summary, str(error))
    if any(run.state == "pending" for run in runs):
        return Verdict("warn", summary, "Run `roba vet runs sync`.")
    return Verdict("ok", summary)


def _skill(app: App) -> Verdict:
    states = {place: place.state() for place in known_places(app.environ)}
    found = [f"{state} in {place.parent}" for place, state in states.items() if state != "missing"]
    for place in (place for place, state in states.items() if state == "outdated"):
        return Verdict("warn", "; ".join(found), f"Run `{install_command(place)}`.")
    return Verdict("ok", "; ".join(found) or "not installed; `roba skill install` adds it")
