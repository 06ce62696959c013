"""Where a change starts."""

import codecs
import os
import re
from pathlib import Path
from typing import NamedTuple

from roba.errors import UsageError
from roba.system.files import MIB, read_bytes
from roba.system.git import GitError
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
    for name in (revision, *_remote_branches(repository, revision)):
        if commit := repository.commit(name):
            return commit
    raise _failure(
        repository, f"{flag}: there is no commit `{revision}`.", "Check it, or fetch it."
    )


def named_base(repository: Repository, revision: str, tips: list[str]) -> Base:
    starts = [require_commit(repository, revision, "--base")]
    if repository.has_ref(f"refs/heads/{revision}"):
        starts += _remote_branches(repository, revision)
    if tips and (base := _latest_base(repository, starts, tips)):
        return Base(base.revision, revision)
    problem = f"--base: `{revision}` has no commit in common with the head."
    raise _failure(repository, problem, "Name another.")


def best_base(repository: Repository, tips: list[str]) -> Base:
    """`tips` is the head, and whatever is being merged into it."""
    names, refs = _main_branch(repository)
    if len(refs) > 1 and repository.commit("HEAD") == tips[0]:
        # On the main branch itself, the change is what has not been pushed.
        current = repository.ask("symbolic-ref", "HEAD")
        refs = [ref for ref in refs if ref != current]
    if base := _latest_base(repository, refs, tips):
        return Base(base.revision, base.name.split("/", 2)[2])
    problem = f"found no merge base with a main branch (tried {', '.join(names)})."
    raise _failure(repository, problem, "Pass --base REVISION, or --uncommitted-only.")


def _latest_base(repository: Repository, refs: list[str], tips: list[str]) -> Base | None:
    """Either the local or the remote branch can lag, and would drag in other people's commits."""
    bases = {base: ref for ref in refs if (base := repository.ask("merge-base", ref, *tips))}
    if not bases:
        return None
    latest = repository.text("merge-base", "--independent", *bases).split()[0]
    return Base(latest, bases[latest])


def _main_branch(repository: Repository) -> tuple[list[str], list[str]]:
    """The names that were tried, and the refs of the first that exists."""
    defaults = [
        (repository.ask("symbolic-ref", f"{remote}HEAD") or "").removeprefix(remote)
        for remote in _remotes(repository)
    ]
    configured = repository.ask("config", "init.defaultBranch")
    names = [name for name in dict.fromkeys([*defaults, *_USUAL_BRANCHES, configured]) if name]
    for name in names:
        local = filter(repository.has_ref, [f"refs/heads/{name}"])
        if refs := [*local, *_remote_branches(repository, name)]:
            return names, refs
    return names, []


def _remotes(repository: Repository) -> list[str]:
    """The prefixes of their refs. Others count only alone: a fork's main may hold this branch."""
    names = repository.text("remote").split()
    usual = [name for name in ("origin", "upstream") if name in names]
    return [f"refs/remotes/{name}/" for name in usual or names or ["origin"]]


def _remote_branches(repository: Repository, name: str) -> list[str]:
    return list(filter(repository.has_ref, (remote + name for remote in _remotes(repository))))


def base_before_patch(workspace: Workspace, patch: Path, head: str) -> tuple[Base, list[str]]:
    """The head with the patch undone, and the binary files, of which a patch holds too little."""
    diff = read_bytes(patch, _PATCH_LIMIT, UsageError).removeprefix(codecs.BOM_UTF8)
    if diff.partition(b"\n")[0].endswith(b"\r"):
        diff = diff.replace(b"\r\n", b"\n")

    def binaries(*flags: str) -> list[bytes]:
        counts = workspace.run("apply", "--numstat", "-z", *flags, stdin=diff).split(b"\0")
        return [line[4:] for line in counts if line.startswith(b"-\t-\t")]

    workspace.run("read-tree", head)
    skipped: list[bytes] = []
    try:
        if diff.strip():
            skipped = binaries()
            # Undone, a binary file that was renamed goes by its other name.
            names = map(os.fsdecode, skipped + binaries("-R"))
            skips = ("--exclude=" + re.sub(r"[][*?\\]", r"\\\g<0>", name) for name in names)
            workspace.run("apply", "--cached", "-R", *skips, stdin=diff)
    except GitError as problem:
        raise UsageError(f"{patch} is not the diff that led to the head: {problem}") from None
    base = Base(workspace.index_as_tree(), f"the start of {patch.name}")
    return base, list(map(path_name, skipped))


def _failure(repository: Repository, problem: str, remedy: str) -> UsageError:
    return UsageError(f"{problem} {DEEPEN if is_shallow(repository) else remedy}")
