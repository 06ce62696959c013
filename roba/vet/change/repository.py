"""Runs git in the user's repository, with a scratch folder for everything that git writes."""

import contextlib
import math
import os
import select
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, cast

from roba.claude.wire import Lines
from roba.errors import TimeLimitError, UsageError
from roba.system.files import MIB
from roba.system.git import GitError, find_root, git_argv, run_git
from roba.system.process import Child, Deadline
from roba.system.scratch import scratch_folder
from roba.system.scratch_git import ScratchGitDir, config_variables

FILE_LIMIT = 16 * MIB

_OUT_OF_TIME = "the time ran out while git was working; raise --time-budget"
_BLOB_SECONDS, _LONGEST_WAIT = 1, 24 * 3600
_PINNED_SETTINGS = {
    "apply.whitespace": "nowarn",
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.safecrlf": "false",
    "core.splitIndex": "false",
    "diff.suppressBlankEmpty": "false",
}
_REMOVED_VARIABLES = (
    "GIT_DIFF_OPTS",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
)


class GitRepository:
    """Runs git at the root of the repository around `cwd`, with hooks off and settings pinned."""

    def __init__(self, cwd: Path, environ: Mapping[str, str], ends_at: float = math.inf) -> None:
        self.ends_at = ends_at
        """The `time.monotonic()` at which git is stopped, with a TimeLimitError."""
        if not (find_root(cwd) or environ.get("GIT_DIR")):
            raise UsageError(f"{cwd} is in no git repository; change to one, or pass -C")

        def place(*question: str) -> Path:
            """Ask `rev-parse` for one path. Only one, since a path can contain a line break."""
            answer = self._git(cwd, ("rev-parse", *question), environ).stdout
            return (cwd / os.fsdecode(answer.removesuffix(b"\n"))).resolve()

        self.root, self.common_folder = place("--show-toplevel"), place("--git-common-dir")
        self.index, self.objects = place("--git-path", "index"), place("--git-path", "objects")
        self.cwd = cwd
        self.environ = _with_pinned_settings(environ) | {
            "GIT_DIR": str(place("--git-dir")),
            "GIT_WORK_TREE": str(self.root),
        }

    def run(self, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes:
        """Run git with extra environment `variables`, and return its output as bytes."""
        return self._git(self.root, arguments, self.environ | variables, stdin).stdout

    def run_with_warnings(self, *arguments: str) -> tuple[bytes, bytes]:
        """Run git, and return its output and its warnings, which are in English."""
        done = self._git(self.root, arguments, self.environ | {"LC_ALL": "C"})
        return done.stdout, done.stderr

    def _git(
        self,
        folder: Path,
        arguments: tuple[str, ...],
        environ: Mapping[str, str],
        stdin: bytes = b"",
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            left = self._seconds_left()
            return run_git(folder, *arguments, environ=environ, stdin=stdin, timeout=left)
        except subprocess.TimeoutExpired:
            raise TimeLimitError(_OUT_OF_TIME) from None

    def _seconds_left(self) -> float | None:
        """Return how long git may still run, or None for no limit. Raise if the time is up."""
        if (left := self.ends_at - time.monotonic()) <= 0:
            raise TimeLimitError(_OUT_OF_TIME)
        return None if left == math.inf else min(left, _LONGEST_WAIT)

    def text(self, *arguments: str, stdin: bytes = b"", **variables: str) -> str:
        """Run git, and return its output as stripped text."""
        return self.run(*arguments, stdin=stdin, **variables).decode(errors="replace").strip()

    def fields(self, *arguments: str, **variables: str) -> list[bytes]:
        """Run a git command with `-z`, and return the NUL-separated fields of its output."""
        command, *rest = arguments
        return self.run(command, "-z", *rest, stdin=b"", **variables).split(b"\0")[:-1]

    def lines(self, *arguments: str, seconds: float = 0) -> Iterator[bytes]:
        """Run git, and yield its lines as they come. Exit status 1 is not an error."""
        lines, deadline = Lines(), Deadline(seconds)
        with Child(git_argv(*arguments), self.root, self.environ) as child:
            for chunk in child.output():
                yield from lines.feed(chunk)
                deadline.enforce()
                self._seconds_left()
            if child.status not in (0, 1):
                raise GitError(child.stderr.replace(str(self.root), ".")[:500])

    def ask(self, *arguments: str) -> str | None:
        """Run git, and return its output, or None if it fails."""
        try:
            return self.text(*arguments)
        except GitError:
            return None

    def branch(self) -> str | None:
        """Return the current branch's name, or None if HEAD is detached."""
        return self.ask("symbolic-ref", "--quiet", "--short", "HEAD")

    def is_ancestor(self, commit: str | None, tip: str) -> bool:
        """Return whether `commit` is `tip` or leads to it."""
        question = ("merge-base", "--is-ancestor", "--end-of-options", commit or "", tip)
        return self.ask(*question) is not None

    def has_ref(self, ref: str) -> bool:
        return self.ask("show-ref", "--verify", ref) is not None

    def commit(self, revision: str) -> str | None:
        """Resolve a revision to a commit's id, or return None."""
        return self.ask("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


class ScratchRepository(GitRepository):
    """A repository whose new objects and index go to `scratch`, so that it may be read-only."""

    def __init__(
        self, cwd: Path, environ: Mapping[str, str], scratch: Path, ends_at: float
    ) -> None:
        super().__init__(cwd, environ, ends_at)
        self.scratch = ScratchGitDir(scratch, self.objects)
        self.environ |= self.scratch.variables | {"GIT_INDEX_FILE": str(self.scratch.index)}
        self.empty_tree = self.text("mktree")
        self._lock = threading.Lock()
        self.reader = subprocess.Popen(
            git_argv("cat-file", "--batch"),
            cwd=self.root,
            env=self.environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def index_as_tree(self) -> str:
        """Write the scratch index as a tree, and return its id."""
        # A partial clone would otherwise fetch files only to see that they exist.
        return self.text("write-tree", "--missing-ok")

    def update_index(self, rows: list[bytes], *flags: str) -> None:
        """Run `git update-index` with these flags on these paths, if there are any."""
        if rows:
            self.run("update-index", *flags, "-z", "--stdin", stdin=b"\0".join([*rows, b""]))

    def blob(self, object_id: str) -> bytes:
        """Return a blob's content. One larger than FILE_LIMIT is cut a byte past the limit."""
        requests, answers = cast(tuple[IO[bytes], ...], (self.reader.stdin, self.reader.stdout))
        with self._lock:
            requests.write(object_id.encode() + b"\n")
            requests.flush()
            # Claims are still grounded after the deadline, so only a read that hangs is given up.
            patience = min(max(self.ends_at - time.monotonic(), _BLOB_SECONDS), _LONGEST_WAIT)
            if not select.select([answers], [], [], patience)[0]:
                self.reader.kill()  # its late answer would be taken for the next one
                raise TimeLimitError(_OUT_OF_TIME)
            header = answers.readline().split()
            if len(header) != 3:
                raise GitError(f"the repository lacks the object {object_id}; run `git fetch`")
            content = answers.read(min(size := int(header[2]), FILE_LIMIT + 1))
            left = size - len(content) + len(b"\n")
            while left:
                left -= len(answers.read(min(left, MIB))) or left
        return content


def repository_at(cwd: Path, environ: Mapping[str, str]) -> GitRepository | None:
    """Return the repository around `cwd`, or None if it is in none."""
    return GitRepository(cwd, environ) if find_root(cwd) or environ.get("GIT_DIR") else None


@contextlib.contextmanager
def open_scratch_repository(
    cwd: Path, environ: Mapping[str, str], ends_at: float = math.inf
) -> Iterator[ScratchRepository]:
    """Yield the repository around `cwd`, with a scratch folder that is deleted afterwards."""
    with scratch_folder(environ) as scratch:
        repo = ScratchRepository(cwd, environ, scratch, ends_at)
        with repo.reader:
            try:
                yield repo
            finally:
                repo.reader.kill()


def _with_pinned_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """Add roba's git settings to the environment, after any there, such as `safe.directory`."""
    kept = {name: value for name, value in environ.items() if name not in _REMOVED_VARIABLES}
    return kept | config_variables(_PINNED_SETTINGS, int(kept.get("GIT_CONFIG_COUNT") or 0))


def path_name(raw: bytes) -> str:
    """Decode a path for display, escaping bytes that are not UTF-8."""
    return raw.decode(errors="backslashreplace")
