"""Where a change starts."""

import glob
from pathlib import Path
from typing import NamedTuple

from roba.errors import UsageError
from roba.files import MIB, read_bytes
from roba.git import GitError
from roba.vet.change.repository import Repository, Workspace, path_name

DEEPEN = (
    "This clone is shallow: run `git fetch --unshallow origin "
    "'+refs/heads/*:refs/remotes/origin/*'`, or check out with `fetch-depth: 0`."
)
_USUAL_BRANCHES = ("main", "master", "trunk")
_PATCH_LIMIT = 256 * MIB


class Base(NamedTuple):
    revision: str
    """A commit, or a tree."""
    name: str


def is_shallow(repository: Repository) -> bool:
    return repository.text("rev-parse", "--is-shallow-repository") == "true"


def require_commit(repository: Repository, revision: str, flag: str) -> str:
    if commit := repository.commit(revision) or repository.commit(f"origin/{revision}"):
        return commit
    raise _failure(
        repository, f"{flag}: there is no commit `{revision}`.", "Check it, or fetch it."
    )


def named_base(repository: Repository, revision: str, head: str | None) -> Base:
    commit = require_commit(repository, revision, "--base")
    if found := head and repository.ask("merge-base", commit, head):
        return Base(found, revision)
    problem = f"--base: `{revision}` has no commit in common with the head."
    raise _failure(repository, problem, "Name another.")


def best_base(repository: Repository, head: str) -> Base:
    """The later of the merge bases with the local and the remote main branch. Either can lag."""
    names, refs = _main_branch(repository)
    if len(refs) > 1 and repository.commit("HEAD") == head:
        # On the main branch itself, the change is what has not been pushed.
        refs = [ref for ref in refs if ref != repository.ask("symbolic-ref", "HEAD")]
    bases = {base: ref for ref in refs if (base := repository.ask("merge-base", ref, head))}
    if not bases:
        problem = f"found no merge base with a main branch (tried {', '.join(names)})."
        raise _failure(repository, problem, "Pass --base REVISION, or --uncommitted-only.")
    latest = repository.text("merge-base", "--independent", *bases).split()[0]
    return Base(latest, bases[latest].split("/", 2)[2])


def _main_branch(repository: Repository) -> tuple[list[str], list[str]]:
    """The names that were tried, and the refs of the first that exists."""
    default = repository.ask("symbolic-ref", "refs/remotes/origin/HEAD") or ""
    configured = repository.ask("config", "init.defaultBranch")
    guesses = (default.removeprefix("refs/remotes/origin/"), *_USUAL_BRANCHES, configured)
    names = [name for name in dict.fromkeys(guesses) if name]
    for name in names:
        places = (
            f"refs/{place}/{name}" for place in ("heads", "remotes/origin", "remotes/upstream")
        )
        if refs := [ref for ref in places if repository.commit(ref)]:
            return names, refs
    return names, []


def base_before_patch(workspace: Workspace, patch: Path, head: str) -> tuple[Base, list[str]]:
    """The head with the patch undone, and the binary files, of which a patch holds too little."""
    diff = read_bytes(patch, _PATCH_LIMIT, UsageError)
    if diff.partition(b"\n")[0].endswith(b"\r"):
        diff = diff.replace(b"\r\n", b"\n")
    workspace.run("read-tree", head)
    binaries: list[str] = []
    try:
        if diff.strip():
            counts = workspace.run("apply", "--numstat", "-z", stdin=diff).split(b"\0")
            binaries = [path_name(line[4:]) for line in counts if line.startswith(b"-\t-\t")]
            # Undone, a binary file that was renamed goes by its other name.
            undone = workspace.run("apply", "--numstat", "-z", "-R", stdin=diff).split(b"\0")
            others = [path_name(line[4:]) for line in undone if line.startswith(b"-\t-\t")]
            skips = (f"--exclude={glob.escape(path)}" for path in binaries + others)
            workspace.run("apply", "--cached", "-R", "--whitespace=nowarn", *skips, stdin=diff)
    except GitError as problem:
        raise UsageError(f"{patch} is not the diff that led to the head: {problem}") from None
    return Base(workspace.text("write-tree"), f"the start of {patch.name}"), binaries


def _failure(repository: Repository, problem: str, remedy: str) -> UsageError:
    return UsageError(f"{problem} {DEEPEN if is_shallow(repository) else remedy}")
