"""A repository that a model can write to, asked only what git answers without running a program."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from roba.system.git import GitError, git_within
from roba.system.process import Tick, find_program

# How files are read and which are ignored. None of these can name a program.
_HARMLESS_SETTING = re.compile(
    r"core\.(attributesfile|autocrlf|checkstat|eol|excludesfile|filemode|ignorecase"
    r"|precomposeunicode|symlinks|trustctime)|extensions\.objectformat"
)
# A partial clone fetches what it lacks, by a command that its config names.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}


class Checkout:
    """Git and the repository are found once: a new `git` or `.git` file does not mislead it."""

    def __init__(
        self, root: Path, environ: Mapping[str, str], tick: Tick, as_plain_folder: bool = False
    ) -> None:
        if not (program := find_program("git", environ)):
            raise GitError("git is not on PATH; install it")
        self.root, self.tick = root, tick
        self.environ = _OFFLINE | {"PATH": str(program.parent)}
        self.environ |= {name: environ[name] for name in environ if _locates_config(name)}
        self.git_folder = self.common_folder = None
        if not as_plain_folder and os.path.lexists(root / ".git"):
            self.git_folder = self._place("--git-dir")
            self.common_folder = self._place("--git-common-dir")
            self.environ["GIT_DIR"] = str(self.git_folder)

    @property
    def is_deleted(self) -> bool:
        return not (self.root.is_dir() and (self.common_folder or self.root).is_dir())

    def head(self) -> str | None:
        """None before the first commit."""
        return next(iter(self._commits("--max-count=1", "HEAD")), None)

    def branch(self) -> str | None:
        if not self.git_folder:
            return None
        return self._ask("branch", "--show-current").decode(errors="replace").strip() or None

    def commits_since(self, base: str | None, head: str = "HEAD") -> list[str]:
        """Oldest first."""
        return self._commits("--reverse", head, *([f"^{base}"] if base else []))

    def commits_only_on(self, branch: str) -> list[str]:
        """What no other branch or tag would keep."""
        others = f"--exclude={branch}", "--branches", "--remotes", "--tags", "HEAD"
        return self._commits(f"refs/heads/{branch}", "--not", *others)

    def harmless_settings(self) -> dict[str, str]:
        if not self.git_folder:
            return {}
        entries = os.fsdecode(self._ask("config", "--list", "-z")).split("\0")
        return {
            key: value if has_value else "true"
            for key, has_value, value in (entry.partition("\n") for entry in entries)
            if _HARMLESS_SETTING.fullmatch(key)
        }

    def _commits(self, *arguments: str) -> list[str]:
        if not self.git_folder:
            return []
        return self._ask("rev-list", "--ignore-missing", *arguments, "--").decode().split()

    def _place(self, question: str) -> Path:
        answer = self._ask("rev-parse", question).removesuffix(b"\n")
        return (self.root / os.fsdecode(answer)).resolve()

    def _ask(self, *arguments: str) -> bytes:
        return git_within(self.root, *arguments, tick=self.tick, environ=self.environ)


def _locates_config(variable: str) -> bool:
    return variable in ("HOME", "XDG_CONFIG_HOME", "SUDO_UID") or variable.startswith("GIT_CONFIG_")
