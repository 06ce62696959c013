"""`roba vet gate`."""

import signal
from pathlib import Path
from types import FrameType

import click

from roba.cli.app import App
from roba.cli.args import flags
from roba.cli.args.flags import VerbGroup
from roba.cli.commands.vet.review import run_review
from roba.cli.commands.vet.uploads import upload_record
from roba.config.settings import Settings
from roba.errors import FindingsError, TimeLimitError
from roba.text import counted
from roba.vet.integrations.commit_hook import CommitHook, HookStatus
from roba.vet.integrations.commit_review import (
    commit_options,
    findings_that_stop_commit,
    seconds_allowed,
)
from roba.vet.reports.markdown import for_screen
from roba.vet.reports.wording import cautions, headline
from roba.vet.result.review import Review


@click.group(cls=VerbGroup, params=list(flags.params([Settings.json])))
def command() -> None:
    """Review each commit before it is made."""


@command.command(settings=[Settings.json])
@click.pass_obj
def enable(app: App) -> None:
    """Install the pre-commit hook, and opt this repository in. An existing hook keeps running."""
    (hook := CommitHook(app.cwd, app.environ)).enable()
    _report(app, hook.status())


@command.command(settings=[Settings.json])
@click.pass_obj
def disable(app: App) -> None:
    """Opt this repository out, and put back the hook that was there."""
    (hook := CommitHook(app.cwd, app.environ)).disable()
    _report(app, hook.status())


@command.command(settings=[Settings.json])
@click.pass_obj
def status(app: App) -> None:
    """Say whether commits here are reviewed."""
    _report(app, CommitHook(app.cwd, app.environ).status())


@command.command()
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="An earlier --json report. Its findings stop no commit.",
)
@click.pass_obj
def run(app: App, baseline: Path | None) -> None:
    """What the hook runs: a quick review of the index. Exit 3 on a finding, otherwise 0."""
    if app.environ.get("ROBA_SKIP"):
        return
    report = "roba vet: no verdict"
    try:
        review = _review_with_timeout(app, baseline)
        has_news = review.findings or cautions(review)
        report = for_screen(review) if has_news else f"roba vet: {headline(review)}"
        if not (findings := findings_that_stop_commit(review)):
            review.raise_if_incomplete()
    except Exception as problem:  # only a finding may stop a commit
        app.console.warn(f"the commit goes ahead unreviewed: {problem}")
        return
    finally:
        app.console.print(report)  # the hook takes silence for a failure
    if findings:
        raise FindingsError(
            f"{counted(len(findings), 'finding')} of severity {review.max_severity} or worse. "
            f"Mend it, run `roba vet dismiss {findings[0].alias} --reason TEXT` if it is false, "
            "or commit with ROBA_SKIP=1."
        )
    if review.blocking:
        app.console.warn("the commit goes ahead, as it touches no file with a serious finding")


def _review_with_timeout(app: App, baseline: Path | None) -> Review:
    """Review the index, and raise TimeLimitError when ROBA_GATE_TIMEOUT passes."""
    options, seconds = commit_options(app.environ, baseline), seconds_allowed(app.environ)

    def give_up(_number: int, _frame: FrameType | None) -> None:
        raise TimeLimitError(f"{seconds:g} s passed; raise ROBA_GATE_TIMEOUT")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        review, config = run_review(app, options)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    upload_record(app, config, review, waits=False)
    return review


def describe(status: HookStatus) -> str:
    """Say whether the commit hook is on, in words that follow "the gate is"."""
    if status.enabled:
        earlier = f", after {status.earlier_hook}" if status.earlier_hook else ""
        return f"on, through {status.hook}{earlier}"
    if status.opted_in:
        return f"off: {status.hook} is no longer roba's; run `roba vet gate enable`"
    if status.shared and status.installed:
        return f"off here; the shared {status.hook} stays"
    return "off"


def _report(app: App, status: HookStatus) -> None:
    app.report(status._asdict(), lambda: f"the gate is {describe(status)}")
