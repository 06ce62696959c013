"""`roba vet doctor`."""

from collections.abc import Iterator
from typing import Any

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.cli.commands.skill import install_command
from roba.cli.commands.vet import flags, gate
from roba.cli.commands.vet.review import progress_callback
from roba.config.settings import Settings
from roba.errors import RobaError
from roba.output.health import report_checks
from roba.output.health_check import HealthCheck
from roba.skill import known_places
from roba.system.git import git
from roba.vet.integrations.commit_hook import CommitHook
from roba.vet.records.store import RecordStore

_OPTIONS = (
    "config",
    "panel",
    "author_model",
    "request_timeout",
    "max_attempts",
    "shared_goose_home",
)


@click.command(
    cls=VerbCommand,
    settings=[Settings.json, Settings.plain],
    params=[*flags.option_flags(_OPTIONS), *flags.role_flags()],
)
@click.pass_obj
def command(app: App, /, **typed: Any) -> int:
    """Check the config, and try each role's model. Exit 1 on a failure."""
    from roba.vet.doctor import SetupCheck, check_uploads

    setup = SetupCheck(flags.options_from(typed), app.environ, progress_callback(app))
    setup.run()
    checks = setup.checks | dict(_git_checks(app))
    if setup.config:
        store = RecordStore(app.environ, app.console.warn)
        checks["uploads"] = check_uploads(setup.config, store, app.environ)
    checks["skill"] = check_skill(app)
    return report_checks(app.console, checks, roles=setup.roles)


def _git_checks(app: App) -> Iterator[tuple[str, HealthCheck]]:
    try:
        yield "git", HealthCheck("ok", git(app.cwd, "--version").strip())
        yield "gate", HealthCheck("ok", gate.describe(CommitHook(app.cwd, app.environ).status()))
    except RobaError as error:
        yield "git", HealthCheck("warn", str(error))


def check_skill(app: App) -> HealthCheck:
    """Check whether the Agent Skill is installed and up to date."""
    states = {place: place.state() for place in known_places(app.environ)}
    found = [f"{state} in {place.parent}" for place, state in states.items() if state != "missing"]
    if outdated := [place for place, state in states.items() if state == "outdated"]:
        return HealthCheck("warn", "; ".join(found), f"Run `{install_command(outdated[0])}`.")
    return HealthCheck("ok", "; ".join(found) or "not installed; `roba skill install` adds it")
