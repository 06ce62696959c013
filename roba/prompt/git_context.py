"""What git says of the working folder, whatever the user's git settings."""

from collections.abc import Mapping
from pathlib import Path

from roba.system.git import git, head_commit

PLAIN_DIFF = (
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--no-relative",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--unified=3",
    "--submodule=short",
)


def uncommitted_diff(cwd: Path, environ: Mapping[str, str]) -> str:
    base = head_commit(cwd) or git(cwd, "hash-object", "-t", "tree", "--stdin").strip()
    return git(cwd, "diff", *PLAIN_DIFF, base, "--", environ=environ)


def recent_commits(cwd: Path, environ: Mapping[str, str], count: int) -> str:
    if not head_commit(cwd):
        return ""
    options = ("--no-show-signature", "--encoding=UTF-8", "--format=%h %s")
    return git(cwd, "log", *options, f"--max-count={min(count, 2**31 - 1)}", environ=environ)


def short_status(cwd: Path, environ: Mapping[str, str]) -> str:
    options = ("--short", "--no-branch", "--untracked-files=normal")
    return git(cwd, "-c", "color.status=false", "status", *options, environ=environ)
