"""The entry point. It sets the process up before anything heavy is imported."""

import gc
import os
import signal
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    # Looking for garbage among the modules, on import and at exit, is a sixth of roba's own time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # no traceback from within an import
    _open_closed_streams()
    status = _run()
    gc.freeze()
    sys.exit(status)


def _run() -> int:
    from roba.cli import error_handler
    from roba.cli.app import App
    from roba.cli.verbs import COMPLETION_VARIABLE

    app = App(os.environ)
    if instruction := os.environ.get(COMPLETION_VARIABLE):
        from roba.cli.commands.completions import complete

        return complete(app, instruction)
    return error_handler.run(app, sys.argv[1:])


def _open_closed_streams() -> None:
    """Open /dev/null on each closed standard stream, or the next file would take its place."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
