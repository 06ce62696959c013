"""Print a batch's progress, its failures and its summary."""

import time
from pathlib import Path

from roba.batch.batch import Batch
from roba.batch.results import Result
from roba.errors import RobaError
from roba.output.console import Console
from roba.system.process import POLL_SECONDS
from roba.text import counted, dollars, duration, one_line, table

_BAR_WIDTH = 16
_MOST_WARNINGS = 20


class BatchReport:
    def __init__(self, console: Console, batch: Batch, out: Path | None) -> None:
        self._console, self._batch, self._counts, self._out = console, batch, batch.counts, out
        self._start = self._shown_at = time.monotonic()
        self._was_paused = False
        self._with_denials = 0

    def dry_run(self) -> None:
        counts, job = self._counts, self._batch.first_job()
        prompt = job.prepare()[1].text if job else None
        for warning in job.warnings if job else ():
            self._console.warn(warning)
        if self._console.json:
            figures = {"inputs": counts.inputs, "skipped": counts.skipped, "left": counts.left}
            self._console.print_json(figures | {"key": job and job.given.key, "prompt": prompt})
            return
        done = f", {counts.skipped} already done" if counts.skipped else ""
        self._console.print(f"{counted(counts.inputs, 'input')}{done}, {counts.left} to run")
        if job:
            self._console.print(f"The prompt for {one_line(job.given.key, 60)}:\n\n{prompt}")

    def tick(self) -> None:
        """Redraw the progress bar, and say when a pause begins."""
        if (now := time.monotonic()) - self._shown_at < POLL_SECONDS:
            return
        self._shown_at, pause = now, self._batch.pause.seconds_left
        if not self._out:
            self._console.require_reader()
        if pause and not self._was_paused:
            self._note(f"the API turned a run away, so all wait for {duration(pause)}", "yellow")
        self._was_paused = bool(pause)
        self._console.show_live(self._progress(now - self._start, pause))

    def _progress(self, elapsed: float, pause: float) -> str:
        counts = self._counts
        filled = _BAR_WIDTH * (counts.inputs - counts.left) // counts.inputs
        done = counts.skipped + counts.succeeded
        parts = [
            f"[{'#' * filled:-<{_BAR_WIDTH}}] {done}/{counts.inputs} done",
            f"{counts.failed} failed",
            dollars(self._batch.budget.spent),
        ]
        if pause:
            parts.append(f"paused for {_roughly(pause)}")
        elif ended := counts.succeeded + counts.failed:
            parts.append(f"{_roughly(elapsed / ended * counts.left)} left")
        return " · ".join(parts)

    def show(self, result: Result) -> None:
        """Print one result's warnings and failure, and its line if there is no results file."""
        if not self._out:
            self._console.print(result.line())
        for warning in result.warnings:  # most come with every run
            warned = self._console.warnings
            if warning not in warned and len(warned) < _MOST_WARNINGS:
                self._console.warn(warning)
        self._with_denials += bool(result.answer and result.answer.denials)
        if result.error and (commands := result.error.details.get("commands")):
            paused = f"paused: {one_line(result.key, 60)}: {one_line(str(result.error))}"
            self._note(f"{paused}\n  to approve it: {commands['approve']}", "yellow")
        elif result.error and result.error.kind != "cancelled":
            self._note(f"failed: {one_line(result.key, 60)}: {one_line(str(result.error))}", "red")

    def end(self, error: RobaError | None) -> None:
        """Print the summary, and add the counts to the error's envelope if there is an error."""
        counts = self._counts
        if error:
            error.details["batch"] = counts.as_json()
        elif self._console.json and self._out:
            self._console.print_json(counts.as_json())
        if self._console.quiet:
            return
        rows = [
            (kind, count, example.error.exit_code, one_line(example.key, 50))
            for kind, count in counts.failures.most_common()
            for example in [counts.examples[kind]]
        ]
        if rows:
            self._console.note(f"\n{table([('KIND', 'FAILED', 'EXIT', 'FIRST'), *rows], (1, 2))}\n")
        if self._with_denials:
            runs = counted(self._with_denials, "run")
            self._console.warn(
                f"{runs} succeeded with a tool call denied; see .result.roba.denials"
            )
        self._console.note(self._summary())
        if error and self._out:
            self._console.note("The same command redoes what has not succeeded.", "dim")

    def _summary(self) -> str:
        counts = self._counts
        figures = {"already done": counts.skipped, "failed": counts.failed, "not run": counts.left}
        parts = [f"{counts.succeeded} done", *(f"{n} {what}" for what, n in figures.items() if n)]
        parts += filter(None, [counts.tokens.cache_summary()])
        return " · ".join(
            [*parts, dollars(counts.cost_usd), duration(time.monotonic() - self._start)]
        )

    def _note(self, text: str, style: str) -> None:
        # Under --json notes are held in memory, and the results say the same.
        if not (self._console.quiet or self._console.json):
            self._console.note(text, style)


def _roughly(seconds: float) -> str:
    if seconds < 3600:
        return f"{seconds:.0f}s" if seconds < 60 else f"{seconds / 60:.0f}m"
    return f"{seconds // 3600:.0f}h{seconds % 3600 // 60:02.0f}m"
