"""Give a sandboxed worker in a worktree a git folder of its own.

1. A private folder is mounted over the repository's. It starts with a copy of the refs, without
   the stash, and reads the real objects through a read-only mount.
2. A second one is mounted over the worktree's own git folder, with its HEAD and index.
3. After each command, and if roba is killed, `programs/publish.py` copies the new objects out and
   moves the worktree's branch. No other ref changes.
4. It also records the worker's stash, other branches and unfinished rebase. The next run in that
   worktree starts with them.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from roba.errors import RobaError
from roba.policy.policy import Policy
from roba.sandbox.layout import OWN_FOLDER, Access, Layout
from roba.sandbox.mechanism import PYTHON
from roba.sandbox.programs import publish
from roba.sandbox.survey import Survey
from roba.system.git_index import GitIndex
from roba.text import one_line
from roba.worktrees.checkout import Checkout
from roba.worktrees.listing import claudes_branch
from roba.worktrees.records import Records, SandboxRecord

_GITS_STATE = re.compile(
    r"[A-Z_]+|.*\.lock|(shared)?index.*|gc\..*|objects|refs|packed-refs|reftable|logs|worktrees"
    r"|info|shallow|rr-cache|rebase-.*|sequencer|lfs|roba|lost-found|locked|gitdir|fsmonitor.*"
    r"|\.claude"  # a bare repository holds claude's worktrees
)
"""The entries of a git folder that the worker has its own of. It can read the others."""
_COPIED = ("info/exclude", "info/attributes", "info/sparse-checkout", "shallow", "gitdir", "index")
_REF_NAME = re.compile(r"refs(/(?!\.)[^\0- /]+)+")
_REAL = OWN_FOLDER / "git"


def worktree_to_isolate(survey: Survey, policy: Policy) -> Path | None:
    """Return the run's folder if it is claude's worktree, and commands could change its git."""
    for repository in survey.repositories[:1]:
        is_claudes = repository.root == policy.worktree or claudes_branch(repository.root)
        is_writable = survey.layout.access(repository.common) is Access.WRITE
        if is_claudes and is_writable and repository.own != repository.common:
            return repository.root
    return None


class PrivateGit:
    """The private git folders of one run."""

    def __init__(self, root: Path, environ: Mapping[str, str], folder: Path) -> None:
        """Fill the new folder `folder` from the repository of the worktree at `root`."""
        worktree = Checkout(root, environ, lambda: None)
        assert worktree.git_folder
        assert worktree.common_folder
        self._worktree, self._folder = worktree, folder
        self._own, self._common = worktree.git_folder, worktree.common_folder
        self._private_own, self._private_common = folder / "own", folder / "common"
        for name in ("refs/heads", "objects/info", "objects/pack", "info"):
            (self._private_common / name).mkdir(parents=True)
        self._private_own.mkdir()
        shutil.copyfile(publish.__file__, folder / "publish.py")
        self._copy_files()
        self._copy_refs()

    def mount_in(self, layout: Layout, checkout: Path | None) -> None:
        """Put the private folders in place of the real ones. `checkout` is the main one."""
        worktrees = self._common / "worktrees"
        layout.places.pop(worktrees, None)
        for real, private in ((self._common, self._private_common), (self._own, self._private_own)):
            layout.substitutes[real] = private
            for entry in real.iterdir():
                if entry.is_symlink():
                    (private / entry.name).unlink(missing_ok=True)
                    (private / entry.name).symlink_to(entry.readlink())
                elif layout.access(entry) is Access.WRITE and not _GITS_STATE.fullmatch(entry.name):
                    layout.places[entry] = Access.READ
        for name in ("objects", "lfs/objects"):  # git-lfs looks beside an alternate
            if (self._common / name).is_dir():
                layout.views[_REAL / name] = self._common / name
        borrowed = self._borrowed_objects()
        for path in (
            *borrowed,
            *(_submodule_objects(checkout, self._worktree) if checkout else ()),
        ):
            layout.show(path)
        alternates = "".join(f"{path}\n" for path in (_REAL / "objects", *borrowed))
        _write(self._private_common / "objects/info/alternates", alternates)
        if self._worktree.settings.get("extensions.refstorage", "files") != "files":
            config = os.fsdecode((self._common / "config").read_bytes())
            layout.files[self._common / "config"] = f"{config}\n[extensions]\nrefStorage = files\n"

    def publishing_script(self) -> str:
        """Return the shell line that publishes, if anything in the private folders has changed."""
        folders = str(self._private_common), str(self._private_own)
        finding = shlex.join(["find", *folders, "-cnewer", str(self._folder / "stamp")])
        return f'[ -z "$({finding} | head -n 1)" ] || {shlex.join(self._publishing)}'

    def require_published(self) -> None:
        """Raise if the worker's latest commits have not reached its branch."""
        problem = self._folder / "problem"
        if problem.exists() and problem.read_bytes():
            subprocess.run(self._publishing, capture_output=True)  # a lock may be gone by now
            if reason := one_line(problem.read_text(errors="replace"), 400):
                raise RobaError(
                    f"the sandbox's commits cannot be copied to the worktree's branch: {reason}. "
                    f"The files are in {self._worktree.root}."
                )

    @property
    def _publishing(self) -> list[str]:
        return [PYTHON, "-I", "-S", str(self._folder / "publish.py"), str(self._folder)]

    def _copy_files(self) -> None:
        for real, private in ((self._common, self._private_common), (self._own, self._private_own)):
            names = [*_COPIED, *(each.name for each in real.glob("sharedindex.*"))]
            for name in (name for name in names if (real / name).is_file()):
                (private / name).parent.mkdir(exist_ok=True)
                shutil.copy2(real / name, private / name)
        for file in filter(Path.is_file, (*self._own.glob("*"), *self._own.glob("*/*"))):
            if publish.OPERATION_FILES.fullmatch(name := str(file.relative_to(self._own))):
                _write(self._private_own / name, os.fsdecode(file.read_bytes()))

    def _copy_refs(self) -> None:
        """Write the refs, HEAD, and what an earlier run kept, and tell the publisher of them."""
        worktree, common = self._worktree, self._private_common
        listed = worktree.git("for-each-ref", "--format=%(refname) %(objectname) %(symref)")
        rows = [row.split(" ") for row in os.fsdecode(listed).split("\n")[:-1]]
        users = {name: commit for name, commit, _ in rows if name != "refs/stash"}
        _write(common / "packed-refs", "".join(f"{id} {name}\n" for name, id in users.items()))
        for name, _, target in rows:
            if target:
                _write(common / name, f"ref: {target}\n")
        commit, main = worktree.head() or "", worktree.main_branch()
        _write(common / "HEAD", f"ref: refs/heads/{main}\n" if main else f"{commit}\n")

        attached = os.fsdecode(worktree.git("branch", "--show-current")).strip("\n")
        branch = f"refs/heads/{attached}" if attached else ""
        _write(self._private_own / "HEAD", f"ref: {branch}\n" if branch else f"{commit}\n")
        records = Records(self._own)
        if kept := records.sandbox():
            is_as_left = (kept.commit, kept.tip) == (commit, users.get(kept.branch, ""))
            self._restore(kept, users, is_as_left)
            is_own = kept.branch == f"refs/heads/{claudes_branch(worktree.root)}"
            branch = branch or (kept.branch if is_as_left and is_own else "")
        index = (self._private_own / "index").stat() if (self._own / "index").exists() else None
        state = {
            "git": str(worktree.program),
            "environ": worktree.environ,
            "own": str(self._own),
            "common": str(self._common),
            "record": str(records.sandbox_file),
            "branch": branch,
            "tip": users.get(branch, ""),
            "head": commit,
            "is_attached": bool(attached),
            "users_refs": dict.fromkeys(users),
            "index": index and [index.st_ino, index.st_ctime_ns],
            "published": [],
        }
        (self._folder / "state.json").write_text(json.dumps(state))
        (self._folder / "stamp").touch()

    def _restore(self, kept: SandboxRecord, users: Mapping[str, str], is_as_left: bool) -> None:
        """Bring back the worker's refs, and its HEAD and operation if nobody has moved on since."""
        wanted = {name: id for name, id in kept.refs.items() if _REF_NAME.fullmatch(name)}
        present = {*self._worktree.commits("--no-walk", *wanted.values())} if wanted else set()
        refs = {name: id for name, id in wanted.items() if name not in users and id in present}
        for name, commit in refs.items():
            with contextlib.suppress(OSError):  # a ref of the user's is now in the way
                _write(self._private_common / name, f"{commit}\n")
        if "refs/stash" in refs:
            _write(self._private_common / publish.STASH_LOG, kept.stash)
        if not is_as_left:
            return
        if kept.head.removeprefix("ref: ") in (*refs, kept.commit):
            _write(self._private_own / "HEAD", f"{kept.head}\n")
        for name, text in kept.files.items():
            if publish.OPERATION_FILES.fullmatch(name) and not name.endswith("."):
                _write(self._private_own / name, text)

    def _borrowed_objects(self) -> list[Path]:
        """Return the object stores that the repository itself reads as alternates."""
        file = self._common / "objects/info/alternates"
        lines = os.fsdecode(file.read_bytes()).splitlines() if file.is_file() else []
        stores = (Path(os.path.normpath(self._common / "objects" / line)) for line in lines if line)
        return [store for store in stores if (store / "pack").is_dir()]


def _submodule_objects(checkout: Path, worktree: Checkout) -> list[Path]:
    """Return the object stores in the checkout that the worktree's submodules borrow from."""
    if not (checkout / ".gitmodules").exists():
        return []
    folders = GitIndex(checkout, worktree.user_environ).submodules()
    nested = (path for folder in folders for path in _submodule_objects(folder, worktree))
    return [*(folder / ".git/objects" for folder in folders), *nested]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.fsencode(text))
