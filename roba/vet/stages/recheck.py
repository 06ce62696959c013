"""For `--since`: which of the earlier review's findings are still open, and which are fixed."""

from difflib import get_close_matches

from roba.vet.lines import lines_of
from roba.vet.result.finding import Finding, dropped
from roba.vet.result.matching import is_no_worse, pair_up
from roba.vet.stages import quotes
from roba.vet.stages.filters import is_deliverable
from roba.vet.stages.grounding import moved_to
from roba.vet.stages.state import ReviewState
from roba.vet.stages.verifier import refuted, ruled_on

_MUCH_ALIKE = 0.7


def recheck(work: ReviewState) -> None:
    memory = work.memory
    if work.options.verifies:
        judged, memory.open = ruled_on(work, memory.open), []
        for finding in judged:
            _settle(work, finding)
    else:
        gone = [f for f in memory.open if f.id in memory.edited and _was_read(work, f.file)]
        memory.fixed += gone
        memory.open = [finding for finding in memory.open if finding not in gone]
    _merge_repeats(work)
    _hold_back_again(work)


def _settle(work: ReviewState, finding: Finding) -> None:
    """Unchanged code needs a quote to be cleared, and code that is gone one to stay open."""
    memory, is_edited = work.memory, finding.id in work.memory.edited
    verdict = finding.verdict
    is_same_tree = memory.earlier and memory.earlier.tree == work.change.after.tree
    if not verdict or verdict.undecided:
        memory.open.append(finding)
    elif verdict.status == "refuted" and is_same_tree:
        work.dropped.append(refuted(finding, verdict))
    elif verdict.status == "refuted":
        memory.fixed.append(finding)
    elif not is_edited:
        memory.open.append(finding)
    elif verdict.grounding:
        memory.open.append(moved_to(work.change, finding, verdict.grounding))
    elif _lives_on(finding, work.change.after.text(finding.file)):
        memory.open.append(finding)
    else:
        memory.fixed.append(finding)
        memory.doubted.append(finding)


def _lives_on(finding: Finding, text: str | None) -> bool:
    """Whether the file may still have a line much like a quoted one, and lacks the fix."""
    if text is None:
        return True
    fix = finding.fixed_code or ""
    if quotes.occurrences(text, fix, 0) and not quotes.occurrences(finding.code_quote, fix, 0):
        return False
    lines = {line.strip() for line in lines_of(text)}
    quoted = filter(None, map(str.strip, lines_of(finding.code_quote)))
    return finding.removed or any(get_close_matches(line, lines, 1, _MUCH_ALIKE) for line in quoted)


def _was_read(work: ReviewState, path: str) -> bool:
    return path not in work.change.gaps and not any(work.parts_read.get(path, ()))


def _merge_repeats(work: ReviewState) -> None:
    """A finding that is made again is the open one. One that outlived an edit is not fixed."""
    memory = work.memory
    repeats = pair_up(work.findings, [f for f in memory.open if is_deliverable(f, work.options)])
    work.dropped += [
        dropped(f, "duplicate", "it is open already", "delivery", merged_into=repeats[f.id].id)
        for f in work.findings
        if f.id in repeats
    ]
    work.findings = [finding for finding in work.findings if finding.id not in repeats]
    for number, finding in enumerate(work.findings):
        for old in memory.fixed:
            if (old.file, old.topic) == (finding.file, finding.topic) and is_no_worse(finding, old):
                work.findings[number] = finding.but(status="open")
                memory.fixed.remove(old)
                break


def _hold_back_again(work: ReviewState) -> None:
    """Their code is not read again, so nothing else would name these claims."""
    said = [*work.memory.open, *work.findings, *(d.finding for d in work.dropped if d.finding)]
    unsettled = list(work.memory.unsettled())
    repeated = pair_up([finding for _, finding in unsettled], said)
    work.dropped += [drop for drop, finding in unsettled if finding.id not in repeated]
