"""A whole review: the change, its snapshot, the passes, and the conclusion."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from roba.errors import UsageError
from roba.vet.change.repository import Workspace, open_workspace
from roba.vet.change.selection import select_change
from roba.vet.config.options import Options
from roba.vet.config.roles import RoleResolver
from roba.vet.config.tables import TUNING_VARIABLES, load_config, settle
from roba.vet.config.unused_options import idle_options
from roba.vet.passes.prompting import Prompter
from roba.vet.passes.scheduler import Hooks, Passes
from roba.vet.records.dismissals import dismissals_for
from roba.vet.records.history import History
from roba.vet.records.report_file import load_baseline
from roba.vet.result.plan import Plan
from roba.vet.result.review import PassReport, Review
from roba.vet.runners import built_in
from roba.vet.runners.task import Runner
from roba.vet.stages.build_review import conclude, report_of
from roba.vet.stages.estimate import estimate
from roba.vet.stages.finder import find
from roba.vet.stages.panel import convene
from roba.vet.stages.prior_reviews import Memory
from roba.vet.stages.recheck import recheck
from roba.vet.stages.state import ReviewState
from roba.vet.stages.verifier import verify


def _ignore(_: object) -> None: ...


def review(
    options: Options | None = None,
    *,
    cwd: str | os.PathLike[str] = ".",
    environ: Mapping[str, str] | None = None,
    runner: Runner | None = None,
    on_pass: Callable[[PassReport], None] = _ignore,
) -> Review:
    """Reviews as `roba vet` does, but prints, records and uploads nothing.

    What is wrong before any pass starts raises a `RobaError`. A pass that fails makes the review
    incomplete: see `Review.raise_for_status`. `runner` replaces the built-in protocols.
    """
    with prepared(options or Options(), cwd, environ, runner, on_pass) as work:
        if not runner:
            require_ready(work)
        return carry_out(work)


def plan(
    options: Options | None = None,
    *,
    cwd: str | os.PathLike[str] = ".",
    environ: Mapping[str, str] | None = None,
) -> Plan:
    """What `review` would send, as `roba vet --dry-run` says. It makes no request."""
    with prepared(options or Options(), cwd, environ) as work:
        return estimate(work)


@contextlib.contextmanager
def prepared(
    given: Options,
    cwd: str | os.PathLike[str],
    environ: Mapping[str, str] | None,
    runner: Runner | None = None,
    on_pass: Callable[[PassReport], None] = _ignore,
    on_progress: Callable[[str], None] = _ignore,
) -> Iterator[ReviewState]:
    """A review on which nothing is spent yet. Its snapshot lasts until the block ends."""
    if not (folder := Path(cwd).resolve()).is_dir():
        raise UsageError(f"roba.vet.review: there is no folder {folder}")
    environ = dict(os.environ if environ is None else environ)
    config = load_config(given.config, environ)
    options, notes = settle(given, config, environ), list[str]()
    seats = RoleResolver(options, config, environ, notes.append).seats()
    notes += idle_options(given, options, seats)
    prompter, baseline = Prompter(config), load_baseline(options.baseline)
    hooks = Hooks(lambda finished: on_pass(report_of(finished, passes.budget.rates)), on_progress)
    passes: Passes = Passes(options, runner or built_in.built_in(options), environ, hooks)
    with open_workspace(folder, environ) as workspace:
        earlier = _earlier(options, workspace, environ, notes.append)
        change = select_change(workspace, options)
        options = change.rules.settled(options)
        notes += change.notes
        memory = Memory(change, baseline, dismissals_for(change, notes.append), earlier)
        yield ReviewState(options, config, change, memory, seats, prompter, passes, notes)


def require_ready(work: ReviewState) -> None:
    """That the built-in protocols can run each seat, and keep it to the cap."""
    if not (work.memory.unread or (work.memory.open and work.options.verifies)):
        return
    for seat in (seat for some in work.seats.values() for seat in some):
        built_in.require_ready(seat, work.passes.environ)
        if problem := work.passes.budget.blind_spot(seat):
            # The variable may be meant for plain runs, so it stops no review.
            if not work.passes.environ.get(TUNING_VARIABLES["max_budget_usd"]):
                raise UsageError(problem)
            work.notes.append(problem)


def carry_out(work: ReviewState) -> Review:
    if work.memory.unread and work.options.panel:
        convene(work)
    elif work.memory.unread:
        find(work)
        if work.options.verifies:
            verify(work)
    if work.memory.earlier:
        recheck(work)
    return conclude(work)


def _earlier(
    options: Options, workspace: Workspace, environ: Mapping[str, str], note: Callable[[str], None]
) -> Review | None:
    if not options.since:
        return None
    history = History(workspace, environ)
    if options.since.lower() == "latest":  # as a run's name, it could mean another repository's
        raise UsageError("--since: write `last` for this branch's latest review")
    if options.since.lower() == "last":
        earlier = history.last(options.staged)
    else:
        earlier = history.named(options.since)
    if not earlier:
        note("--since last: no earlier review of this branch is recorded, so all is read")
    elif earlier.tree is None:
        note("--since: that report does not say what it read, so all is read")
    return earlier
