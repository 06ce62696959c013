"""The top level of a review: prepare the change, run the stages, and build the result."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from roba.errors import UsageError
from roba.vet.change.repository import ScratchRepository, open_scratch_repository
from roba.vet.change.selection import select_change
from roba.vet.config.options import Options
from roba.vet.config.roles import RoleResolver
from roba.vet.config.tables import TUNING_VARIABLES, load_config, merge_options
from roba.vet.config.unused_options import unused_option_notes
from roba.vet.passes.prompting import Prompter
from roba.vet.passes.scheduler import PassScheduler, ProgressCallbacks
from roba.vet.records.dismissals import dismissals_for
from roba.vet.records.history import History
from roba.vet.records.report_file import load_baseline
from roba.vet.result.plan import Plan
from roba.vet.result.review import PassReport, Review
from roba.vet.runners import built_in
from roba.vet.runners.task import Runner
from roba.vet.stages.build_review import build_review, report_of
from roba.vet.stages.estimate import estimate
from roba.vet.stages.finder import find
from roba.vet.stages.panel import run_panel
from roba.vet.stages.prior_reviews import PriorReviews
from roba.vet.stages.recheck import recheck
from roba.vet.stages.state import ReviewState
from roba.vet.stages.verifier import verify

_RECORDING_SECONDS = 2
"""How long git may run past `--time-budget`, to keep the snapshot of a review that used it all."""


def _ignore(_: object) -> None: ...


def review(
    options: Options | None = None,
    *,
    cwd: str | os.PathLike[str] = ".",
    environ: Mapping[str, str] | None = None,
    runner: Runner | None = None,
    on_pass: Callable[[PassReport], None] = _ignore,
) -> Review:
    """Review a change as `roba vet` does, but print, record and upload nothing.

    A problem found before any pass starts raises a `RobaError`. A pass that fails makes the review
    incomplete: see `Review.raise_for_status`. `runner` replaces the built-in protocols.
    """
    with prepared(options or Options(), cwd, environ, runner, on_pass) as state:
        if not runner:
            require_ready(state)
        return run_stages(state)


def plan(
    options: Options | None = None,
    *,
    cwd: str | os.PathLike[str] = ".",
    environ: Mapping[str, str] | None = None,
) -> Plan:
    """Return what `review` would send, as `roba vet --dry-run` does, without making a request."""
    with prepared(options or Options(), cwd, environ) as state:
        return estimate(state)


@contextlib.contextmanager
def prepared(
    given: Options,
    cwd: str | os.PathLike[str],
    environ: Mapping[str, str] | None,
    runner: Runner | None = None,
    on_pass: Callable[[PassReport], None] = _ignore,
    on_progress: Callable[[str], None] = _ignore,
) -> Iterator[ReviewState]:
    """Resolve the settings, snapshot the change, and yield a review that is ready to run.

    No model has been asked yet. The snapshot is deleted when the block ends.
    """
    if not (folder := Path(cwd).resolve()).is_dir():
        raise UsageError(f"roba.vet.review: there is no folder {folder}")
    environ = dict(os.environ if environ is None else environ)
    config = load_config(given.config, environ)
    options, notes = merge_options(given, config, environ), list[str]()
    seats = RoleResolver(options, config, environ, notes.append).seats()
    notes += unused_option_notes(given, options, seats)
    prompter, baseline = Prompter(config), load_baseline(options.baseline)
    hooks = ProgressCallbacks(
        lambda finished: on_pass(report_of(finished, passes.budget.rates)), on_progress
    )
    passes: PassScheduler = PassScheduler(
        options, runner or built_in.built_in(options), environ, hooks
    )
    with open_scratch_repository(folder, environ, passes.stage_deadline(1)) as repo:
        earlier = _earlier_review(options, repo, environ, notes.append)
        change = select_change(repo, options)
        options = change.rules.applied_to(options)
        notes += change.notes
        prior = PriorReviews(
            change, baseline, dismissals_for(change, notes.append), earlier, options
        )
        if prior.shortfall:
            notes.append(f"--since: the earlier review {prior.shortfall}, so all is read again")
        repo.ends_at += _RECORDING_SECONDS
        yield ReviewState(options, config, change, prior, seats, prompter, passes, notes)


def require_ready(state: ReviewState) -> None:
    """Raise unless every role's protocol is installed and its cost can be capped as asked."""
    if not (state.prior.unread or (state.prior.open and state.options.verifies)):
        return
    for seat in (seat for some in state.seats.values() for seat in some):
        built_in.require_ready(seat, state.passes.environ)
        if problem := state.passes.budget.unpriced_warning(seat):
            # The variable may have been set for plain runs, so it only causes a warning.
            if not state.passes.environ.get(TUNING_VARIABLES["max_budget_usd"]):
                raise UsageError(problem)
            state.notes.append(problem)


def run_stages(state: ReviewState) -> Review:
    """Run the stages that the options ask for, and return the finished review."""
    if state.prior.unread and state.options.panel:
        run_panel(state)
    elif state.prior.unread:
        find(state)
        if state.options.verifies:
            verify(state)
    if state.prior.earlier:
        recheck(state)
    return build_review(state)


def _earlier_review(
    options: Options,
    repo: ScratchRepository,
    environ: Mapping[str, str],
    note: Callable[[str], None],
) -> Review | None:
    """Load the review that `--since` names, if any."""
    if not options.since:
        return None
    history = History(repo, environ)
    if options.since.lower() == "latest":  # as a run's name, it could mean another branch's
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
