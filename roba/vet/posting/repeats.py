"""Which findings have an inline comment already."""

from collections.abc import Iterable, Mapping, Sequence

from roba.vet.posting.diff import Shown
from roba.vet.result.finding import Finding
from roba.vet.result.sameness import Sighting, anchors_of, is_no_worse, is_same, pair_up


def already_posted(
    findings: Sequence[Finding], posted: Iterable[Sighting], diff: Mapping[str, list[Shown]]
) -> dict[str, bool]:
    """By id, whether its comment still describes it: the same title, on the same code."""
    titles = {finding.title.casefold() for finding in findings}
    # A worse finding on the same code is news, unless it is the old one rated anew.
    sightings = [
        each.model_copy(update={"severity": None}) if each.title.casefold() in titles else each
        for each in posted
    ]
    pairs = pair_up(findings, sightings)
    known = {f.id: _is_named_alike(f, pairs[f.id]) for f in findings if f.id in pairs}
    left = [each for each in sightings if not any(each is taken for taken in pairs.values())]
    for finding in (each for each in findings if each.id not in known):
        if old := next((each for each in left if _has_become(each, finding, diff)), None):
            left.remove(old)
            known[finding.id] = False
    return known


def _has_become(old: Sighting, finding: Finding, diff: Mapping[str, list[Shown]]) -> bool:
    """After its code went to another file, or was rewritten, or it got another CWE."""
    hunks, is_in_place = diff.get(old.file, []), old.file == finding.file
    if not is_in_place and _is_shown(old, hunks):
        return False
    may_be_here = is_in_place or not any(hunks)
    old = old.model_copy(update={"file": finding.file})
    if not _is_named_alike(finding, old):
        return is_same(finding, old) and is_no_worse(finding, old)
    is_rewritten = may_be_here and not _is_shown(old, diff.get(finding.file, []))
    return is_rewritten or is_same(finding.but(cwe=None), old)


def _is_named_alike(finding: Finding, old: Sighting) -> bool:
    return finding.title.casefold() == old.title.casefold()


def _is_shown(old: Sighting, hunks: list[Shown]) -> bool:
    lines = [line for hunk in hunks for line in hunk.values()]
    names = anchors_of("\n".join(lines), 1, len(lines))
    return not set(old.anchors).isdisjoint(name for line in names for name in line)
