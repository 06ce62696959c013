"""For `--since`: which of the earlier review's findings are still open, and which are fixed."""

from roba.vet.result.finding import Finding, dropped
from roba.vet.result.sameness import is_no_worse, pair_up
from roba.vet.stages.filters import is_deliverable
from roba.vet.stages.grounding import moved_to
from roba.vet.stages.state import ReviewState
from roba.vet.stages.verifier import refuted, ruled_on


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


def _settle(work: ReviewState, finding: Finding) -> None:
    """Code that is as it was needs a quote to be cleared, and edited code one to stay open."""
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
    else:
        memory.fixed.append(finding)
        memory.doubted.append(finding)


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
