"""The `--since` stage: decides which of the earlier review's findings are open, and which fixed."""

from difflib import get_close_matches

from roba.vet.lines import lines_of
from roba.vet.result.finding import Finding, dropped
from roba.vet.result.matching import is_no_worse, pair_up
from roba.vet.stages import quotes
from roba.vet.stages.filters import is_deliverable
from roba.vet.stages.grounding import moved_to
from roba.vet.stages.state import ReviewState
from roba.vet.stages.verifier import refuted, with_verdicts

_SIMILARITY_CUTOFF = 0.7


def recheck(state: ReviewState) -> None:
    """Sort the earlier findings into open, fixed and false, and merge new ones that repeat them."""
    prior = state.prior
    if state.options.verifies:
        judged, prior.open = with_verdicts(state, prior.open), []
        for finding in judged:
            _apply_verdict(state, finding)
    else:
        gone = [f for f in prior.open if f.id in prior.edited and _was_read(state, f.file)]
        prior.fixed += gone
        prior.open = [finding for finding in prior.open if finding not in gone]
    _merge_repeats(state)
    _hold_back_again(state)


def _apply_verdict(state: ReviewState, finding: Finding) -> None:
    """Mark an earlier finding open, fixed or false, from the verifier's verdict."""
    prior, is_edited = state.prior, finding.id in state.prior.edited
    verdict = finding.verdict
    is_same_tree = prior.earlier and prior.earlier.tree == state.change.after.tree
    if not verdict or verdict.undecided:
        prior.open.append(finding)
    elif verdict.status == "refuted" and is_same_tree:
        state.dropped.append(refuted(finding, verdict))
    elif verdict.status == "refuted":
        prior.fixed.append(finding)
    elif not is_edited:
        prior.open.append(finding)
    elif verdict.grounding:
        prior.open.append(moved_to(state.change, finding, verdict.grounding))
    elif _seems_unfixed(finding, state.change.after.text(finding.file)):
        prior.open.append(finding)
    else:
        prior.fixed.append(finding)
        prior.doubted.append(finding)


def _seems_unfixed(finding: Finding, text: str | None) -> bool:
    """Return whether the file lacks the fix and still has a line much like a quoted one."""
    if text is None:
        return True
    fix = finding.fixed_code or ""
    if quotes.occurrences(text, fix, 0) and not quotes.occurrences(finding.code_quote, fix, 0):
        return False
    lines = {line.strip() for line in lines_of(text)}
    quoted = filter(None, map(str.strip, lines_of(finding.code_quote)))
    return finding.removed or any(
        get_close_matches(line, lines, 1, _SIMILARITY_CUTOFF) for line in quoted
    )


def _was_read(state: ReviewState, path: str) -> bool:
    return path not in state.change.skip_reasons and not any(state.parts_read.get(path, ()))


def _merge_repeats(state: ReviewState) -> None:
    """Drop new findings that repeat open ones, and reopen fixed ones that were found again."""
    prior = state.prior
    repeats = pair_up(state.findings, [f for f in prior.open if is_deliverable(f, state.options)])
    state.dropped += [
        dropped(f, "duplicate", "it is open already", "delivery", merged_into=repeats[f.id].id)
        for f in state.findings
        if f.id in repeats
    ]
    state.findings = [finding for finding in state.findings if finding.id not in repeats]
    for number, finding in enumerate(state.findings):
        for old in prior.fixed:
            if (old.file, old.topic) == (finding.file, finding.topic) and is_no_worse(finding, old):
                state.findings[number] = finding.but(status="open")
                prior.fixed.remove(old)
                break


def _hold_back_again(state: ReviewState) -> None:
    """Carry over the earlier review's unsettled claims, since their code is not read again."""
    said = [*state.prior.open, *state.findings, *(d.finding for d in state.dropped if d.finding)]
    unsettled = list(state.prior.unsettled())
    repeated = pair_up([finding for _, finding in unsettled], said)
    state.dropped += [drop for drop, finding in unsettled if finding.id not in repeated]
