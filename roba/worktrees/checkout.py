"""Run git on a repository that the model can write to, without running anything it planted.

A repository's config can name programs, such as filters and fsmonitor. `Checkout` runs only git
commands that start none. `IsolatedGit` runs the others with a git folder and config of roba's own.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from roba.system.git import GitError, git_with_limits
from roba.system.process import Tick, find_program
from roba.system.scratch_git import ScratchGitDir, config_variables

# These settings say how files are read and which are ignored. None can name a program.
_HARMLESS_SETTING = re.compile(
    r"core\.(attributesfile|autocrlf|checkstat|eol|excludesfile|filemode|ignorecase"
    r"|precomposeunicode|symlinks|trustctime)|extensions\.objectformat"
)
# Otherwise a partial clone would fetch missing objects, with a command that its config names.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
_OWN_SETTINGS = {"core.compression": "0", "core.safecrlf": "false", "core.splitIndex": "false"}
_NO_OTHER_CONFIG = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
}
_COPIED_FILES = ("info/exclude", "info/attributes")


class Checkout:
    """A repository or plain folder, with the queries that are safe under its own config.

    The git binary and the git folder are looked up once, so the model cannot redirect later queries
    by writing a `git` or `.git` file.
    """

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
            self.git_folder = self._rev_parse_path("--git-dir")
            self.common_folder = self._rev_parse_path("--git-common-dir")
            self.environ["GIT_DIR"] = str(self.git_folder)

    @property
    def is_deleted(self) -> bool:
        return not (self.root.is_dir() and (self.common_folder or self.root).is_dir())

    def head(self) -> str | None:
        """Return the commit at HEAD, or None before the first commit."""
        return next(iter(self._commits("--max-count=1", "HEAD")), None)

    def branch(self) -> str | None:
        """Return the current branch, or None if HEAD is detached or there is no repository."""
        if not self.git_folder:
            return None
        return self._git_output("branch", "--show-current").decode(errors="replace").strip() or None

    def commits_since(self, base: str | None, head: str = "HEAD") -> list[str]:
        """Return the commits in `base..head`, oldest first."""
        return self._commits("--reverse", head, *([f"^{base}"] if base else []))

    def commits_only_on(self, branch: str) -> list[str]:
        """Return the commits that deleting `branch` would make unreachable."""
        others = f"--exclude={branch}", "--branches", "--remotes", "--tags", "HEAD"
        return self._commits(f"refs/heads/{branch}", "--not", *others)

    def harmless_settings(self) -> dict[str, str]:
        """Return the git settings that affect how files are read and cannot name a program."""
        if not self.git_folder:
            return {}
        entries = os.fsdecode(self._git_output("config", "--list", "-z")).split("\0")
        return {
            key: value if has_value else "true"
            for key, has_value, value in (entry.partition("\n") for entry in entries)
            if _HARMLESS_SETTING.fullmatch(key)
        }

    def _commits(self, *arguments: str) -> list[str]:
        if not self.git_folder:
            return []
        return self._git_output("rev-list", "--ignore-missing", *arguments, "--").decode().split()

    def _rev_parse_path(self, flag: str) -> Path:
        answer = self._git_output("rev-parse", flag).removesuffix(b"\n")
        return (self.root / os.fsdecode(answer)).resolve()

    def _git_output(self, *arguments: str) -> bytes:
        return git_with_limits(self.root, *arguments, tick=self.tick, environ=self.environ)


def _locates_config(variable: str) -> bool:
    """Return whether git needs this environment variable to find the user's config."""
    return variable in ("HOME", "XDG_CONFIG_HOME", "SUDO_UID") or variable.startswith("GIT_CONFIG_")


class IsolatedGit:
    """Runs git on a checkout's files with a scratch git folder, so no filter or hook runs.

    The index starts as a copy of the checkout's, and new objects go to the scratch folder.
    """

    def __init__(self, checkout: Checkout, scratch: Path) -> None:
        self.checkout = checkout
        git_folder, common = checkout.git_folder, checkout.common_folder
        objects = common / "objects" if common else None
        self._store = ScratchGitDir(Path(tempfile.mkdtemp(dir=scratch)), objects)
        settings = checkout.harmless_settings() | _OWN_SETTINGS
        self._hash = "sha256" if settings.get("extensions.objectformat") == "sha256" else "sha1"
        self._environ = checkout.environ | _NO_OTHER_CONFIG | config_variables(settings)
        self._environ |= self._store.variables
        self._kept_index = self._store.index
        self._copied_files: dict[str, bytes] = {}
        if git_folder and common:
            self._copy_index_and_info(git_folder, common)
        self.recreate_git_dir()

    def _copy_index_and_info(self, git_folder: Path, common: Path) -> None:
        self._store.copy_index(git_folder / "index")
        files = {name: common / name for name in _COPIED_FILES}
        files |= {part.name: part for part in git_folder.glob("sharedindex.*")}
        self._copied_files = {
            name: file.read_bytes() for name, file in files.items() if file.is_file()
        }

    def keep_index(self) -> None:
        """Make the current index the one that `recreate_git_dir` starts from."""
        self._kept_index = Path(self._environ["GIT_DIR"], "index")

    def recreate_git_dir(self, head: str | None = None) -> None:
        """Switch to a fresh git folder that holds the kept index.

        The model may have written to the previous one while it ran.
        """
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
        """Run git and return its output. `paths` go to its stdin, each ended by a NUL."""
        root, tick = self.checkout.root, self.checkout.tick
        stdin = b"".join(path + b"\0" for path in paths)
        return git_with_limits(
            root, *arguments, tick=tick, limit=limit, environ=self._environ, stdin=stdin
        )

    def fields(self, command: str, *arguments: str, limit: int | None = None) -> list[bytes]:
        """Run a git command with `-z`, and return its NUL-separated fields."""
        return self.run(command, "-z", *arguments, limit=limit).split(b"\0")[:-1]
