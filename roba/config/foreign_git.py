"""Git folders that came with a project's files, so that a stranger may have written their config.

`git clone` never brings one. An archive can hold a `.git`, and a clone can hold a folder that is
laid out as a bare repository.
"""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from roba.system.git import git, git_bytes, without_git_variables
from roba.system.git_index import GitIndex

_COMMAND_KEYS = re.compile(
    r"core\.(fsmonitor|hookspath|sshcommand|gitproxy|askpass|alternaterefscommand)"
    r"|filter\..*\.(clean|smudge|process)|diff\.(external|.*\.command|.*\.textconv)"
    r"|gpg\.(.*\.)?(program|defaultkeycommand)|merge\..*\.driver|remote\..*\.(uploadpack|vcs)"
    r"|protocol\.(ext\.)?allow|hook\..*\.command|include(if\..*)?\.path",
    re.DOTALL,
)
_AUTOMATIC_HOOKS = ("post-index-change", "post-checkout", "reference-transaction")
"""`git status` starts the first, and making a worktree the others."""
_SLACK_SECONDS = {
    "refs": 0.001,
    "refs/tags": 0.001,
    "objects/info": 0.001,
    # Git writes these under another name and then renames them, which can take a while.
    "HEAD": 60,
    "config": 60,
}


def unpacked_git_folder(root: Path, environ: Mapping[str, str]) -> Path | None:
    """Return the checkout's git folder, if it was unpacked or copied and not made by git."""
    folder = _git_folder(root, environ)
    return folder if _has_restored_times(folder) or _has_writable_objects(folder) else None


def _git_folder(root: Path, environ: Mapping[str, str]) -> Path:
    if (root / ".git").is_dir() and not (root / ".git/commondir").exists():
        return root / ".git"
    answer = git_bytes(
        root, "rev-parse", "--git-common-dir", environ=without_git_variables(environ)
    )
    return root / os.fsdecode(answer.removesuffix(b"\n"))


def _has_restored_times(folder: Path) -> bool:
    """Look for the mark of tar and unzip: they set a file's mtime, and cannot set its ctime."""
    for name, slack in _SLACK_SECONDS.items():
        if os.path.exists(folder / name):
            status = (folder / name).stat()
            if abs(status.st_ctime - status.st_mtime) > slack:
                return True
    return False


def _has_writable_objects(folder: Path) -> bool:
    """Look for the mark of an unpacker that restores no modes: git's objects are read-only."""
    found = next(folder.glob("objects/pack/*.pack"), None) or next(
        folder.glob("objects/??/" + "[0-9a-f]" * 38 + "*"), None
    )
    return bool(found and found.lstat().st_mode & stat.S_IWUSR)


def submodule_git_folders(index: GitIndex, environ: Mapping[str, str]) -> Iterator[Path]:
    """Yield the git folder of each submodule, at any depth, since `git status` enters them."""
    for root in index.submodules():
        yield _git_folder(root, environ)
        yield from submodule_git_folders(GitIndex(root, environ), environ)


def command_settings(folder: Path, environ: Mapping[str, str]) -> Iterator[tuple[Path, str, str]]:
    """Yield the file, key and value of each setting in a git folder that runs a command."""
    for file in filter(os.path.isfile, (folder / "config", folder / "config.worktree")):
        listing = git(Path("/"), "config", "-z", "--list", f"--file={file}", environ=environ)
        for key, _, value in (row.partition("\n") for row in listing.split("\0")):
            if _COMMAND_KEYS.fullmatch(key) and value not in ("", "true", "false"):
                yield file, key, value


def automatic_hooks(folder: Path) -> list[Path]:
    """Return the hooks in a git folder that even a read-only run can start."""
    hooks = (folder / "hooks" / name for name in _AUTOMATIC_HOOKS)
    return [hook for hook in hooks if os.path.isfile(hook)]
