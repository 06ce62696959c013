"""`roba doctor`."""

import json
import re
import shlex
from datetime import date

import click

from roba.claude.binary import MINIMUM_VERSION, ask_claude, find_claude, require_version, version_of
from roba.claude.left_out import left_out
from roba.claude.settings_files import settings_files
from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.cli.config_tools.lint import problems_in
from roba.config.settings import Settings
from roba.config.source import DEFAULT
from roba.errors import PolicyError, RobaError
from roba.output.health import report_checks
from roba.output.health_check import HealthCheck
from roba.pricing.rates import load_rates
from roba.run.confining import confinement_grants
from roba.run.policy import policy_of
from roba.sandbox.confinement import probe
from roba.sandbox.grants import Grants
from roba.system.git import MINIMUM_GIT, git
from roba.system.json_data import dict_at
from roba.system.process import find_program
from roba.text import counted

_STALE_DAYS = 90
_TOKEN_VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")


@click.command(cls=VerbCommand, settings=[Settings.json, Settings.plain])
@click.pass_obj
def command(app: App) -> int:
    """Check claude, sign-in, config, rates, git, trust and the sandbox. Exit 1 on a failure."""
    checks: dict[str, HealthCheck] = {}
    for name, (check, if_raises, remedy) in _CHECKS.items():
        needed = _NEEDS.get(name)
        try:
            checks[name] = check(app)
        except RobaError as error:
            checks[name] = HealthCheck(if_raises, str(error), remedy)
            if needed and checks[needed].status == "fail":
                checks[name] = HealthCheck("warn", "not checked", f"Mend `{needed}` first.")
    return report_checks(app.console, checks)


def _claude(app: App) -> HealthCheck:
    binary = find_claude(app.environ)
    if not (version := version_of(binary, app.environ)):
        raise RobaError(f"{binary} does not tell its version")
    require_version(version)
    return HealthCheck("ok", f"{version} (at least {MINIMUM_VERSION} is needed), {binary}")


def _auth(app: App) -> HealthCheck:
    try:
        status = dict_at(json.loads(ask_claude(find_claude(app.environ), app.environ, *_STATUS)))
    except (ValueError, RobaError):
        raise RobaError("claude could not be asked how it signs in") from None
    if not status.get("loggedIn"):
        program = "claude" if find_program("claude", app.environ) else find_claude(app.environ)
        login = shlex.join([str(program), "auth", "login"])
        return HealthCheck("warn", "not signed in", f"Run `{login}`, or set ANTHROPIC_API_KEY.")
    source = status.get("apiKeySource") or status.get("authMethod")
    if source == "oauth_token":
        source = next(filter(app.environ.get, _TOKEN_VARIABLES), source)
    billing = "; runs are billed to that key" if status.get("apiKeySource") else ""
    return HealthCheck("ok", f"signs in with {source}{billing}")


def _config(app: App) -> HealthCheck:
    policy_of(app.config())
    files = app.pool.files
    if findings := [found for file in files for found in problems_in(file, app.pool, app.environ)]:
        return HealthCheck(
            "warn", counted(len(findings), "lint finding"), "Run `roba config lint`."
        )
    return HealthCheck(
        "ok", ", ".join(str(file.path) for file in files) or "no file; the starters apply"
    )


def _rates(app: App) -> HealthCheck:
    rates = load_rates(app.config().settings.path(Settings.rates_file))
    if (date.today() - rates.as_of).days > _STALE_DAYS:
        raise RobaError(f"the prices of {rates.as_of} are over {_STALE_DAYS} days old")
    return HealthCheck("ok", f"the prices of {rates.as_of}")


def _git(app: App) -> HealthCheck:
    said = git(app.cwd, "--version", environ=app.environ).strip()
    needed = f"at least {'.'.join(map(str, MINIMUM_GIT))} is needed"
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < MINIMUM_GIT:
        return HealthCheck("fail", f"{said}, but {needed}", "Update git.")
    return HealthCheck("ok", f"{said} ({needed})")


def _trust(app: App) -> HealthCheck:
    config = app.config()
    trust = config.trust
    message = f"{trust.state} ({trust.reason})"
    if withheld := left_out(config, settings_files(config)):
        return HealthCheck("warn", message, withheld)
    if trust.changes or trust.git_commands:
        return HealthCheck("warn", message, f"{trust.refusal()}; `roba trust` lists its powers.")
    if trust.untrusted_files:
        return HealthCheck("warn", message, "Read its roba.toml, then run `roba trust`.")
    return HealthCheck("ok", message)


def _sandbox(app: App) -> HealthCheck:
    """Say what confines commands here, at the level that the config asks for."""
    config = app.config()
    policy = policy_of(config)
    grants = confinement_grants(config, policy)
    if not grants and (policy.full_auto or config.settings.entries(Settings.sandbox)):
        option = Settings.full_auto if policy.full_auto else Settings.sandbox
        return HealthCheck("ok", f"off {config.settings.source(option)}: nothing is confined")
    grants = (grants or Grants(None, DEFAULT))._replace(runs_code=True)
    try:
        report = probe(grants, app.environ, policy)
    except PolicyError as error:
        if grants.sandbox:
            return HealthCheck("fail", f"on {grants.sandbox}, but it would not hold", str(error))
        return HealthCheck("warn", "a run that can run code would exit 77", str(error))
    level = f"on {grants.sandbox}; " if grants.sandbox else "default confinement; "
    given = (f"; {kind} {what} {by}" for kind, what, by in grants.rows() if by is not DEFAULT)
    found = f"{level}{report.mechanism} works{''.join(given)}; open: {'; '.join(report.open)}"
    return HealthCheck("ok", found)


_STATUS = ("auth", "status")
_CHECKS = {
    "claude": (_claude, "fail", "Install or update Claude Code, or set ROBA_CLAUDE_BIN."),
    "auth": (_auth, "warn", "Run `claude auth login`, or set ANTHROPIC_API_KEY."),
    "config": (_config, "fail", "Fix that; `roba config lint` checks every file."),
    "rates": (_rates, "warn", "Update roba, or name a table of your own in `rates_file`."),
    "git": (_git, "warn", "Install git: trust, --git-diff and vet need it."),
    "trust": (_trust, "warn", "Fix `trusted` in the user file."),
    "sandbox": (_sandbox, "fail", "Fix that setting."),
}
_NEEDS = {"auth": "claude", "rates": "config", "trust": "config", "sandbox": "config"}
