"""Which files of a checkout git tracks."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from roba.system.files import real
from roba.system.git import git_bytes, without_git_variables

# A `.git` that came in an archive could name any command as its file monitor.
_NO_MONITOR = ("-c", "core.fsmonitor=")


class GitIndex:
    """The tracked files of one checkout and its submodules. Git is asked once, at first need."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self.root, self._environ = root, without_git_variables(environ)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(self._ask("ls-files", "-z", "--recurse-submodules"))

    @cached_property
    def _folded_names(self) -> frozenset[str]:
        return frozenset(map(str.casefold, self.names))

    def tracks(self, path: Path) -> bool:
        """Tell whether reading `path` gives a tracked file, once its links are followed."""
        return os.path.relpath(real(path), self.root) in self.names

    def brings(self, path: Path) -> bool:
        """Tell whether `path` is tracked, or lies behind a tracked link.

        Case is ignored, because some file systems find a tracked ROBA.TOML as roba.toml.
        """
        name = Path(os.path.relpath(path, self.root).casefold())
        return any(str(each) in self._folded_names for each in (name, *name.parents))

    def submodules(self) -> list[Path]:
        """Return the folders of the submodules that are filled."""
        rows = (row for row in self._ask("ls-files", "-z", "--stage") if row.startswith("160000"))
        folders = (self.root / row.partition("\t")[2] for row in rows)
        return [each for each in folders if real(each) == each and os.path.lexists(each / ".git")]

    def ignores_within(self, folder: Path, files: list[Path]) -> bool:
        """Tell whether git ignores all of `files`, but not the `folder` that holds them."""
        names = [os.path.relpath(path, self.root) for path in files]
        asked = [os.path.relpath(folder, self.root), *names]
        stdin = b"".join(os.fsencode(f"./{name}\0") for name in asked)
        ignored = self._ask("check-ignore", "-z", "--no-index", "--stdin", stdin=stdin)
        return set(ignored) == {f"./{name}" for name in names}

    def _ask(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        output = git_bytes(self.root, *_NO_MONITOR, *arguments, environ=self._environ, stdin=stdin)
        return os.fsdecode(output).split("\0")[:-1]
