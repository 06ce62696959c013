"""Deliver the outcome of a run to stdout, the `-o` file and the footer."""

import contextlib
from typing import Any

from roba.claude.observer import require_no_warning
from roba.config.settings import Settings
from roba.errors import RobaError, Signalled, UnusableError
from roba.output import envelope
from roba.output.answer import body, footer
from roba.output.console import Console
from roba.output.progress import Progress
from roba.run.answer import Answer
from roba.run.plan import gives_envelope
from roba.system.files import is_stream, write_text


class Delivery:
    """Prints and saves one run's answer or error."""

    def __init__(self, console: Console, settings: Settings) -> None:
        self._console, self._settings = console, settings
        self._file = settings.path(Settings.out)
        self._is_envelope = gives_envelope(settings)
        self._rates = None
        if settings.rates_file and console.is_watched:
            from roba.pricing.rates import load_rates

            self._rates = load_rates(settings.path(Settings.rates_file))

    def success(self, answer: Answer, progress: Progress) -> None:
        """Print and save the answer, and show the footer on a terminal."""
        try:
            self._deliver(answer, progress)
        except RobaError as error:
            error.session_id, error.cost_usd = answer.session_id, answer.cost_usd
            error.partial = answer.text
            if answer.changes is not None:
                error.details["changes"] = answer.changes.of_failure().as_json()
            self._save_error(error)
            self._show_commands(error.details.get("changes"))
            raise
        if self._console.is_watched:
            if answer.refusal:
                self._console.note("warning: the answer reads like a refusal", "yellow")
            cost = self._rates.cost(answer.usage).usd if self._rates else answer.cost_usd
            line = footer(answer, self._settings, cost, progress.live.elapsed)
            self._console.note(f"\n{line}", "dim")
            if answer.replay:
                self._console.note(
                    f"replayed from {self._settings.replay}; no model was asked", "dim"
                )
            self._show_changes(answer)
        self._show_commands(None if answer.changes is None else answer.changes.as_json())

    def _deliver(self, answer: Answer, progress: Progress) -> None:
        text = self._text(answer)
        try:
            require_no_warning(self._settings, self._console.warnings)
            self._require_no_loss(answer)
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

    def _show_commands(self, changes: dict[str, Any] | None) -> None:
        """Show how to merge or undo the changes."""
        console = self._console
        if not changes or console.quiet or (console.json and not console.is_watched):
            return
        has_work = changes["files"] or changes["commits"]
        if (command := changes.get("merge_command")) and has_work:
            console.note(f"to merge the work:\n  {command}", "dim")
        if command := changes.get("restore_command"):
            console.note(f"to restore your uncommitted edits:\n  {command}", "dim")

    def failure(self, error: RobaError, answer: Answer | None, progress: Progress) -> None:
        """Save the error, and show the failed check.

        `answer` is given if the model finished, and a check or a denial then failed the run.
        """
        with contextlib.suppress(RobaError, Signalled):  # the first failure is the one to report
            progress.text_ended()
            if answer and not self._is_envelope:
                self._keep_answer(answer, progress)
        self._save_error(error)
        self._show_changes(answer)
        self._show_commands(error.details.get("changes"))
        for check in error.details.get("checks", [])[-1:]:
            if check["exit_code"] and check["output"]:
                self._console.note(f"$ {check['command']}\n{check['output']}")

    def _text(self, answer: Answer) -> str:
        if self._is_envelope:
            return envelope.dumps(envelope.of_answer(answer))
        try:
            return body(answer, self._settings)
        except UnusableError:
            self._console.note(answer.text)  # it is paid for, and may say why there is no code
            raise

    def _keep_answer(self, answer: Answer, progress: Progress) -> None:
        """Deliver the answer of a failed run. Its code is only printed, and replaces no file."""
        text = self._text(answer)
        try:
            if not self._settings.code:
                self._require_no_loss(answer)
                self._save(text)
        finally:
            self._print(text, progress)

    def _require_no_loss(self, answer: Answer) -> None:
        """Refuse to replace what a file holds with a refusal."""
        if self._is_envelope or not (file := self._file) or not answer.refusal:
            return
        if file.exists() and not is_stream(file) and file.stat().st_size:
            raise UnusableError(
                f"the answer reads like a refusal, so {file} was left as it was; "
                "reword the prompt, or name a new file"
            )

    def _save_error(self, error: RobaError) -> None:
        if self._is_envelope:
            with contextlib.suppress(RobaError):  # the first failure is the one to report
                self._save(envelope.dumps(envelope.of_error(error, self._console.warnings)))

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
