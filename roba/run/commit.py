"""Commit a run's files for `--commit`. Git runs as a check does, and so do its hooks."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from roba.claude.observer import Supervisor
from roba.errors import ConfigError, UsageError
from roba.run.checks import CheckRun, run_check
from roba.system.git import GitError, git, without_git_variables
from roba.system.process import Tick
from roba.text import one_line

COMMAND = "git commit"
_SCRIPT = Path(__file__).with_name("commit.sh")
_SUBJECT_LENGTH = 72


def require_can_commit(root: Path | None, environ: Mapping[str, str]) -> None:
    """Raise before anything is spent if git could make no commit here."""
    if not root:
        raise UsageError("--commit needs a git repository; run `git init`, or pass --no-commit")
    try:
        for role in ("AUTHOR", "COMMITTER"):
            git(root, "var", f"GIT_{role}_IDENT", environ=without_git_variables(environ))
    except GitError:
        raise ConfigError(
            "--commit needs to know who commits; set user.name and user.email with `git config`"
        ) from None


def subject_of(prompt: str) -> str:
    """Return a prompt's first line as the subject of a commit."""
    lines = (line.lstrip("# \t") for line in prompt.splitlines())
    return one_line(next(filter(str.strip, lines), "Work of a roba run"), _SUBJECT_LENGTH)


def run_commit(
    root: Path,
    paths: Sequence[bytes],
    message: str,
    attempt: int,
    environ: Mapping[str, str],
    tick: Tick,
    supervisors: Sequence[Supervisor],
) -> CheckRun:
    """Commit these files and no others, and return the outcome as that of a check."""
    from roba.worktrees.checkout import nul_ended
    from roba.worktrees.commands import is_file_or_submodule
    from roba.worktrees.comparison import parent_folders

    present = {path for path in paths if is_file_or_submodule(root, path)}
    folders = {folder[:-1] for path in present for folder in parent_folders(path)}
    # Adding a path also removes the file or folder that it replaces, which git would not match.
    named = (
        path
        for path in paths
        if path not in folders and present.isdisjoint(each[:-1] for each in parent_folders(path))
    )
    return run_check(
        COMMAND,
        attempt,
        root,
        without_git_variables(environ),
        tick,
        supervisors,
        script=[_SCRIPT.read_text(), "sh", message],
        stdin=nul_ended(b":(literal)" + path for path in named),
    )
