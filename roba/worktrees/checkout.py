"""A repository that a model can write to, asked only what git answers without running a program."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from roba.system.git import GitError, git_with_limits
from roba.system.process import Tick, find_program
from roba.system.scratch_git import ScratchGitDir, config_variables

# How files are read and which are ignored. None of these can name a program.
_HARMLESS_SETTING = re.compile(
    r"core\.(attributesfile|autocrlf|checkstat|eol|excludesfile|filemode|ignorecase"
    r"|precomposeunicode|symlinks|trustctime)|extensions\.objectformat"
)
# A partial clone fetches what it lacks, by a command that its config names.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
_OWN_SETTINGS = {"core.compression": "0", "core.safecrlf": "false", "core.splitIndex": "false"}
_NO_OTHER_CONFIG = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
}
_COPIED_FILES = ("info/exclude", "info/attributes")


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
        return git_with_limits(self.root, *arguments, tick=self.tick, environ=self.environ)


def _locates_config(variable: str) -> bool:
    return variable in ("HOME", "XDG_CONFIG_HOME", "SUDO_UID") or variable.startswith("GIT_CONFIG_")


class IsolatedGit:
    """Its index starts as a copy of the checkout's."""

    def __init__(self, checkout: Checkout, scratch: Path) -> None:
        self.checkout = checkout
        own, common = checkout.git_folder, checkout.common_folder
        objects = common / "objects" if common else None
        self._store = ScratchGitDir(Path(tempfile.mkdtemp(dir=scratch)), objects)
        settings = checkout.harmless_settings() | _OWN_SETTINGS
        self._hash = "sha256" if settings.get("extensions.objectformat") == "sha256" else "sha1"
        self._environ = checkout.environ | _NO_OTHER_CONFIG | config_variables(settings)
        self._environ |= self._store.variables
        self._kept_index = self._store.index
        self._copied_files: dict[str, bytes] = {}
        if own and common:
            self._copy_from(own, common)
        self.renew()

    def _copy_from(self, own: Path, common: Path) -> None:
        self._store.copy_index(own / "index")
        files = {name: common / name for name in _COPIED_FILES}
        files |= {part.name: part for part in own.glob("sharedindex.*")}
        self._copied_files = {
            name: file.read_bytes() for name, file in files.items() if file.is_file()
        }

    def keep_index(self) -> None:
        self._kept_index = Path(self._environ["GIT_DIR"], "index")

    def renew(self, head: str | None = None) -> None:
        """With the kept index, and nothing that a model may have put into the last git folder."""
        folder = Path(tempfile.mkdtemp(dir=self._store.folder))
        for name in ("refs", "info"):
            (folder / name).mkdir()
        if self._kept_index.is_file():
            shutil.copy2(self._kept_index, folder / "index")
        for name, content in self._copied_files.items():
            (folder / name).write_bytes(content)
        (folder / "HEAD").write_text(f"{head or 'ref: refs/heads/unborn'}\n")
        (folder / "config").write_text(
            f"[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {self._hash}\n"
        )
        self._environ |= {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(self.checkout.root)}

    def run(self, *arguments: str, paths: Iterable[bytes] = (), limit: int | None = None) -> bytes:
        root, tick = self.checkout.root, self.checkout.tick
        stdin = b"".join(path + b"\0" for path in paths)
        return git_with_limits(
            root, *arguments, tick=tick, limit=limit, environ=self._environ, stdin=stdin
        )

    def fields(self, command: str, *arguments: str, limit: int | None = None) -> list[bytes]:
        return self.run(command, "-z", *arguments, limit=limit).split(b"\0")[:-1]
