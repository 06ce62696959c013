"""The first shape's first half: a finder proposes defects."""

from collections.abc import Callable

from roba.vet.change.kinds import is_prose
from roba.vet.passes.batches import Batch
from roba.vet.passes.scheduler import Allowance
from roba.vet.result.finding import dropped
from roba.vet.stages.state import ReviewState, Search

GRACE_SECONDS = 90
WORK_SECONDS, _SURVEY_SECONDS = 10 * 60, 25 * 60


def find(work: ReviewState) -> None:
    options = work.options
    seconds = options.work_seconds(_SURVEY_SECONDS if options.is_survey else WORK_SECONDS)
    ends_at = work.passes.share_of_time_left(2 / 3 if options.verifies else 1)
    allowance = Allowance(seconds, GRACE_SECONDS, ends_at)
    searches = [_survey(work, allowance)] if options.is_survey else _read_batches(work, allowance)
    work.summaries += [s.outcome.output.summary for s in searches if s.outcome.output]
    for finding in work.ground((claim for s in searches for claim in s.claims), "finder"):
        if finding.confidence < options.floor:
            why = f"its confidence of {finding.confidence:g} is below {options.floor:g}"
            work.dropped.append(dropped(finding, "below_confidence_floor", why, "finder"))
        else:
            work.findings.append(finding)


def finders(work: ReviewState) -> Callable[[Batch], list[Search]]:
    explores = _explores(work)

    def searches_of(batch: Batch) -> list[Search]:
        prompt = work.prompter.batch(work.change, batch, work.change.intent)
        name = _prompt_name(work, batch.paths)
        return [work.search(work.seats["finder"][0], name, prompt, explores)]

    return searches_of


def surveyor(work: ReviewState) -> Search:
    paths = [file.path for file in work.change.readable]
    by_depth = sorted(paths, key=lambda path: path.count("/"))
    prompt = work.prompter.evidence(work.change.intent, manifest=by_depth, is_survey=True)
    name = _prompt_name(work, paths)
    return work.search(work.seats["finder"][0], name, prompt, explores=True, is_survey=True)


def _read_batches(work: ReviewState, allowance: Allowance) -> list[Search]:
    done = work.search_batches(finders(work), allowance)
    for batch, (search,) in done.items():
        work.mark_read(batch, search.outcome.gap)
    return [search for (search,) in done.values()]


def _survey(work: ReviewState, allowance: Allowance) -> Search:
    work.run_searches([search := surveyor(work)], allowance)
    for file in work.change.readable:
        gap = search.outcome.error and search.outcome.gap
        work.parts_read[file.path] = [gap] if gap else work.navigator.parts_read(file.path)
    return search


def _explores(work: ReviewState) -> bool:
    options, files = work.options, work.memory.unread
    if not options.interactive:
        return False
    if options.quick:
        work.notes.append("--quick turns navigation off")
        return False
    lines = sum(file.changed_lines for file in files)
    if lines < options.interactive_min_diff_lines and len(files) < options.interactive_min_files:
        work.notes.append(
            "the change is small, so the finder got one call and no tools; "
            "ROBA_INTERACTIVE_MIN_FILES=0 turns that off"
        )
        return False
    return True


def _prompt_name(work: ReviewState, paths: list[str]) -> str:
    if work.options.mode != "auto":
        return f"finder_{work.options.mode}"
    return "finder_prose" if all(map(is_prose, paths)) else "finder_code"
