"""Read diffs, logs and status for a prompt, unaffected by the user's git settings."""

import contextlib
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from roba.errors import UsageError
from roba.prompt.message import STATED_LIMIT, output_of
from roba.system.files import real
from roba.system.git import GitError, git_argv, require_no_bare_repository
from roba.system.process import Child, Tick, find_program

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
_MAIN_BRANCHES = [
    f"refs/{place}/{name}"
    for place in ("heads", "remotes/origin", "remotes/upstream")
    for name in ("HEAD", "main", "master", "trunk", "develop")
]
_REASON_LENGTH = 500


class Git:
    """Runs git in one folder. When `tick` raises, git and any filter that it started are ended."""

    def __init__(self, folder: Path, environ: Mapping[str, str], tick: Tick) -> None:
        self._folder, self._tick = folder, tick
        self._environ = {**environ, "GIT_LITERAL_PATHSPECS": "0"}

    def uncommitted_diff(self) -> str:
        """Return the staged and unstaged changes. The folder must be the repository's root.

        A file that a sandbox has masked with a device is taken from the index.
        """
        base = self._head() or self._text("hash-object", "-t", "tree", "--stdin").strip()
        changed = self._paths("diff-files", "--name-only", "--ignore-submodules")
        masked = [name for name in changed if _is_device(self._folder / name)]
        others = (f":(exclude,literal){name}" for name in masked)
        diff = self._text("diff", *PLAIN_DIFF, base, "--", *others)
        if masked:
            names = (f":(literal){name}" for name in masked)
            diff += self._text("diff", "--cached", *PLAIN_DIFF, base, "--", *names)
        return diff

    def branch_diff(self) -> tuple[str, str]:
        """Return the name of the main branch, and what this branch has changed since it left it.

        Of the usual main branches, the nearest one that lacks some of the commits counts.
        """
        found = self._text("for-each-ref", "--format=%(refname)", *_MAIN_BRANCHES).split()
        ahead = [
            (count, ref)
            for ref in (found if self._head() else ())
            if (count := int(self._text("rev-list", "--count", f"{ref}..HEAD", "--")))
            and self._output("merge-base", ref, "HEAD", allow_status_1=True)
        ]
        if not ahead:
            return "", ""
        ref = min(ahead)[1]
        return ref.split("/", 2)[2], self._text("diff", *PLAIN_DIFF, f"{ref}...HEAD", "--")

    def untracked_files(self) -> list[Path]:
        """Return the untracked files, except empty ones such as a sandbox's placeholders."""
        names = self._paths("ls-files", "--others", "--exclude-standard")
        return [path for name in names if _has_content(path := self._folder / name)]

    def ignores_folder(self) -> bool:
        """Return whether git ignores the folder itself."""
        return bool(
            self._output("check-ignore", "--no-index", str(real(self._folder)), allow_status_1=True)
        )

    def ignored_paths(self) -> set[Path]:
        """Return the paths that git ignores here. A folder stands for all that is in it."""
        names = self._paths(
            "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
        )
        return {self._folder / name for name in names}

    def recent_commits(self, count: int) -> str:
        if not self._head():
            return ""
        options = ("--no-show-signature", "--encoding=UTF-8", "--format=%h %s")
        return self._text("log", *options, f"--max-count={min(count, 2**31 - 1)}", "--")

    def short_status(self) -> str:
        options = ("--short", "--no-branch", "--untracked-files=normal")
        return self._text("-c", "color.status=false", "status", *options)

    def _head(self) -> str:
        return self._text("rev-list", "--ignore-missing", "--max-count=1", "HEAD", "--").strip()

    def _paths(self, command: str, *options: str) -> list[str]:
        return os.fsdecode(bytes(self._output(command, "-z", *options))).split("\0")[:-1]

    def _text(self, *arguments: str) -> str:
        return self._output(*arguments).decode(errors="replace")

    def _output(self, *arguments: str, allow_status_1: bool = False) -> bytearray:
        """Run git and return its stdout. With `allow_status_1`, status 1 is no failure."""
        if not find_program("git", self._environ):
            raise GitError("git is not on PATH; install it")
        require_no_bare_repository(self._folder, self._environ)
        name = f"`git {arguments[2] if arguments[0] == '-c' else arguments[0]}`"
        with Child(git_argv(*arguments), self._folder, self._environ) as child:
            child.close_input()
            output = output_of(child, self._tick, f"the output of {name}")
            if child.status and "out of memory" in child.stderr.lower():
                raise UsageError(f"{name} ran out of memory; send less, within {STATED_LIMIT}")
            if child.status and not (allow_status_1 and child.status == 1):
                reason = " ".join(child.stderr.split())[-_REASON_LENGTH:]
                raise GitError(f"{name} failed in {self._folder}: {reason}")
        return output


def _is_device(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return stat.S_IFMT(path.lstat().st_mode) not in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR)
    return False


def _has_content(path: Path) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0
