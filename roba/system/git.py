"""Running git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from roba.errors import RobaError

_SAFE_SETTINGS = (
    "core.quotePath=false",
    "color.ui=false",
    # A clone can carry a folder laid out as a bare repository, whose config runs commands.
    "safe.bareRepository=explicit",
)
_REASON_LENGTH = 500


class GitError(RobaError):
    pass


def find_root(folder: Path) -> Path | None:
    return next((f for f in (folder, *folder.parents) if os.path.lexists(f / ".git")), None)


def git_argv(*arguments: str) -> list[str]:
    settings = [word for setting in _SAFE_SETTINGS for word in ("-c", setting)]
    return ["git", "--no-optional-locks", *settings, *arguments]


def git(folder: Path, *arguments: str, environ: Mapping[str, str] | None = None) -> str:
    return git_bytes(folder, *arguments, environ=environ).decode(errors="replace")


def git_bytes(
    folder: Path, *arguments: str, environ: Mapping[str, str] | None = None, stdin: bytes = b""
) -> bytes:
    return run_git(folder, *arguments, environ=environ, stdin=stdin).stdout


def run_git(
    folder: Path, *arguments: str, environ: Mapping[str, str] | None = None, stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        done = subprocess.run(
            git_argv(*arguments), cwd=folder, env=environ, input=stdin, capture_output=True
        )
    except FileNotFoundError:
        raise GitError("git is not on PATH; install it") from None
    if done.returncode:
        raise GitError(f"`git {arguments[0]}` failed in {folder}: {_reason(done.stderr)}")
    return done


def _reason(stderr: bytes) -> str:
    """On one line. Warnings may come before the cause, and the remedy after it."""
    lines = stderr.decode(errors="replace").partition("\nusage: ")[0].splitlines()
    said = " ".join(line for line in lines if not line.startswith("warning: "))
    return " ".join(said.split())[:_REASON_LENGTH]


def head_commit(folder: Path) -> str | None:
    """None in a repository that has no commit yet."""
    return git(folder, "rev-list", "--ignore-missing", "--max-count=1", "HEAD").strip() or None
