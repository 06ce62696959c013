"""A git folder of roba's own over a checkout's files.

It has no hooks, and none of the config by which a filter, a monitor or a diff driver would run.
All that git writes goes into it.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from roba.system.git import git_within
from roba.worktrees.checkout import Checkout

_OWN_SETTINGS = {"core.compression": "0", "core.safecrlf": "false", "core.splitIndex": "false"}
_BORROWED = ("info/exclude", "info/attributes")


class Shadow:
    """Its index starts as a copy of the checkout's."""

    def __init__(self, checkout: Checkout, scratch: Path) -> None:
        self.checkout = checkout
        self._store = Path(tempfile.mkdtemp(dir=scratch))
        settings = checkout.harmless_settings() | _OWN_SETTINGS
        self._hash = "sha256" if settings.get("extensions.objectformat") == "sha256" else "sha1"
        self._environ = checkout.environ | _as_variables(settings)
        self._kept_index = self._store / "index"
        self._environ["GIT_OBJECT_DIRECTORY"] = str(self._store / "objects")
        self._borrowed: dict[str, bytes] = {}
        (self._store / "objects/info").mkdir(parents=True)
        if checkout.git_folder and checkout.common_folder:
            self._borrow(checkout.git_folder, checkout.common_folder)
        self.renew()

    def _borrow(self, own: Path, common: Path) -> None:
        (self._store / "theirs").symlink_to(common / "objects")  # a name that needs no quoting
        (self._store / "objects/info/alternates").write_text("../theirs\n")
        with contextlib.suppress(FileNotFoundError):
            # With its time, by which git knows the files whose own times it cannot rely on.
            shutil.copy2(own / "index", self._kept_index)
        files = {name: common / name for name in _BORROWED}
        files |= {part.name: part for part in own.glob("sharedindex.*")}
        self._borrowed = {name: file.read_bytes() for name, file in files.items() if file.is_file()}

    def keep_index(self) -> None:
        self._kept_index = Path(self._environ["GIT_DIR"], "index")

    def renew(self, head: str | None = None) -> None:
        """With the kept index, and nothing that a model may have put into the last git folder."""
        folder = Path(tempfile.mkdtemp(dir=self._store))
        for name in ("refs", "info"):
            (folder / name).mkdir()
        if self._kept_index.is_file():
            shutil.copy2(self._kept_index, folder / "index")
        for name, content in self._borrowed.items():
            (folder / name).write_bytes(content)
        (folder / "HEAD").write_text(f"{head or 'ref: refs/heads/unborn'}\n")
        (folder / "config").write_text(
            f"[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {self._hash}\n"
        )
        self._environ |= {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(self.checkout.root)}

    def run(self, *arguments: str, paths: Iterable[bytes] = (), limit: int | None = None) -> bytes:
        root, tick = self.checkout.root, self.checkout.tick
        stdin = b"".join(path + b"\0" for path in paths)
        return git_within(
            root, *arguments, tick=tick, limit=limit, environ=self._environ, stdin=stdin
        )

    def fields(self, command: str, *arguments: str, limit: int | None = None) -> list[bytes]:
        return self.run(command, "-z", *arguments, limit=limit).split(b"\0")[:-1]


def _as_variables(settings: dict[str, str]) -> dict[str, str]:
    variables = {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_PARAMETERS": "",
        "GIT_CONFIG_COUNT": str(len(settings)),
    }
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
