"""A whole review: the change, its snapshot, the passes, and the conclusion."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from roba.errors import UsageError
from roba.pricing.rates import load_rates
from roba.vet.change.repository import open_workspace
from roba.vet.change.selection import select_change
from roba.vet.config.options import Options
from roba.vet.config.roles import RoleResolver
from roba.vet.config.tables import load_config, settle
from roba.vet.passes.prompting import Prompter
from roba.vet.passes.scheduler import Hooks, Passes
from roba.vet.result.coverage import Gap
from roba.vet.result.review import PassReport, Review
from roba.vet.runners import built_in
from roba.vet.runners.task import Runner
from roba.vet.stages.build_review import Reviewed, conclude, report_of
from roba.vet.stages.filters import load_baseline
from roba.vet.stages.finder import find
from roba.vet.stages.panel import convene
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
    if not (folder := Path(cwd).resolve()).is_dir():
        raise UsageError(f"roba.vet.review: there is no folder {folder}")
    environ = dict(os.environ if environ is None else environ)
    with reviewing(options or Options(), folder, environ, runner, on_pass) as reviewed:
        return reviewed.review


@contextlib.contextmanager
def reviewing(
    given: Options,
    cwd: Path,
    environ: Mapping[str, str],
    runner: Runner | None = None,
    on_pass: Callable[[PassReport], None] = _ignore,
    on_progress: Callable[[str], None] = _ignore,
) -> Iterator[Reviewed]:
    """The snapshot lasts until the block ends."""
    config = load_config(given.config, environ)
    options, notes = settle(given, config, environ), list[str]()
    seats = RoleResolver(options, config, environ, notes.append).seats()
    prompter, baseline, rates = Prompter(config), load_baseline(options.baseline), load_rates(None)
    hooks = Hooks(lambda finished: on_pass(report_of(finished, rates)), on_progress)
    passes = Passes(options, runner or built_in.built_in(options), environ, hooks)
    with open_workspace(cwd, environ) as workspace:
        change = select_change(workspace, options)
        if secrets := [path for path, gap in change.gaps.items() if gap is Gap.SECRET]:
            notes.append(f"skipped as untracked secrets: {', '.join(secrets[:20])}")
        work = ReviewState(options, change, seats, prompter, passes, notes)
        if change.readable:
            for seat in () if runner else (seat for some in seats.values() for seat in some):
                built_in.require_ready(seat, environ)
            _run_passes(work)
        yield Reviewed(conclude(work, baseline, rates), work, config)


def _run_passes(work: ReviewState) -> None:
    if work.options.panel:
        convene(work)
        return
    find(work)
    if work.options.verifies:
        verify(work)
