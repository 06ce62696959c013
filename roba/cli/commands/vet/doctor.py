"""`roba vet doctor`."""

from collections.abc import Iterator
from typing import Any

import click

from roba.cli.app import App
from roba.cli.args.command import Command
from roba.cli.commands.skill import install_command
from roba.cli.commands.vet import flags, gate, uploads
from roba.cli.commands.vet.review import progress
from roba.config.settings import Settings
from roba.errors import RobaError
from roba.output.health import HealthCheck, report_checks
from roba.skill import known_places
from roba.suggest import did_you_mean
from roba.system.git import git
from roba.text import counted
from roba.vet.config.options import Options
from roba.vet.config.roles import RoleResolver, Seat
from roba.vet.config.tables import VetConfig, load_config, settle
from roba.vet.integrations.commit_hook import CommitHook
from roba.vet.passes.prompting import Prompter
from roba.vet.passes.scheduler import Allowance, Hooks, Passes
from roba.vet.records.store import RecordStore
from roba.vet.runners import built_in
from roba.vet.upload.state import standing_of

_OPTIONS = (
    "config",
    "panel",
    "author_model",
    "request_timeout",
    "max_attempts",
    "shared_goose_home",
)
_NAMED_MODELS = 8


@click.command(
    cls=Command,
    settings=[Settings.json, Settings.plain],
    params=[*flags.option_flags(_OPTIONS), *flags.role_flags()],
)
@click.pass_obj
def command(app: App, /, **typed: Any) -> int:
    """Check the config, and try each role's model. Exit 1 on a failure."""
    checks: dict[str, HealthCheck] = {}
    roles: list[dict[str, Any]] = []
    given, notes = flags.options_from(typed), list[str]()
    config: VetConfig | None = None
    try:
        config = load_config(given.config, app.environ)
        options = settle(given, config, app.environ)
        Prompter(config)
        checks["config"] = _config(config)
        seats = RoleResolver(options, config, app.environ, notes.append).seats()
    except RobaError as error:
        checks["roles" if checks else "config"] = HealthCheck("fail", str(error))
    else:
        for role, seated in seats.items():
            for number, seat in enumerate(seated, 1):
                name = f"{role} {number}" if len(seated) > 1 else role
                roles.append(facts := seat.as_json())
                checks |= {f"{name}{of}": v for of, v in _seat(app, options, seat, facts)}
    if notes:
        checks["roles"] = checks.get("roles") or HealthCheck("warn", "; ".join(notes))
    checks.update(_surroundings(app))
    if config:
        checks["uploads"] = check_uploads(app, config)
    checks["skill"] = check_skill(app)
    return report_checks(app.console, checks, roles=roles)


def _config(config: VetConfig) -> HealthCheck:
    if not config.path.exists():
        return HealthCheck("ok", f"no {config.path}; the defaults apply")
    return HealthCheck("ok", f"{config.path}; profiles: {', '.join(config.inference) or 'none'}")


def _seat(
    app: App, options: Options, seat: Seat, facts: dict[str, Any]
) -> Iterator[tuple[str, HealthCheck]]:
    from roba.vet.passes.probe import listed_models

    place = f" at {seat.access.url}" if seat.access.url else ""
    profile = f", profile {seat.profile}" if seat.profile else ""
    setup = f"{seat.model} by {seat.protocol}{place}{profile}; credential: {seat.access.source}"
    yield "", HealthCheck("ok", setup.strip())
    if seat.access.url:
        try:
            facts["models"] = listed_models(seat, app.environ)
            yield " models", _listing(seat, facts["models"])
        except RobaError as error:
            yield " models", HealthCheck("warn", str(error))
    try:
        built_in.require_ready(seat, app.environ)
        yield " tools", _tool_loop(app, options, seat)
    except RobaError as error:
        yield " tools", HealthCheck("fail", str(error))


def _listing(seat: Seat, models: list[str]) -> HealthCheck:
    names = ", ".join(models[:_NAMED_MODELS]) + ", …" * (len(models) > _NAMED_MODELS)
    listing = f"{counted(len(models), 'model')}: {names}" if models else "it lists no model"
    if seat.model in models:
        return HealthCheck("ok", listing)
    return HealthCheck(
        "warn", listing, f"{seat.model} is not listed.{did_you_mean(seat.model, models)}"
    )


def _tool_loop(app: App, options: Options, seat: Seat) -> HealthCheck:
    from roba.vet.passes.probe import tool_loop

    job, word = tool_loop(seat)
    hooks = Hooks(lambda _: None, progress(app))
    passes = Passes(options, built_in.built_in(options), app.environ, hooks)
    (outcome,) = passes.run([job], Allowance(0, 0, passes.share_of_time_left(1)))
    if outcome.error:
        raise outcome.error
    if outcome.output and word in outcome.output.word:
        return HealthCheck("ok", "it called a tool, read the result and submitted")
    return HealthCheck("fail", "it submitted without the tool's result", "Choose another model.")


def _surroundings(app: App) -> Iterator[tuple[str, HealthCheck]]:
    try:
        yield "git", HealthCheck("ok", git(app.cwd, "--version").strip())
        yield "gate", HealthCheck("ok", gate.describe(CommitHook(app.cwd, app.environ).status()))
    except RobaError as error:
        yield "git", HealthCheck("warn", str(error))


def check_uploads(app: App, config: VetConfig) -> HealthCheck:
    """It makes no request."""
    from roba.vet.upload.sending import require_ready

    upload = config.vet.upload
    runs = [standing_of(record) for record in RecordStore(app.environ, app.console.warn).records()]
    summary = uploads.describe(upload, runs)
    try:
        if upload.enabled:
            require_ready(config, app.environ)
    except RobaError as error:
        return HealthCheck("warn", summary, str(error))
    if any(run.state == "pending" for run in runs):
        return HealthCheck("warn", summary, "Run `roba vet runs sync`.")
    return HealthCheck("ok", summary)


def check_skill(app: App) -> HealthCheck:
    states = {place: place.state() for place in known_places(app.environ)}
    found = [f"{state} in {place.parent}" for place, state in states.items() if state != "missing"]
    if outdated := [place for place, state in states.items() if state == "outdated"]:
        return HealthCheck("warn", "; ".join(found), f"Run `{install_command(outdated[0])}`.")
    return HealthCheck("ok", "; ".join(found) or "not installed; `roba skill install` adds it")
