"""Turn a failure or a signal into a message and an exit code."""

import contextlib
import os
import signal
import time
from types import FrameType

from roba.cli.app import App
from roba.cli.dispatch import dispatch
from roba.errors import RobaError, Signalled, UsageError

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SHUTDOWN_SECONDS = 10


def run(app: App, argv: list[str]) -> int:
    """Dispatch the command line, report any failure, and return the exit code."""
    try:
        _on_ending_signals(_Cancellation())
        status = dispatch(app, argv)
        app.console.finish()
    except (Exception, Signalled) as failure:
        _on_ending_signals(signal.SIG_IGN)
        error = _as_error(failure)
        if error.exit_code != 128 + signal.SIGPIPE:
            app.console.fail(error)
        if isinstance(failure, _Keyboard):
            # A shell leaves its loop only if the command dies of the signal. `$?` is 130 still.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        return error.exit_code
    finally:
        _on_ending_signals(signal.SIG_IGN)  # the outcome is settled
    return status


def _as_error(failure: BaseException) -> RobaError:
    """Convert any exception into an error that can be shown to the user."""
    match failure:
        case RobaError():
            return failure
        case Signalled():
            return failure.error
        case BrokenPipeError():
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would flush again at exit
            return Signalled(signal.SIGPIPE).error
        case UnicodeEncodeError(encoding="ascii"):
            return UsageError("the locale cannot spell a name or a path; set PYTHONUTF8=1")
        case OSError():
            parts = filter(None, (failure.filename, failure.strerror or failure))
            return RobaError(": ".join(map(str, parts)))
    if os.environ.get("ROBA_DEBUG"):
        raise failure
    return RobaError(f"a bug in roba: {failure!r}. Set ROBA_DEBUG=1 to see where it happened.")


class _Keyboard(Signalled):
    """Raised for Ctrl-C on the terminal, which the shell that waits for roba got too."""


class _Cancellation:
    """A signal handler that raises once, then ignores repeats while roba shuts down.

    Signals often come twice, as from `timeout`.
    """

    _shutdown_ends = 0.0

    def __call__(self, number: int, _frame: FrameType | None) -> None:
        if time.monotonic() >= self._shutdown_ends:
            self._shutdown_ends = time.monotonic() + _SHUTDOWN_SECONDS
            is_ctrl_c = number == signal.SIGINT and _is_in_foreground()
            raise _Keyboard(number) if is_ctrl_c else Signalled(number)


def _is_in_foreground() -> bool:
    for stream in (0, 1, 2):
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False


def _on_ending_signals(handler: "signal._HANDLER") -> None:
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)
