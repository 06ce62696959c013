"""Which findings are delivered, and which of them are known already."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from roba.errors import UsageError
from roba.system.files import MIB, read_text
from roba.vet.config.options import Options
from roba.vet.result.finding import Dropped, Finding, dropped

_BASELINE_LIMIT = 64 * MIB


def without_duplicates(
    findings: Iterable[Finding], options: Options
) -> tuple[list[Finding], list[Dropped]]:
    """The worst come first, but none that passes the gate yields to one that does not."""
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
    return list(kept.values()), duplicates


def is_deliverable(finding: Finding, options: Options) -> bool:
    if options.all or not options.panel:
        return True
    is_sure = finding.confidence >= options.min_confidence
    return is_sure and finding.severity.reaches(options.min_severity)


def load_baseline(path: Path | None) -> Counter[str]:
    if not path:
        return Counter()
    try:
        report = json.loads(read_text(path, _BASELINE_LIMIT, UsageError))
        findings = report.get("result", report)["findings"]
        return Counter(finding["fingerprint"].strip().lower() for finding in findings)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UsageError(
            f"--baseline: {path} is not a report; make one with `roba vet --json`"
        ) from None


def with_baseline(findings: Iterable[Finding], baseline: Counter[str]) -> Iterator[Finding]:
    """An entry excuses one finding, so a second copy of a known defect is new."""
    left = baseline.copy()
    for finding in findings:
        left[finding.fingerprint] -= 1
        yield finding.but(baselined=left[finding.fingerprint] >= 0)
