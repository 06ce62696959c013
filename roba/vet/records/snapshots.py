"""Snapshots as refs: a commit of the files that were read, whose parent holds the index."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

from roba.errors import UsageError
from roba.git import git
from roba.vet.change.repository import Repository
from roba.vet.change.selection import Change
from roba.vet.records.store import Run, time_of

PREFIX = "refs/roba/snapshots/"
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "roba"), ("EMAIL", "roba@localhost"))
}


def keep_snapshot(change: Change, run_id: str) -> str:
    workspace = change.after.workspace

    def commit(tree: str, message: str, *parents: str) -> str:
        links = [word for parent in parents for word in ("-p", parent)]
        arguments = ("commit-tree", "--no-gpg-sign", "-m", f"{message} of {run_id}", *links, tree)
        return workspace.text(*arguments, stdin=b"", **_IDENTITY)

    head = change.head or commit(workspace.empty_tree, "The empty start")
    index = commit(change.index_tree or f"{head}^{{tree}}", "The index", head)
    snapshot = commit(change.after.tree, "The snapshot", index)
    wanted = snapshot + (f"\n^{change.head}\n" if change.head else "\n")
    pack = workspace.run(
        "pack-objects", "--revs", "--local", "--stdout", "-q", stdin=wanted.encode()
    )
    objects = str(workspace.objects)
    workspace.run("unpack-objects", "-q", stdin=pack, GIT_OBJECT_DIRECTORY=objects)
    workspace.run("update-ref", PREFIX + run_id, snapshot, GIT_OBJECT_DIRECTORY=objects)
    return PREFIX + run_id


def check_out(run: Run, folder: Path, environ: Mapping[str, str]) -> None:
    """A detached worktree whose files and index are as they were reviewed."""
    home, ref = Path(run.repository), run.snapshot
    if not ref:
        raise UsageError(f"run {run.run_id} kept no snapshot, so it cannot be checked out")
    if not (home.is_dir() or (home := Path(run.git_folder)).is_dir()):
        raise UsageError(f"the snapshot was in {run.repository}, which is gone")
    own = {
        k: v for k, v in environ.items() if k not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    there = own | {"GIT_DIR": run.git_folder}
    if not git(home, "for-each-ref", ref, environ=there):
        raise UsageError(f"the snapshot of run {run.run_id} has been pruned")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use; name another folder")
    git(
        home, "worktree", "add", "--detach", "--no-checkout", str(folder), f"{ref}^^", environ=there
    )
    git(folder, "read-tree", "--reset", "-u", "--no-sparse-checkout", ref, environ=own)
    git(folder, "read-tree", "--reset", "--no-sparse-checkout", f"{ref}^", environ=own)


def snapshots_before(repository: Repository, moment: datetime) -> Iterator[str]:
    for ref in repository.text("for-each-ref", "--format=%(refname)", PREFIX).split():
        try:
            if time_of(ref.removeprefix(PREFIX)) <= moment:
                yield ref
        except ValueError:
            continue  # not roba's
