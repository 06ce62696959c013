"""`roba vet gate`."""

import re
import signal
from types import FrameType

import click

from roba.cli.app import App
from roba.cli.args import flags
from roba.cli.args.command import Group
from roba.cli.commands.vet.review import run_review
from roba.cli.commands.vet.uploads import upload_review
from roba.config.settings import Settings
from roba.errors import FindingsError, TimeLimitError
from roba.vet.config.options import Options
from roba.vet.config.tables import from_variables
from roba.vet.integrations.commit_hook import CommitHook, HookStatus
from roba.vet.reports.markdown import markdown
from roba.vet.reports.wording import degradation, headline
from roba.vet.result.review import Review
from roba.vet.result.severity import Severity

_DEFAULT_SECONDS = 180


@click.group(cls=Group, params=list(flags.params([Settings.json])))
def command() -> None:
    """Review each commit before it is made."""


@command.command(settings=[Settings.json])
@click.pass_obj
def enable(app: App) -> None:
    """Install the pre-commit hook, and opt this repository in. An existing hook keeps running."""
    (gate := CommitHook(app.cwd, app.environ)).enable()
    _report(app, gate.status())


@command.command(settings=[Settings.json])
@click.pass_obj
def disable(app: App) -> None:
    """Opt this repository out, and put back the hook that was there."""
    (gate := CommitHook(app.cwd, app.environ)).disable()
    _report(app, gate.status())


@command.command(settings=[Settings.json])
@click.pass_obj
def status(app: App) -> None:
    """Say whether commits here are reviewed."""
    _report(app, CommitHook(app.cwd, app.environ).status())


@command.command()
@click.pass_obj
def run(app: App) -> None:
    """What the hook runs: a quick review of the index. Exit 3 on a finding, otherwise 0."""
    if app.environ.get("ROBA_SKIP"):
        return
    report = "roba vet: no verdict"
    try:
        review = _review_in_time(app)
        has_news = review.findings or degradation(review)
        report = markdown(review) if has_news else f"roba vet: {headline(review)}"
        review.raise_for_status()
    except FindingsError as blocked:
        raise FindingsError(f"{blocked}. Mend it, or commit with ROBA_SKIP=1.") from None
    except Exception as problem:  # only a finding may stop a commit
        app.console.warn(f"the commit goes ahead unreviewed: {problem}")
    finally:
        app.console.print(report)  # the hook takes silence for a failure


def _review_in_time(app: App) -> Review:
    limit = app.environ.get("ROBA_GATE_TIMEOUT", "").strip()
    seconds = (
        min(float(limit), 1e8) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", limit) else _DEFAULT_SECONDS
    )

    def give_up(_number: int, _frame: FrameType | None) -> None:
        raise TimeLimitError(f"{seconds:g} s passed; raise ROBA_GATE_TIMEOUT")

    named = from_variables(Options, {"max_severity": "ROBA_GATE_SEVERITY"}, app.environ)
    options = Options(staged=True, quick=True, max_severity=named.max_severity or Severity.HIGH)
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        review = run_review(app, options)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    upload_review(app, options, review, waits=False)
    return review


def describe(status: HookStatus) -> str:
    if status.enabled:
        earlier = f", after {status.earlier_hook}" if status.earlier_hook else ""
        return f"on, through {status.hook}{earlier}"
    if status.opted_in:
        return f"off: {status.hook} is no longer roba's; run `roba vet gate enable`"
    return "off" + f" here; the shared {status.hook} stays" * (status.shared and status.installed)


def _report(app: App, status: HookStatus) -> None:
    app.report(status._asdict(), lambda: f"the gate is {describe(status)}")
