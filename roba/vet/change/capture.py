"""The index and the worktree as trees, made in a copy of the index."""

import os
import re
import shutil
import stat
from typing import NamedTuple

from roba.system.git import GitError, run_git
from roba.vet.change.repository import FILE_LIMIT, Workspace, path_name
from roba.vet.change.snapshot import ABSENT_MODE, SUBMODULE_MODE
from roba.vet.result.coverage import Gap

_SECRET = re.compile(
    r"(^|/)(\.env[^/]*|[^/]*\.(env|pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars)"
    r"|id_(rsa|dsa|ecdsa|ed25519)[^/]*|[._]netrc|\.(npmrc|pypirc|pgpass|htpasswd|git-credentials)"
    r"|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|txt))?|kubeconfig|\.docker/config\.json"
    r"|(service[-_]account|client_secret)[^/]*\.json|\.(ssh|aws|gnupg|kube)/.*)"
    r"(\.(bak|backup|old|orig|local)|~)?$",
    re.IGNORECASE | re.DOTALL,
)
_UNTRACKED = ("ls-files", "--others", "--exclude-standard")
_CLOSED_FOLDER = re.compile(rb"^warning: could not open directory '(.*?)/': ", re.M | re.DOTALL)
_TAKE = ("--add", "--remove", "--replace")


class Capture(NamedTuple):
    index_tree: str | None
    """None while the index has conflicts."""
    tree: str
    left_out: dict[str, Gap]


def capture_index(workspace: Workspace) -> str | None:
    if workspace.index.exists():
        # With its time, by which git knows the files whose own times it cannot rely on.
        shutil.copy2(workspace.index, workspace.scratch / "index")
    return None if workspace.fields("ls-files", "--unmerged") else workspace.index_as_tree()


def capture_worktree(workspace: Workspace, excludes: list[str]) -> Capture:
    index_tree, left_out = capture_index(workspace), dict[str, Gap]()
    _take_tracked(workspace, left_out)
    untracked, closed_folders = _walk_untracked(workspace)
    _take_untracked(workspace, untracked, excludes, left_out)
    left_out |= dict.fromkeys(_unreachable(workspace, closed_folders), Gap.UNREADABLE)
    try:
        return Capture(index_tree, workspace.index_as_tree(), left_out)
    except GitError as problem:
        raise GitError(f"{problem}. Resolve the conflicts, or pass --head HEAD.") from None


def _take_tracked(workspace: Workspace, left_out: dict[str, Gap]) -> None:
    # Otherwise a file that was only touched would count as changed.
    workspace.run("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
    fields = workspace.fields("diff-files", "--raw", "--ignore-submodules=untracked")
    gone, taken = [], []
    for raw, facts in dict(zip(fields[1::2], fields[::2], strict=True)).items():
        mode = facts.split()[1].decode()
        if mode == ABSENT_MODE:
            gone.append(raw)
        elif gap := _gap(workspace, raw):
            left_out[path_name(raw)] = gap
        else:
            taken.append(raw)
        if mode == SUBMODULE_MODE:  # work inside it need not have moved its pointer
            left_out[path_name(raw)] = Gap.SUBMODULE
    _update(workspace, gone, "--force-remove")
    _update(workspace, taken, *_TAKE)


def _walk_untracked(workspace: Workspace) -> tuple[list[bytes], list[bytes]]:
    """The files, and the folders that git passed over with a mere warning."""
    in_english = workspace.environ | {"LC_ALL": "C"}
    walk = run_git(workspace.root, *_UNTRACKED, "-z", environ=in_english)
    return walk.stdout.split(b"\0")[:-1], _CLOSED_FOLDER.findall(walk.stderr)


def _take_untracked(
    workspace: Workspace, untracked: list[bytes], excludes: list[str], left_out: dict[str, Gap]
) -> None:
    excluded = set(workspace.fields(*_UNTRACKED, "--", *excludes) if excludes else ())
    taken = []
    for raw in untracked:
        if gap := Gap.EXCLUDED if raw in excluded else _untracked_gap(workspace, raw):
            left_out[path_name(raw).rstrip("/")] = gap
        else:
            taken.append(raw)
    if taken:
        _update(workspace, taken, *_TAKE)
        # It passes over a name such as `.GIT` without failing.
        for raw in set(taken).difference(workspace.fields("ls-files")):
            if os.path.lexists(workspace.root / os.fsdecode(raw)):
                left_out[path_name(raw)] = Gap.UNTRACKABLE


def _unreachable(workspace: Workspace, closed_folders: list[bytes]) -> list[str]:
    """The tracked files that git cannot get to, and the closed folders that hold none of them."""
    unseen = workspace.fields("ls-files", "--deleted")
    files = [raw for raw in unseen if _gap(workspace, raw) is Gap.UNREADABLE]
    folders = [
        folder
        for folder in closed_folders
        if not any(file.startswith(folder + b"/") for file in files)
    ]
    return list(map(path_name, files + folders))


def _update(workspace: Workspace, paths: list[bytes], *flags: str) -> None:
    if paths:
        workspace.run("update-index", *flags, "-z", "--stdin", stdin=b"\0".join([*paths, b""]))


def _untracked_gap(workspace: Workspace, raw: bytes) -> Gap | None:
    if _SECRET.search(path_name(raw)):
        return Gap.SECRET
    return Gap.NESTED_REPOSITORY if raw.endswith(b"/") else _gap(workspace, raw)


def _gap(workspace: Workspace, raw: bytes) -> Gap | None:
    path = workspace.root / os.fsdecode(raw)
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return Gap.UNREADABLE
    if stat.S_ISLNK(status.st_mode) or stat.S_ISDIR(status.st_mode):
        return None
    if not (stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK)):
        return Gap.UNREADABLE
    return Gap.TOO_LARGE if status.st_size > FILE_LIMIT else None
