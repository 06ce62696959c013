"""Show a run's progress on the terminal."""

import termios
import time
from pathlib import Path

from roba.claude.observer import Denial
from roba.config.settings import Settings
from roba.output.console import Console
from roba.output.trace import Tracer
from roba.policy.decision import ToolCall
from roba.system.process import POLL_SECONDS
from roba.text import duration, one_line

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class LiveLine:
    """A spinner with the current activity and the time elapsed."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._start = self._shown_at = time.monotonic()
        self.activity = ""

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def tick(self) -> None:
        if (now := time.monotonic()) - self._shown_at < POLL_SECONDS:
            return
        self._shown_at = now
        self._console.require_reader()
        if self.activity:
            frame = _SPINNER[int(now * 10) % len(_SPINNER)]
            self._console.show_live(f"{frame} {duration(self.elapsed)} {one_line(self.activity)}")


class Progress(Tracer):
    """The command line's observer of a run: it prints streamed text, tool calls and denials."""

    def __init__(self, console: Console, settings: Settings) -> None:
        super().__init__()
        self.warnings = console.warnings
        self.live = LiveLine(console)
        self._console, self._settings = console, settings
        self._streams = settings.stream and not (console.json or settings.json_schema)
        self._last_piece = ""
        self.has_streamed = False

    def tick(self) -> None:
        self.live.tick()

    def in_worktree(self, folder: Path, branch: str | None) -> None:
        if not (self._console.quiet or self._console.json):
            on_branch = f", on the branch {branch}" if branch else ""
            self._console.note(f"[roba] worktree: {folder}{on_branch}", "dim")

    def started(self, session_id: str) -> None:
        self.live.activity = "thinking"
        is_followed = self._streams or self._settings.trace
        if is_followed and not self._console.quiet:
            self._console.name_session(session_id)

    def text(self, piece: str) -> None:
        self.live.activity = "writing"
        if self._streams and piece:
            self._console.write(piece)
            self._last_piece, self.has_streamed = piece, True

    def text_ended(self) -> None:
        if self._last_piece and not self._last_piece.endswith("\n"):
            self._console.write("\n")
        self._last_piece = ""

    def text_withdrawn(self) -> None:
        if self._last_piece:
            self.text_ended()
            self.warning(
                "the text above broke off and is no part of the answer, which starts again"
            )

    def thinking(self, text: str) -> None:
        if self._settings.show_thinking and text.strip():
            self._console.note(text.strip(), "dim")

    def tool(self, call: ToolCall) -> None:
        self.text_ended()
        self.live.activity = str(call)
        if (self._streams or self._console.plain) and self._console.is_watched:
            self._console.note(f"> {one_line(str(call), 76)}", "dim")

    def denial(self, denial: Denial) -> None:
        super().denial(denial)
        console, decision = self._console, denial.decision
        said = f"denied: {one_line(str(denial.call), 100)}: {one_line(decision.reason, 600)}"
        said = console.wrapped(said)
        if decision.remedy:  # unbroken, so that it can be pasted
            gap = "\n  " if console.is_watched else "; "
            said += f"{gap}to permit it, pass {one_line(decision.remedy, 2000)}"
        console.note(said, "yellow")

    def ask(self, call: ToolCall, reason: str) -> bool | str | None:
        """Show the whole call on the terminal, and read the person's answer."""
        console = self._console
        if not console.can_ask or self._settings.detach:
            return None
        console.note(console.wrapped(f"The model wants to make this call, and {reason}:"), "yellow")
        console.show_call(call.tool, call.input)
        termios.tcflush(0, termios.TCIFLUSH)  # what was typed earlier is no answer to this
        answer = console.ask("Run it? [y/N, or say why not] ")
        return {"y": True, "yes": True, "n": False, "no": False, "": False}.get(
            answer.lower(), answer
        )

    def status(self, message: str) -> None:
        self.live.activity = message

    def warning(self, message: str) -> None:
        self._console.warn(message)
