"""The last filters on findings: duplicates, and the thresholds for delivery."""

from collections import Counter
from collections.abc import Iterable, Iterator

from roba.vet.config.options import Options
from roba.vet.result.finding import Dropped, Finding, alias_of, dropped


def without_duplicates(
    findings: Iterable[Finding], options: Options
) -> tuple[list[Finding], list[Dropped]]:
    """Return the distinct findings, worst first, and the duplicates that were dropped.

    Of two duplicates, a deliverable one is kept over one that is not.
    """
    kept: dict[tuple[str, int, str], Finding] = {}
    duplicates = []
    for finding in sorted(
        findings, key=lambda each: (not is_deliverable(each, options), each.rank)
    ):
        if first := kept.get(finding.identity):
            why = "another finding has the same place and title"
            duplicates.append(dropped(finding, "duplicate", why, "delivery", merged_into=first.id))
            finding = first.but(personas=sorted({*first.personas, *finding.personas}))
        kept[finding.identity] = finding
    return list(_with_own_aliases(kept.values())), duplicates


def is_deliverable(finding: Finding, options: Options) -> bool:
    """Return whether a finding passes the threshold of severity, and the panel's of confidence.

    `min_severity` never hides a finding that would fail the review.
    """
    if options.all:
        return True
    if options.panel and finding.confidence < options.min_confidence:
        return False
    limits = filter(None, (options.min_severity, options.max_severity))
    return not options.has_min_severity or any(map(finding.severity.reaches, limits))


def _with_own_aliases(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Give each finding a unique alias, so that two on the same code can be dismissed apart."""
    seen = Counter[str]()
    for finding in findings:
        seen[alias := alias_of(finding.fingerprint)] += 1
        yield finding.but(alias=alias if seen[alias] == 1 else f"{alias}-{seen[alias]}")
