"""Running git."""

import os
import re
import selectors
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO, cast

from roba.errors import RobaError
from roba.system.files import MIB, real
from roba.system.process import POLL_SECONDS, Tick

MINIMUM_GIT = (2, 34)
"""That of Ubuntu 22.04. An older one lacks `git add --sparse`."""
_SAFE_SETTINGS = (
    "core.quotePath=false",
    "color.ui=false",
    # A clone can carry a folder laid out as a bare repository, whose config runs commands.
    "safe.bareRepository=explicit",
)
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS")
_HEAD = re.compile(rb"ref:\s*refs/|[0-9a-fA-F]{40}")
_REASON_LENGTH = 500
_CHUNK_BYTES = 1 << 16


class GitError(RobaError):
    pass


class TooMuchOutput(GitError):
    pass


def find_root(folder: Path) -> Path | None:
    """Return the nearest folder, at or above this one, that has a `.git`."""
    return next((f for f in (folder, *folder.parents) if os.path.lexists(f / ".git")), None)


def is_git_folder(folder: Path) -> bool:
    """Tell whether git would take this folder for a repository's own, such as `.git`."""
    head, stores = folder / "HEAD", (folder / "objects", folder / "refs")
    if not (os.path.exists(folder / "commondir") or all(map(os.path.exists, stores))):
        return False
    if os.path.islink(head) or not os.path.isfile(head):
        return os.path.islink(head)
    try:
        with head.open("rb") as file:
            return bool(_HEAD.match(file.read(256)))
    except OSError:
        return False


def find_bare_repository(start: Path) -> Path | None:
    """Return the bare repository that git would find from `start`, if that is what it finds."""
    start = real(start)
    for folder in (start, *start.parents):
        if os.path.isfile(folder / ".git") or is_git_folder(folder / ".git"):
            return None
        if is_git_folder(folder):
            return None if ".git" in folder.parts else folder
    return None


def require_no_bare_repository(folder: Path, environ: Mapping[str, str]) -> None:
    """Refuse what `safe.bareRepository` refuses, since git before 2.38 ignores that setting."""
    if not environ.get("GIT_DIR") and (bare := find_bare_repository(folder)):
        raise GitError(
            f"cannot use bare repository {bare}, since its config could run commands; "
            "change to a checkout"
        )


def without_git_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the environment without GIT_DIR and the like, which git sets for its hooks.

    They would point git at the hook's repository, wherever it is started.
    """
    return {name: value for name, value in environ.items() if name not in _REDIRECTIONS}


def git_argv(*arguments: str) -> list[str]:
    """Return the command line for git, with the settings that roba always forces."""
    settings = [word for setting in _SAFE_SETTINGS for word in ("-c", setting)]
    return ["git", "--no-optional-locks", *settings, *arguments]


def git(folder: Path, *arguments: str, environ: Mapping[str, str] | None = None) -> str:
    """Run git in `folder` and return its stdout as text. Raise GitError if it fails."""
    return git_bytes(folder, *arguments, environ=environ).decode(errors="replace")


def git_bytes(
    folder: Path, *arguments: str, environ: Mapping[str, str] | None = None, stdin: bytes = b""
) -> bytes:
    return run_git(folder, *arguments, environ=environ, stdin=stdin).stdout


def run_git(
    folder: Path,
    *arguments: str,
    environ: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run git and return both its stdout and its stderr. Raise GitError if it fails.

    After `timeout` seconds, kill it and raise subprocess.TimeoutExpired.
    """
    pipe = subprocess.PIPE
    with _start(folder, arguments, environ, pipe, pipe) as process:
        try:
            output, errors = process.communicate(stdin, timeout)
        finally:
            process.kill()
    _require_success(process, folder, arguments, errors)
    return subprocess.CompletedProcess(process.args, 0, output, errors)


def git_with_limits(
    folder: Path,
    *arguments: str,
    tick: Tick,
    limit: int | None = None,
    environ: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> bytes:
    """Run git and return its stdout. Kill it if `tick` raises or the output passes `limit`."""
    from tempfile import TemporaryFile

    with TemporaryFile() as given, TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        # In a group of its own, so that Ctrl-C reaches it by `tick` alone.
        with _start(folder, arguments, environ, given, errors, group=0) as process:
            try:
                output = _read(cast(IO[bytes], process.stdout), tick, limit)
                if limit is not None and len(output) > limit:
                    raise TooMuchOutput(f"`git {arguments[0]}` gave more than {limit // MIB} MiB")
                process.wait()
            finally:
                process.kill()
        errors.seek(0)
        _require_success(process, folder, arguments, errors.read(MIB))
    return output


def _start(
    folder: Path,
    arguments: tuple[str, ...],
    environ: Mapping[str, str] | None,
    stdin: IO[bytes] | int,
    stderr: IO[bytes] | int,
    group: int | None = None,
) -> subprocess.Popen[bytes]:
    if arguments != ("--version",):
        require_no_bare_repository(folder, os.environ if environ is None else environ)
    argv, stdout = git_argv(*arguments), subprocess.PIPE
    try:
        return subprocess.Popen(
            argv,
            cwd=folder,
            env=environ,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            process_group=group,
        )
    except OSError as cause:
        if cause.filename == "git":
            raise GitError("git is not on PATH; install it") from None
        raise GitError(f"cannot run git in {folder}: {cause.strerror}") from None


def _read(pipe: IO[bytes], tick: Tick, limit: int | None) -> bytes:
    """Read a pipe to its end, or until just past `limit` bytes."""
    output = bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while limit is None or len(output) <= limit:
            tick()
            if selector.select(POLL_SECONDS):
                if not (chunk := os.read(pipe.fileno(), _CHUNK_BYTES)):
                    break
                output += chunk
    return bytes(output)


def _require_success(
    process: subprocess.Popen[bytes], folder: Path, arguments: tuple[str, ...], stderr: bytes
) -> None:
    if process.returncode:
        command = arguments[2] if arguments[0] == "-c" else arguments[0]
        raise GitError(f"`git {command}` failed in {folder}: {_reason(stderr)}")


def _reason(stderr: bytes) -> str:
    """Return git's error message on one line, without its warnings and usage text."""
    lines = stderr.decode(errors="replace").partition("\nusage: ")[0].splitlines()
    said = " ".join(line for line in lines if not line.startswith("warning: "))
    return " ".join(said.split())[:_REASON_LENGTH]
