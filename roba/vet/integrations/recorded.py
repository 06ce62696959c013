"""Runs a review for the commands, and records it however it ends."""

from collections.abc import Callable, Sequence

from roba.config.environment import read_variable
from roba.config.kinds import FLAG
from roba.errors import Signalled, TimeLimitError, error_of
from roba.vet.pipeline import run_stages
from roba.vet.records.recording import record_review
from roba.vet.result.review import Failure, Review
from roba.vet.stages.build_review import build_review
from roba.vet.stages.state import ReviewState


def run_and_record(state: ReviewState, argv: Sequence[str], warn: Callable[[str], None]) -> Review:
    """Run the stages and record the review. If interrupted, record what it had, and re-raise."""
    keeps_snapshot = read_variable(state.passes.environ, "ROBA_SNAPSHOT", FLAG) is not False
    try:
        review = run_stages(state)
    except (Signalled, TimeLimitError) as ending:
        error = error_of(ending)
        so_far = build_review(state, Failure(kind=error.kind, message=str(error)))
        so_far = record_review(so_far, state, argv, keeps_snapshot, warn)
        error.cost_usd, error.details["run_id"] = so_far.cost_usd, so_far.run_id
        if so_far.run_id:
            warn(f"what the review had so far is in `roba vet runs show {so_far.run_id}`")
        raise
    return record_review(review, state, argv, keeps_snapshot, warn)
