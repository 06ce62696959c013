"""The entry point, and the one place where a failure becomes a message and an exit code."""

import os
import signal
import sys
from types import FrameType

import click

from roba.cli.app import App
from roba.cli.dispatch import dispatch
from roba.errors import RobaError, Signalled, UsageError

COMPLETION_VARIABLE = "_ROBA_COMPLETE"
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> None:
    _open_closed_streams()
    app = App(os.environ)
    if instruction := os.environ.get(COMPLETION_VARIABLE):
        from roba.cli.completions import complete

        sys.exit(complete(app, instruction))
    sys.exit(_run(app, sys.argv[1:]))


def _run(app: App, argv: list[str]) -> int:
    try:
        _on_ending_signals(_raise_signalled)
        status = dispatch(app, argv)
        app.console.finish()
    except click.exceptions.Exit as ending:
        return ending.exit_code
    except (Exception, Signalled) as failure:
        _on_ending_signals(signal.SIG_IGN)
        error = _as_error(failure)
        if error.exit_code != 128 + signal.SIGPIPE:
            app.console.fail(error)
        return error.exit_code
    return status


def _as_error(failure: BaseException) -> RobaError:
    match failure:
        case RobaError():
            return failure
        case Signalled():
            return failure.error
        case BrokenPipeError():
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would flush again at exit
            return Signalled(signal.SIGPIPE).error
        case click.exceptions.NoArgsIsHelpError():
            return UsageError(f"name a command\n\n{failure.format_message()}")
        case click.UsageError():
            path = failure.ctx.command_path if failure.ctx else "roba"
            return UsageError(f"{failure.format_message()} See `{path} --help`.")
        case OSError():
            return RobaError(
                ": ".join(map(str, filter(None, (failure.filename, failure.strerror))))
            )
    if os.environ.get("ROBA_DEBUG"):
        raise failure
    return RobaError(f"a bug in roba: {failure!r}. Set ROBA_DEBUG=1 to see where it happened.")


def _raise_signalled(number: int, _frame: FrameType | None) -> None:
    raise Signalled(number)


def _on_ending_signals(handler: "signal._HANDLER") -> None:
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)


def _open_closed_streams() -> None:
    """Otherwise the next file to be opened would take a standard stream's place."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
