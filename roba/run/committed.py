"""Ask git which files are as they were committed. The gate needs that, and starts no process."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from roba.config.trust import checkout_of
from roba.errors import RobaError
from roba.policy.policy import GitState
from roba.policy.secret_names import is_secret_name
from roba.system.files import MIB, read_bytes
from roba.system.git import GitError, find_root, git_bytes, without_git_variables

_SIZE_LIMIT = 64 * MIB
_SHA1_DIGITS = 40


class Repositories(GitState):
    """The repositories that one run reads. If git fails, a file counts as uncommitted."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        super().__init__()
        # With no protocol allowed, a partial clone cannot start a fetch.
        self._environ = without_git_variables(environ) | {"GIT_ALLOW_PROTOCOL": "none"}
        self._commits: dict[Path, str] = {}
        self._blobs: dict[Path, dict[str, str]] = {}

    def pin(self, folders: Iterable[Path]) -> None:
        """Record each folder's present commit, so that committing a secret later frees nothing."""
        for root in filter(None, map(find_root, folders)):
            self._commits[root] = ""
            with contextlib.suppress(GitError):
                self._commits[root] = self._fields(root, "rev-parse", "--verify", "HEAD")[0].strip()

    def is_committed(self, path: Path) -> bool:
        """Return whether the file's bytes are those of its blob.

        No filter runs. So the plain text of a file that git-crypt stores encrypted is a secret.
        """
        if not (root := find_root(path.parent)) or not os.path.isfile(path):
            return False
        if path.parent not in self._blobs:
            self._blobs[path.parent] = self._committed_blobs(root, path.parent)
        if not (blob := self._blobs[path.parent].get(str(path.relative_to(root)))):
            return False
        try:
            content = read_bytes(path, _SIZE_LIMIT)
        except RobaError:
            return False
        import hashlib  # few runs come here, and it loads OpenSSL

        algorithm = "sha1" if len(blob) == _SHA1_DIGITS else "sha256"
        return any(
            hashlib.new(algorithm, b"blob %d\0%s" % (len(form), form)).hexdigest() == blob
            for form in (content, content.replace(b"\r\n", b"\n"))
        )

    def changed(self, root: Path) -> Sequence[str] | None:
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=no")
        with contextlib.suppress(GitError):
            entries = self._fields(root, "status", *options, "--ignore-submodules")
            return [entry[len("XY ") :] for entry in entries if entry]
        return None

    def is_ignored(self, root: Path, path: Path) -> bool:
        with contextlib.suppress(GitError):  # it fails for a file that is not ignored
            return bool(self._fields(root, "check-ignore", str(path)))
        return False

    def _committed_blobs(self, root: Path, folder: Path) -> dict[str, str]:
        """Return the blob id of each unstaged file in a folder that is named like a secret."""
        commit = self._commits.get(root, self._commits.get(checkout_of(root), "HEAD"))
        within = "--", f":(literal){folder.relative_to(root)}/"
        try:
            tree = self._fields(root, "ls-tree", "-z", "--full-tree", commit, *within)
            entries = (entry.partition("\t") for entry in tree)
            blobs = {
                name: facts.split()[2]
                for facts, _, name in entries
                if name and is_secret_name(f"{root}/{name}")
            }
            staging = "diff-index", "--cached", "--name-only", "-z", commit, *within
            staged = self._fields(root, *staging) if blobs else []
        except GitError:
            return {}
        return {name: blob for name, blob in blobs.items() if name not in staged}

    def _fields(self, root: Path, *arguments: str) -> list[str]:
        output = git_bytes(root, "-c", "core.fsmonitor=false", *arguments, environ=self._environ)
        return os.fsdecode(output).removesuffix("\0").split("\0")
