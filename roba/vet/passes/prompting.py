"""Builds each role's prompt. Users may replace the instructions, but not the evidence."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from roba.prompt.framing import joined
from roba.prompt.jinja import Page
from roba.vet.change.rules import RuleText
from roba.vet.change.selection import Change
from roba.vet.config.tables import Prompts, VetConfig
from roba.vet.context.excerpts import CodeContext, ContextBudget, ContextBuilder
from roba.vet.context.focus import focus_on_lines
from roba.vet.lines import size_of
from roba.vet.passes.batches import DiffBatch, FilePart, pack
from roba.vet.result.finding import Finding

_FOLDER = Path(__file__).with_name("prompts")
_MANIFEST_LENGTH = 500
_DEFAULTS = {
    "can_explore": True,
    "can_save": False,
    "has_closing": False,
    "is_recheck": False,
    "is_survey": False,
    "lens": "",
    "uncovered": [],
}
_SHOWN_FIELDS = {
    *("title", "description", "severity", "file", "start_line", "end_line"),
    *("code_quote", "fixed_code", "removed"),
}
_LINES_AROUND = (10, 50, 150)
_DIFF_BYTES = 60_000
_ROOM = ContextBudget(most=60_000, ample=24_000)


class Prompter:
    """Renders the instructions (the system prompt) and the evidence (the user message)."""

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
        self._closing = Page(_FOLDER / "_closing.md.j2")
        self._contexts: dict[DiffBatch, CodeContext] = {}
        for name in self.overrides:
            self.instructions(name)  # report a broken template before anything is spent

    def instructions(self, name: str, rules: Sequence[RuleText] = (), **facts: Any) -> str:
        """Render the named system prompt, then the team's rules, which no override can omit."""
        own = self._pages[name].render(**_DEFAULTS | facts)
        return joined([own, self._rules.render(rules=rules, named=_escaped_name)])

    def closing(self, name: str, lens: str) -> str:
        """Render the lens as the message's last section, or "" if the instructions must hold it.

        The panelists then have the same instructions and diff, which the prompt cache holds once.
        """
        return self._closing.render(lens=lens) if lens and name not in self.overrides else ""

    def evidence(
        self,
        intent: str,
        *,
        parts: Sequence[FilePart] = (),
        context: CodeContext | None = None,
        manifest: Sequence[str] = (),
        cases: Any = None,
        is_survey: bool = False,
    ) -> str:
        """Render a user message from the stated intent, diffs, code and claims to decide."""
        if (hidden := len(manifest) - _MANIFEST_LENGTH) > 0:
            manifest = [*manifest[:_MANIFEST_LENGTH], f"... and {hidden} more"]
        return self._evidence.render(
            intent=intent.strip(),
            parts=parts,
            context=context or CodeContext(),
            manifest=manifest,
            cases=cases and json.dumps(cases, ensure_ascii=False, indent=1),
            is_survey=is_survey,
            named=_escaped_name,
        )

    def batch(self, change: Change, batch: DiffBatch, intent: str, cases: Any = None) -> str:
        """Render the user message for a batch of diffs, with its surrounding code."""
        if batch not in self._contexts:
            self._contexts[batch] = _context_for_batch(change, batch)
        return self.evidence(
            intent,
            parts=batch.parts,
            context=self._contexts[batch],
            manifest=list(_other_files(change, set(batch.paths))),
            cases=cases,
        )

    def finding(self, change: Change, finding: Finding, cases: Any = None) -> str:
        """Render the user message that asks about one finding, with the code around it."""
        parts, context = _context_for_finding(change, finding)
        cases = cases or shown_fields(finding)
        return self.evidence(change.intent, parts=parts, context=context, cases=cases)


def shown_fields(finding: Finding) -> dict[str, Any]:
    """Return a finding's fields for another model, without reasoning that would bias it."""
    return finding.model_dump(mode="json", include=_SHOWN_FIELDS)


def _other_files(change: Change, shown: set[str]) -> Iterable[str]:
    """Describe each changed file that is not in `shown`, one a line."""
    for path, file in change.files.items():
        if path not in shown:
            skip_reason = change.skip_reasons.get(path)
            yield f"{path} ({file.summary}{f'; {skip_reason.value}' if skip_reason else ''})"


def _escaped_name(text: str) -> str:
    """Quote a file name that has control characters, so that it cannot fake a heading."""
    return text if text.isprintable() else json.dumps(text, ensure_ascii=False)


def _context_for_batch(change: Change, batch: DiffBatch) -> CodeContext:
    """Gather the callers, callees and whole files to show beside a batch."""
    files = [part.file for part in batch.parts if not part.file.is_generated]
    # The diff of a new file has it all already.
    edited = [file for file in files if file.hunks and file.status not in ("added", "deleted")]
    edited.sort(key=lambda file: -file.changed_lines)
    focuses = {part.file.path: part.focus for part in batch.parts if part.focus}
    return ContextBuilder(change, files, batch.room).gather(
        list(focuses.values()), [f.path for f in edited]
    )


def _context_for_finding(change: Change, finding: Finding) -> tuple[list[FilePart], CodeContext]:
    """Return the hunks and the surrounding code to show beside a finding."""
    path, start, end = finding.file, finding.start_line, finding.end_line
    parts = _hunks_near(change, finding)
    text = None if path in change.withheld else change.after.text(path)
    if not text:
        return parts, CodeContext()
    focus = focus_on_lines(path, text, range(start, end + 1))
    builder = ContextBuilder(change, [part.file for part in parts], _ROOM)
    for span in (*focus.spans, *(range(start - n, end + n + 1) for n in _LINES_AROUND)):
        builder.show(path, span)
    return parts, builder.gather([focus], [])


def _hunks_near(change: Change, finding: Finding) -> list[FilePart]:
    """Return the part of the file's diff that is near the finding, if the file changed."""
    if not ((file := change.files.get(finding.file)) and file.hunks):
        return []
    first, last = finding.start_line - _LINES_AROUND[-1], finding.end_line + _LINES_AROUND[-1]
    near = [hunk for hunk in file.hunks if replace(file, hunks=[hunk]).shows(first, last)]
    file = replace(file, hunks=near or file.hunks)
    batches = pack([[FilePart(file, size_of(file.patch))]], _DIFF_BYTES, _ROOM)
    pieces = [part for batch in batches for part in batch.parts]
    return ([p for p in pieces if p.file.shows(finding.start_line, finding.end_line)] or pieces)[:1]
