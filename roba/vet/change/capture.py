"""The index and the worktree as trees, made in a copy of the index."""

import os
import re
import shutil
import stat
from typing import NamedTuple

from roba.git import GitError
from roba.vet.change.repository import FILE_LIMIT, Workspace, path_name
from roba.vet.coverage import Gap

_SECRET = re.compile(
    r"(^|/)(\.env[^/]*|[^/]*\.(env|pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars)"
    r"|id_(rsa|dsa|ecdsa|ed25519)[^/]*|[._]netrc|\.(npmrc|pypirc|pgpass|htpasswd|git-credentials)"
    r"|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|txt))?|kubeconfig"
    r"|(service[-_]account|client_secret)[^/]*\.json|\.(ssh|aws|gnupg|kube)/.*)$",
    re.IGNORECASE,
)


class Capture(NamedTuple):
    index_tree: str | None
    """None while the index has conflicts."""
    tree: str
    left_out: dict[str, Gap]


def capture_index(workspace: Workspace) -> str | None:
    if workspace.index.exists():
        # With its time, by which git knows the files whose own times it cannot rely on.
        shutil.copy2(workspace.index, workspace.scratch / "index")
    return workspace.ask("write-tree")


def capture_worktree(workspace: Workspace) -> Capture:
    index_tree = capture_index(workspace)
    tracked = workspace.run("diff-files", "--name-only", "-z", "--ignore-submodules=dirty")
    untracked = workspace.run("ls-files", "--others", "--exclude-standard", "-z")
    left_out, taken = {}, []
    for listing, is_tracked in ((tracked, True), (untracked, False)):
        for raw in dict.fromkeys(filter(None, listing.split(b"\0"))):
            if gap := _gap(workspace, raw, is_tracked):
                left_out[path_name(raw).rstrip("/")] = gap
            else:
                taken.append(raw)
    update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    workspace.run(*update, stdin=b"".join(raw + b"\0" for raw in taken))
    try:
        return Capture(index_tree, workspace.text("write-tree"), left_out)
    except GitError as problem:
        raise GitError(f"{problem}. Resolve the conflicts, or pass --head HEAD.") from None


def _gap(workspace: Workspace, raw: bytes, is_tracked: bool) -> Gap | None:
    path = workspace.root / os.fsdecode(raw)
    if not is_tracked and _SECRET.search(path_name(raw)):
        return Gap.SECRET
    if raw.endswith(b"/"):
        return Gap.NESTED_REPOSITORY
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
