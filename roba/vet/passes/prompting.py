"""What each role is told. A user may replace the instructions, but roba lays out the evidence."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from roba.prompt.framing import joined
from roba.prompt.jinja import Page
from roba.vet.change.rules import RuleText
from roba.vet.change.selection import Change
from roba.vet.config.tables import Prompts, VetConfig
from roba.vet.context.excerpts import Context
from roba.vet.passes.batches import Batch, Part
from roba.vet.passes.surroundings import round_batch, round_finding
from roba.vet.result.finding import Finding

_FOLDER = Path(__file__).with_name("prompts")
_MANIFEST_LENGTH = 500
_DEFAULTS = {
    "can_explore": True,
    "can_save": False,
    "is_recheck": False,
    "is_survey": False,
    "lens": "",
    "uncovered": [],
}
_SHOWN_FIELDS = {
    *("title", "description", "severity", "file", "start_line", "end_line"),
    *("code_quote", "fixed_code", "removed"),
}


class Prompter:
    def __init__(self, config: VetConfig) -> None:
        self.overrides = {
            name: config.path.parent / path.expanduser()
            for name, path in config.vet.prompts
            if path
        }
        self._pages = {
            name: Page(self.overrides.get(name, _FOLDER / f"{name}.md.j2"), _FOLDER)
            for name in Prompts.model_fields
        }
        self._evidence = Page(_FOLDER / "evidence.md.j2")
        self._rules = Page(_FOLDER / "rules.md.j2")
        self._contexts: dict[Batch, Context] = {}
        for name in self.overrides:
            self.instructions(name)  # a fault shows before anything is spent

    def instructions(self, name: str, rules: Sequence[RuleText] = (), **facts: Any) -> str:
        """The rules follow the page, so that an override cannot leave them out."""
        own = self._pages[name].render(**_DEFAULTS | facts)
        return joined([own, self._rules.render(rules=rules, named=_named)])

    def evidence(
        self,
        intent: str,
        *,
        parts: Sequence[Part] = (),
        context: Context | None = None,
        manifest: Sequence[str] = (),
        cases: Any = None,
        is_survey: bool = False,
    ) -> str:
        if (hidden := len(manifest) - _MANIFEST_LENGTH) > 0:
            manifest = [*manifest[:_MANIFEST_LENGTH], f"... and {hidden} more"]
        return self._evidence.render(
            intent=intent.strip(),
            parts=parts,
            context=context or Context(),
            manifest=manifest,
            cases=cases and json.dumps(cases, ensure_ascii=False, indent=1),
            is_survey=is_survey,
            named=_named,
        )

    def batch(self, change: Change, batch: Batch, intent: str, cases: Any = None) -> str:
        if batch not in self._contexts:
            self._contexts[batch] = round_batch(change, batch)
        return self.evidence(
            intent,
            parts=batch.parts,
            context=self._contexts[batch],
            manifest=list(_others(change, set(batch.paths))),
            cases=cases,
        )

    def finding(self, change: Change, finding: Finding, cases: Any = None) -> str:
        parts, context = round_finding(change, finding)
        cases = cases or case_of(finding)
        return self.evidence(change.intent, parts=parts, context=context, cases=cases)


def case_of(finding: Finding) -> dict[str, Any]:
    """Without the reasoning and the confidence, which would lead the next reader."""
    return finding.model_dump(mode="json", include=_SHOWN_FIELDS)


def _others(change: Change, shown: set[str]) -> Iterable[str]:
    for path, file in change.files.items():
        if path not in shown:
            gap = change.gaps.get(path)
            yield f"{path} ({file.summary}{f'; {gap.value}' if gap else ''})"


def _named(text: str) -> str:
    """A file's name can hold a line break, and so pose as a heading."""
    return text if text.isprintable() else json.dumps(text, ensure_ascii=False)
