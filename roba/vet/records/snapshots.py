"""Keeps snapshots as git refs: a commit of the reviewed files, whose parent holds the index."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path

from roba.errors import RobaError, UsageError
from roba.system.git import git, without_git_variables
from roba.vet.change.repository import GitRepository
from roba.vet.change.selection import Change
from roba.vet.change.snapshot import Snapshot
from roba.vet.records.store import RunInfo, time_of

PREFIX = "refs/roba/snapshots/"
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "roba"), ("EMAIL", "roba@localhost"))
}


def keep_snapshot(change: Change, run_id: str) -> str:
    """Copy the change's snapshot into the real repository, and return the ref that holds it."""
    repo = change.after.repo

    def commit(tree: str, message: str, *parents: str) -> str:
        links = [word for parent in parents for word in ("-p", parent)]
        arguments = ("commit-tree", "--no-gpg-sign", "-m", f"{message} of {run_id}", *links, tree)
        return repo.text(*arguments, stdin=b"", **_IDENTITY)

    head = change.head or commit(repo.empty_tree, "The empty start")
    index = commit(change.index_tree or f"{head}^{{tree}}", "The index", head)
    snapshot = commit(_without_unstaged_secrets(change, index), "The snapshot", index)
    wanted = snapshot + (f"\n^{change.head}\n" if change.head else "\n")
    packing = ("pack-objects", "--revs", "--local", "--window=0", "--stdout", "-q")
    pack = repo.run(*packing, stdin=wanted.encode())
    objects = str(repo.objects)
    repo.run("unpack-objects", "-q", stdin=pack, GIT_OBJECT_DIRECTORY=objects)
    repo.run("update-ref", PREFIX + run_id, snapshot, GIT_OBJECT_DIRECTORY=objects)
    return PREFIX + run_id


def _without_unstaged_secrets(change: Change, index: str) -> str:
    """Return the reviewed tree, with each edited secret file as the commit `index` has it.

    Somebody's local values in a tracked `.env` must not enter the repository's objects.
    """
    after, staged = change.after, Snapshot(change.after.repo, index)
    present = (path for path in after.secrets if path in after.entries)
    edited = [path for path in present if after.entries[path] != staged.entries.get(path)]
    return after.with_files_of(staged, edited).tree if edited else after.tree


def check_out(run: RunInfo, folder: Path | None, cwd: Path, environ: Mapping[str, str]) -> Path:
    """Make a detached worktree with the files and the index of a run, and return its path."""
    if not (ref := run.snapshot):
        raise UsageError(f"run {run.run_id} kept no snapshot, so it cannot be checked out")
    own = without_git_variables(environ)
    repository = _repository_with_ref(run, ref, cwd, own)
    folder = (folder or Path(f"{repository.root}-{run.run_id}")).absolute()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use; name another folder")
    # Forced, since git still lists an earlier checkout that was deleted by hand.
    add = ("worktree", "add", "--force", "--detach", "--no-checkout", str(folder), f"{ref}^^")
    git(repository.root, *add, environ=own)
    git(folder, "read-tree", "--reset", "-u", "--no-sparse-checkout", ref, environ=own)
    git(folder, "read-tree", "--reset", "--no-sparse-checkout", f"{ref}^", environ=own)
    return folder


def _repository_with_ref(
    run: RunInfo, ref: str, cwd: Path, environ: Mapping[str, str]
) -> GitRepository:
    """Find the repository that has a snapshot, even if its worktree is gone or it has moved."""
    for place in filter(Path.is_dir, (Path(run.repository), Path(run.git_folder).parent, cwd)):
        with contextlib.suppress(RobaError):
            if (repository := GitRepository(place, environ)).has_ref(ref):
                return repository
    if Path(run.git_folder).is_dir():
        raise UsageError(f"the snapshot of run {run.run_id} has been pruned")
    raise UsageError(f"{run.repository} is gone; if it has moved, run this command there")


def remove_snapshots(repository: GitRepository, refs: Iterable[str]) -> None:
    deletions = "".join(f"delete {ref}\n" for ref in refs)
    repository.run("update-ref", "--stdin", stdin=deletions.encode())


def snapshots_before(repository: GitRepository, moment: datetime) -> Iterator[str]:
    """Yield the snapshot refs that were made at or before `moment`."""
    for ref in repository.text("for-each-ref", "--format=%(refname)", PREFIX).split():
        try:
            if time_of(ref.removeprefix(PREFIX)) <= moment:
                yield ref
        except ValueError:
            continue  # not roba's
