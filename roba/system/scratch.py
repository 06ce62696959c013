"""A private temporary folder that is removed even when roba is killed."""

import contextlib
import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from roba.errors import RobaError
from roba.system.files import real

_CLEANER = Path(__file__).with_name("cleaner.sh").read_text()


def temporary_root(environ: Mapping[str, str]) -> Path:
    """Return TMPDIR if it is an absolute path to a folder, and else /tmp."""
    named = environ.get("TMPDIR", "")
    return real(Path(named if os.path.isabs(named) and os.path.isdir(named) else "/tmp"))


@contextlib.contextmanager
def scratch_folder(
    environ: Mapping[str, str], before_removal: str = "", parent: Path | None = None
) -> Iterator[Path]:
    """Yield a new private folder, which cleaner.sh removes at the end or when roba dies.

    `before_removal` is a shell script to run first, which gets the folder as $1. In a `parent`
    other than the temporary folder, its name is a hidden one.
    """
    name, temporary = f"roba-{os.urandom(6).hex()}", temporary_root(environ)
    folder = real(parent / f".{name}") if parent and parent != temporary else temporary / name
    cleaner = subprocess.Popen(
        ["/bin/sh", "-c", _CLEANER, "roba-cleaner", folder, before_removal],
        env={"PATH": f"{os.defpath}:{environ.get('PATH', '')}"},
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        try:
            folder.mkdir(0o700)
        except OSError as cause:
            problem = f"cannot make a folder in {folder.parent}: {cause.strerror}"
            raise RobaError(f"{problem}; set TMPDIR to another") from None
        yield folder
    finally:
        cleaner.communicate(b"\n")
