"""Where the outcome of a run goes: stdout, the `-o` file and the footer."""

import contextlib

from roba.claude.observer import require_no_warning
from roba.config.settings import Settings
from roba.errors import RobaError, Signalled
from roba.output import envelope
from roba.output.answer import body, footer
from roba.output.console import Console
from roba.output.progress import Progress
from roba.run.answer import Answer
from roba.system.files import write_text


class Delivery:
    def __init__(self, console: Console, settings: Settings) -> None:
        self._console, self._settings = console, settings
        self._file = settings.path(Settings.out)
        self._is_envelope = console.json or settings.out.lower().endswith(".json")
        self._rates = None
        if settings.rates_file and console.is_watched:
            from roba.pricing.rates import load_rates

            self._rates = load_rates(settings.path(Settings.rates_file))

    def success(self, answer: Answer, progress: Progress) -> None:
        text = self._text(answer)
        try:
            self._deliver(text, progress)
        except RobaError as error:
            error.session_id, error.cost_usd = answer.session_id, answer.cost_usd
            error.partial = answer.text
            if answer.changes is not None:
                error.details["changes"] = answer.changes.as_json()
            raise
        if self._console.is_watched:
            if answer.refusal:
                self._console.note("warning: the answer reads like a refusal", "yellow")
            cost = self._rates.cost(answer.usage).usd if self._rates else answer.cost_usd
            line = footer(answer, self._settings, cost, progress.live.elapsed)
            self._console.note(f"\n{line}", "dim")
            self._show_changes(answer)

    def _deliver(self, text: str, progress: Progress) -> None:
        try:
            require_no_warning(self._settings, self._console.warnings)
            self._save(text)
        except RobaError:
            if not self._console.json:
                self._print(text, progress)
            raise
        self._print(text, progress)

    def _show_changes(self, answer: Answer | None) -> None:
        changes = answer.changes if answer and self._console.is_watched else None
        if changes is not None and (changes or changes.base):  # "none" is news only in a repository
            self._console.note(changes.summary(), "dim")

    def failure(self, error: RobaError, answer: Answer | None, progress: Progress) -> None:
        """`answer` is there if the model finished, and a check or a denial failed the run."""
        with contextlib.suppress(RobaError, Signalled):  # the first failure is the one to report
            progress.text_ended()
            if self._is_envelope:
                self._save(envelope.dumps(envelope.of_error(error, self._console.warnings)))
            elif answer:
                self._save(text := self._text(answer))
                self._print(text, progress)
        self._show_changes(answer)
        for check in error.details.get("checks", [])[-1:]:
            if check["exit_code"] and check["output"]:
                self._console.note(f"$ {check['command']}\n{check['output']}")

    def _text(self, answer: Answer) -> str:
        if self._is_envelope:
            return envelope.dumps(envelope.of_answer(answer))
        text = body(answer, self._settings, self._console.warn)
        if not text:
            self._console.warn("the answer has no such code block; `roba last` shows all of it")
        return text

    def _save(self, text: str) -> None:
        if self._file:
            write_text(self._file, f"{text}\n")

    def _print(self, text: str, progress: Progress) -> None:
        if progress.has_streamed:
            progress.text_ended()
        elif self._is_envelope or self._settings.code or self._settings.json_schema:
            self._console.print(text)
        else:
            self._console.print_markdown(text)
