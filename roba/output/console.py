"""stdout and stderr. All that roba prints goes through here."""

import contextlib
import os
import select
import signal
from collections.abc import Callable, Mapping
from typing import Any

from roba.errors import ApprovalError, RobaError, Signalled, TimeLimitError
from roba.output import envelope
from roba.text import printable

OUT, ERR = 1, 2
_STYLES = {"dim": "2", "bold": "1", "red": "31", "green": "32", "yellow": "33"}
_RENDERING_LIMIT = 200_000


class Console:
    """Writes answers to stdout and notes to stderr, styled and escaped for a terminal."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.json = False
        """Holds back stderr, which must have nothing but the envelope if the command fails."""
        self.diagnostic: Callable[[RobaError | None, list[str]], str] | None = None
        """If set, renders all of stderr at the end, from the error, if any, and the warnings."""
        self.quiet = False
        self.plain = environ.get("TERM") == "dumb"
        self.warnings: list[str] = []
        self._no_color = "NO_COLOR" in environ
        self._held: list[str] = []
        self._named_session = ""
        self._live_width = 0
        self._is_mid_line = False

    @property
    def is_watched(self) -> bool:
        """Whether someone sees stderr and wants progress."""
        return os.isatty(ERR) and not self.quiet

    @property
    def has_keyboard(self) -> bool:
        return os.isatty(0)

    @property
    def is_attended(self) -> bool:
        """Whether someone would see a question, and could answer it."""
        return self.has_keyboard and self.is_watched and not (self.json or self.diagnostic)

    @property
    def can_ask(self) -> bool:
        """Whether roba has the terminal, so that a run may wait for an answer."""
        return self.has_keyboard and os.isatty(ERR) and not (self.json or _is_in_background())

    def has_color(self, stream: int) -> bool:
        return os.isatty(stream) and not (self.plain or self._no_color)

    def write(self, text: str) -> None:
        """Write to stdout with no line break. Control characters are escaped only on a terminal."""
        self._write_out(printable(text) if os.isatty(OUT) else text)

    def print(self, text: str, style: str = "") -> None:
        self._write_out(self._styled(OUT, text, style) + "\n" if os.isatty(OUT) else text + "\n")

    def print_json(self, result: Any) -> None:
        self.print(envelope.dumps(envelope.success(result)))

    def print_markdown(self, text: str) -> None:
        if self.plain or not os.isatty(OUT) or len(text) > _RENDERING_LIMIT:
            self.print(text)
            return
        from roba.output.markdown import render

        self._write_out(render(printable(text), _columns(OUT), self.has_color(OUT)))

    def note(self, text: str, style: str = "") -> None:
        """Print a line on stderr. Under `--json`, hold it back until `finish`."""
        line = self._styled(ERR, text, style) + "\n"
        if self.json or self.diagnostic:
            self._held.append(line)
        else:
            self._write_err(line)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self.note(self.wrapped(f"warning: {message}"), "yellow")

    def wrapped(self, text: str, stream: int = ERR, indent: int = 2) -> str:
        """Wrap the text at spaces to the terminal's width. For a pipe, return it unchanged."""
        if not os.isatty(stream):
            return text
        from textwrap import TextWrapper

        wrapper = TextWrapper(
            _columns(stream),
            subsequent_indent=" " * indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        glued = printable(text).replace(": ", ":\0", 1)  # a label does not stand alone on its line
        return "\n".join(map(wrapper.fill, glued.splitlines())).replace("\0", " ")

    def name_session(self, session_id: str) -> None:
        if session_id != self._named_session:
            self._named_session = session_id
            self.note(f"[roba] session: {session_id}", "dim")

    def show_live(self, text: str) -> None:
        """Show one printable line of progress on stderr, which the next output replaces."""
        is_barred = self.plain or self.json or self._is_mid_line
        if self.is_watched and not (is_barred or _is_in_background()):
            # Two columns a character is the worst case, and a line that wraps cannot be erased.
            room = _columns(ERR) - 1
            while (width := len(text) + sum(ord(each) > 0x10FF for each in text)) > room:
                text = text[: min(room, len(text) - 1)]
            padding = " " * (self._live_width - len(text))
            self._write_err(
                f"\r{self._styled(ERR, text, 'dim')}{padding[: room - width]}", live=width
            )

    def ask(self, question: str) -> str:
        """Print a question, and return the line that the user types."""
        self._write_err(printable(question))
        if not (line := os.read(0, 4096)):
            raise Signalled(signal.SIGINT)
        return line.decode(errors="replace").strip()

    def confirm(self, question: str) -> bool:
        return self.ask(f"{question} [y/N] ").lower() in ("y", "yes")

    def require_reader(self) -> None:
        """Raise if stdout is a pipe that nobody reads any more."""
        poller = select.poll()
        poller.register(OUT, select.POLLOUT)  # macOS reports nothing unless an event is asked for
        if any(state & (select.POLLERR | select.POLLHUP) for _, state in poller.poll(0)):
            raise Signalled(signal.SIGPIPE)

    def finish(self) -> None:
        """Print the notes that `--json` held back, once the command has succeeded."""
        self.json = False
        held = self.diagnostic(None, self.warnings) if self.diagnostic else "".join(self._held)
        self._write_err(held)
        self._held.clear()

    def fail(self, error: RobaError) -> None:
        """Print an error on stderr: its envelope under `--json`, and else its message."""
        if self.diagnostic:
            self._write_err(self.diagnostic(error, self.warnings))
            return
        if self.json:
            self._write_err(envelope.dumps(envelope.of_error(error, self.warnings)) + "\n")
            return
        if isinstance(error, ApprovalError):
            self._show_pause(error)
            return
        self.note(self.wrapped(f"error: {error}"), "red")
        for link in error.see_also:
            self.note(f"see {link}")
        if error.session_id:
            self.name_session(error.session_id)

    def show_call(self, tool: str, given: Mapping[str, Any]) -> None:
        """Print a call's whole input, with nothing cut and each line marked as the call's."""
        self.note(f"  {tool}", "bold")
        for name, value in given.items():
            text = value if isinstance(value, str) else envelope.dumps(value, indent=None)
            lines = f"{name}: {text}".split("\n")
            self.note("\n".join([f"  | {lines[0]}", *(f"  |   {line}" for line in lines[1:])]))

    def _show_pause(self, error: ApprovalError) -> None:
        self.note("paused: this call waits for a person's approval", "yellow")
        self.show_call(error.pending["tool"], error.pending["input"])
        for answer, command in error.details.get("commands", {}).items():
            self.note(f"to {answer} it: {command}")
        if error.session_id and "commands" not in error.details:
            self.name_session(error.session_id)

    def _styled(self, stream: int, text: str, style: str) -> str:
        text = printable(text)
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and self.has_color(stream) else text

    def _write_out(self, text: str) -> None:
        if self._live_width:
            self._write_err("")
        try:
            _write_all(OUT, text)
        except BrokenPipeError:
            raise Signalled(signal.SIGPIPE) from None
        except OSError as cause:
            raise RobaError(f"cannot write to stdout: {cause.strerror}") from None
        if text and os.isatty(OUT):
            self._is_mid_line = not text.endswith("\n")

    def _write_err(self, text: str, live: int = 0) -> None:
        if self._live_width and not live:
            text = f"\r{' ' * self._live_width}\r{text}"
        if text and self._is_mid_line and os.isatty(ERR):
            text, self._is_mid_line = f"\n{text}", False
        self._live_width = live and max(live, self._live_width)
        with contextlib.suppress(OSError):  # there is nowhere left to report it
            _write_all(ERR, text)


def _write_all(stream: int, text: str) -> None:
    data = memoryview(text.encode(errors="replace"))
    while data:
        try:
            data = data[os.write(stream, data) :]
        except BlockingIOError:  # the caller made the pipe non-blocking
            select.select([], [stream], [])
        except TimeLimitError:  # its reader has stalled, and would hold up the error too
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream, inheritable=True)
            raise


def _is_in_background() -> bool:
    with contextlib.suppress(OSError):
        return os.tcgetpgrp(ERR) != os.getpgrp()
    return False


def _columns(stream: int) -> int:
    return os.get_terminal_size(stream).columns or 80
