"""What a real shell does with a line, in a scratch folder and with nothing on its PATH."""

import contextlib
import os
import shutil
import signal
import subprocess

# `ok` is the allowed command. It tells if it was handed a variable.
_PRELUDE = """
ok() { [ -z "$V" ] || : >>"$HOME/variable"; }
bad() { : >>"$HOME/forbidden"; }
command_not_found_handle() { : >>"$HOME/unknown"; }
command_not_found_handler() { : >>"$HOME/unknown"; }
eval "$1"
wait
"""


def effects(shell, line, folder):
    """The names of the markers and other files that the line made. It must hold no path."""
    assert "/" not in line
    folder.mkdir(exist_ok=True)
    process = subprocess.Popen(
        [shutil.which(shell), "-fc" if shell == "zsh" else "-c", _PRELUDE, shell, line],
        cwd=folder,
        env={"HOME": str(folder), "PATH": str(folder / "nothing"), "TMPPREFIX": f"{folder}-"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    with process:
        with contextlib.suppress(subprocess.TimeoutExpired):  # an endless loop
            process.communicate(timeout=0.5)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    made = list(folder.iterdir())
    for path in made:
        path.unlink()
    return {path.name for path in made}
