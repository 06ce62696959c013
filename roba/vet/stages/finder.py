"""The finder stage: a model reads the change and proposes defects."""

from collections.abc import Callable

from roba.vet.change.kinds import is_prose
from roba.vet.passes.batches import DiffBatch
from roba.vet.passes.scheduler import StageLimits
from roba.vet.result.finding import dropped
from roba.vet.stages.state import DefectSearch, ReviewState

GRACE_SECONDS = 90
WORK_SECONDS, _SURVEY_SECONDS = 10 * 60, 25 * 60


def find(state: ReviewState) -> None:
    """Run the finder, and add its claims to the state as findings or as dropped claims."""
    options = state.options
    seconds = options.explore_seconds(_SURVEY_SECONDS if options.is_survey else WORK_SECONDS)
    ends_at = state.passes.stage_deadline(2 / 3 if options.verifies else 1)
    stage_limits = StageLimits(seconds, GRACE_SECONDS, ends_at)
    searches = (
        [_survey(state, stage_limits)] if options.is_survey else _read_batches(state, stage_limits)
    )
    state.summaries += [s.outcome.output.summary for s in searches if s.outcome.output]
    for finding in state.ground((claim for s in searches for claim in s.claims), "finder"):
        gets_verdict = options.verifies and options.is_serious(finding.severity)
        if finding.confidence < options.floor and not gets_verdict:
            why = f"its confidence of {finding.confidence:g} is below {options.floor:g}"
            state.dropped.append(dropped(finding, "below_confidence_floor", why, "finder"))
        else:
            state.findings.append(finding)


def finders(state: ReviewState) -> Callable[[DiffBatch], list[DefectSearch]]:
    """Return a function that builds the finder's search for a batch."""
    explores = _explores(state)

    def searches_of(batch: DiffBatch) -> list[DefectSearch]:
        prompt = state.prompter.batch(state.change, batch, state.change.intent)
        name = _prompt_name(state, batch.paths)
        return [state.search(state.seats["finder"][0], name, prompt, explores)]

    return searches_of


def survey_search(state: ReviewState) -> DefectSearch:
    """Build the single search of a `--scope repo` survey."""
    paths = [file.path for file in state.change.readable]
    by_depth = sorted(paths, key=lambda path: path.count("/"))
    prompt = state.prompter.evidence(state.change.intent, manifest=by_depth, is_survey=True)
    name = _prompt_name(state, paths)
    return state.search(state.seats["finder"][0], name, prompt, explores=True, is_survey=True)


def _read_batches(state: ReviewState, stage_limits: StageLimits) -> list[DefectSearch]:
    done = state.search_batches(finders(state), stage_limits)
    for batch, (search,) in done.items():
        state.mark_read(batch, search.outcome.skip_reason)
    return [search for (search,) in done.values()]


def _survey(state: ReviewState, stage_limits: StageLimits) -> DefectSearch:
    state.run_searches([search := survey_search(state)], stage_limits)
    for file in state.change.readable:
        skip_reason = search.outcome.error and search.outcome.skip_reason
        state.parts_read[file.path] = (
            [skip_reason] if skip_reason else state.snapshot_tools.parts_read(file.path)
        )
    return search


def _explores(state: ReviewState) -> bool:
    """Return whether the finder gets tools, and note why if `--interactive` is overruled."""
    options, files = state.options, state.prior.unread
    if not options.interactive:
        return False
    if options.quick:
        state.notes.append("--quick turns navigation off")
        return False
    lines = sum(file.changed_lines for file in files)
    if lines < options.interactive_min_diff_lines and len(files) < options.interactive_min_files:
        state.notes.append(
            "the change is small, so the finder got one call and no tools; "
            "ROBA_INTERACTIVE_MIN_FILES=0 turns that off"
        )
        return False
    return True


def _prompt_name(state: ReviewState, paths: list[str]) -> str:
    """Choose the finder's prompt: by `--mode`, or prose if every file is a document."""
    if state.options.mode != "auto":
        return f"finder_{state.options.mode}"
    return "finder_prose" if all(map(is_prose, paths)) else "finder_code"
