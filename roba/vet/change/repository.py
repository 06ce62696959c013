"""Runs git in the user's repository, with a scratch folder for everything that git writes."""

import contextlib
import os
import subprocess
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, cast

from roba.claude.wire import Lines
from roba.errors import UsageError
from roba.system.files import MIB
from roba.system.git import GitError, find_root, git_argv, git_bytes
from roba.system.process import Child, Deadline
from roba.system.scratch import scratch_folder
from roba.system.scratch_git import ScratchGitDir, config_variables

FILE_LIMIT = 16 * MIB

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

    def __init__(self, cwd: Path, environ: Mapping[str, str]) -> None:
        if not (find_root(cwd) or environ.get("GIT_DIR")):
            raise UsageError(f"{cwd} is in no git repository; change to one, or pass -C")

        def place(*question: str) -> Path:
            """Ask `rev-parse` for one path. Only one, since a path can contain a line break."""
            answer = git_bytes(cwd, "rev-parse", *question, environ=environ)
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
        return git_bytes(self.root, *arguments, environ=self.environ | variables, stdin=stdin)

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
            if child.status not in (0, 1):
                raise GitError(child.stderr.replace(str(self.root), ".")[:500])

    def ask(self, *arguments: str) -> str | None:
        """Run git, and return its output, or None if it fails."""
        try:
            return self.text(*arguments)
        except GitError:
            return None

    def has_ref(self, ref: str) -> bool:
        return self.ask("show-ref", "--verify", ref) is not None

    def commit(self, revision: str) -> str | None:
        """Resolve a revision to a commit's id, or return None."""
        return self.ask("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


class ScratchRepository(GitRepository):
    """A repository whose new objects and index go to `scratch`, so that it may be read-only."""

    def __init__(self, cwd: Path, environ: Mapping[str, str], scratch: Path) -> None:
        super().__init__(cwd, environ)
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
            header = answers.readline().split()
            if len(header) != 3:
                raise GitError(f"the repository lacks the object {object_id}; run `git fetch`")
            content = answers.read(min(size := int(header[2]), FILE_LIMIT + 1))
            left = size - len(content) + len(b"\n")
            while left:
                left -= len(answers.read(min(left, MIB))) or left
        return content


@contextlib.contextmanager
def open_scratch_repository(cwd: Path, environ: Mapping[str, str]) -> Iterator[ScratchRepository]:
    """Yield the repository around `cwd`, with a scratch folder that is deleted afterwards."""
    with scratch_folder(environ) as scratch:
        repo = ScratchRepository(cwd, environ, scratch)
        with repo.reader:
            yield repo


def _with_pinned_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """Add roba's git settings to the environment, after any there, such as `safe.directory`."""
    kept = {name: value for name, value in environ.items() if name not in _REMOVED_VARIABLES}
    return kept | config_variables(_PINNED_SETTINGS, int(kept.get("GIT_CONFIG_COUNT") or 0))


def path_name(raw: bytes) -> str:
    """Decode a path for display, escaping bytes that are not UTF-8."""
    return raw.decode(errors="backslashreplace")
