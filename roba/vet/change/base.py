"""Finds the base: the commit or tree that the change is compared with."""

import codecs
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from roba.errors import UsageError
from roba.system.files import MIB, read_bytes
from roba.system.git import GitError
from roba.text import counted
from roba.vet.change.diff import changed_paths
from roba.vet.change.repository import GitRepository, ScratchRepository, path_name
from roba.vet.change.rules import holds_rules

DEEPEN = (
    "This clone is shallow: run `git fetch --unshallow origin "
    "'+refs/heads/*:refs/remotes/origin/*'`, or check out with `fetch-depth: 0`."
)
_USUAL_BRANCHES = ("main", "master", "trunk")
_PATCH_LIMIT = 256 * MIB


class Base(NamedTuple):
    """The start of a change, and the name by which reports call it."""

    revision: str
    """A commit, or a tree."""
    name: str
    tip: str | None = None
    """The base branch's latest commit. Rules come from there, since an author can fork anywhere."""


def is_shallow(repository: GitRepository) -> bool:
    return repository.text("rev-parse", "--is-shallow-repository") == "true"


def require_commit(repository: GitRepository, revision: str, flag: str) -> str:
    """Resolve a revision, or the remote branch of that name, or raise an error naming `flag`."""
    for name in (revision, *_remote_branches(repository, revision)):
        if commit := repository.commit(name):
            return commit
    raise _base_error(
        repository, f"{flag}: there is no commit `{revision}`.", "Check it, or fetch it."
    )


def named_base(repository: GitRepository, revision: str, tips: list[str]) -> Base:
    """Return the merge base of `--base` and `tips`, trying the branch's remote copies too."""
    starts = [require_commit(repository, revision, "--base")]
    if repository.has_ref(f"refs/heads/{revision}"):
        starts += _remote_branches(repository, revision)
    if tips and (base := _latest_base(repository, starts, tips)):
        return base._replace(name=revision.removeprefix("refs/remotes/"))
    problem = f"--base: `{revision}` has no commit in common with the head."
    raise _base_error(repository, problem, "Name another.")


def default_base(repository: GitRepository, tips: list[str], note: Callable[[str], None]) -> Base:
    """Return the merge base with the main branch. `tips` is the head, and any MERGE_HEAD."""
    names, refs = _main_branches(repository)
    local = [ref for ref in refs if ref.startswith("refs/heads/")]
    pushed = _latest_base(repository, [ref for ref in refs if ref not in local], tips)
    if pushed:
        # If the local main branch holds the head, the change is what has not been pushed.
        refs = [
            r for r in refs if r not in local or repository.ask("merge-base", r, *tips) != tips[0]
        ]
    if not (base := _latest_base(repository, refs, tips)):
        problem = f"found no merge base with a main branch (tried {', '.join(names)})."
        raise _base_error(repository, problem, "Pass --base REVISION, or --uncommitted-only.")
    if pushed and (count := _commits_between(repository, pushed.revision, [base.revision])):
        note(
            f"{counted(count, 'unpushed commit')} of {_short_ref(base.name)} went unread; "
            f"--base {_short_ref(pushed.name)} takes in all that is not pushed"
        )
    return base._replace(name=_short_ref(base.name))


def require_history(
    repo: ScratchRepository, base: Base, head: str | None, tree: str, note: Callable[[str], None]
) -> None:
    """Raise or warn if the change is empty only because the clone lacks history or a remote."""
    if base.revision != head or changed_paths(repo, base.revision, tree, []):
        return
    has_parent = repo.commit(f"{head}^")
    # A clone of one commit takes whatever it checked out for the main branch.
    if not has_parent and is_shallow(repo):
        raise UsageError(f"there is no history to compare the head with. {DEEPEN}")
    if has_parent and not repo.has_ref(f"refs/remotes/{base.name}"):
        note(f"no remote says which commits of {base.name} are new; pass --base to review some")


def _latest_base(repository: GitRepository, refs: list[str], tips: list[str]) -> Base | None:
    """Return the merge base of `refs` that is nearest to the head.

    A branch that lags would bring other people's commits into the change.
    """

    def lag(base: Base) -> tuple[int, int]:
        behind_head = _commits_between(repository, base.revision, tips)
        return behind_head, -_commits_between(repository, base.revision, [base.name])

    bases = [
        Base(revision, ref, repository.commit(ref))
        for ref in reversed(refs)  # of two that are level, the remote one gives its name
        if (revision := repository.ask("merge-base", ref, *tips))
    ]
    return min(bases, key=lag) if len(bases) > 1 else next(iter(bases), None)


def _commits_between(repository: GitRepository, start: str, tips: list[str]) -> int:
    return int(repository.text("rev-list", "--count", *tips, f"^{start}", "--"))


def _main_branches(repository: GitRepository) -> tuple[list[str], list[str]]:
    """Return the names tried for the main branch, and the refs that may be it.

    A fetch does not move the remote's `HEAD`, so it may name a branch that another has replaced.
    """
    defaults = [
        (repository.ask("symbolic-ref", f"{remote}HEAD") or "").removeprefix(remote)
        for remote in _remotes(repository)
    ]
    configured = repository.ask("config", "init.defaultBranch")
    names = [name for name in dict.fromkeys([*defaults, *_USUAL_BRANCHES, configured]) if name]
    current, refs = repository.ask("symbolic-ref", "HEAD"), list[str]()
    for name in names:
        local, remote = f"refs/heads/{name}", _remote_branches(repository, name)
        # Work on a branch with a usual name is not its own base, unless that replaced `master`.
        is_rival = remote and name in _USUAL_BRANCHES and (local != current or "master" in defaults)
        if not refs or is_rival:
            refs += [*filter(repository.has_ref, [local]), *remote]
    return names, refs


def _short_ref(ref: str) -> str:
    return ref.split("/", 2)[2]


def _remotes(repository: GitRepository) -> list[str]:
    """Return the ref prefixes of `origin` and `upstream`, or of all remotes if neither exists.

    Another remote may be a fork whose main branch already holds this change.
    """
    names = repository.text("remote").split()
    usual = [name for name in ("origin", "upstream") if name in names]
    return [f"refs/remotes/{name}/" for name in usual or names or ["origin"]]


def _remote_branches(repository: GitRepository, name: str) -> list[str]:
    return list(filter(repository.has_ref, (remote + name for remote in _remotes(repository))))


def _base_error(repository: GitRepository, problem: str, remedy: str) -> UsageError:
    return UsageError(f"{problem} {DEEPEN if is_shallow(repository) else remedy}")


def base_before_patch(repo: ScratchRepository, patch: Path, head: str) -> tuple[Base, list[str]]:
    """Undo the patch on the head to get a base. Also return the patch's binary files.

    A patch holds too little of a binary file, so the base lacks it and it counts as new.
    """
    diff = _read_patch(patch)

    def binaries(*flags: str) -> list[bytes]:
        counts = repo.run("apply", "--numstat", "-z", *flags, stdin=diff).split(b"\0")
        return [line[4:] for line in counts if line.startswith(b"-\t-\t")]

    repo.run("read-tree", head)
    try:
        skipped = binaries()
        # Undone, a binary file that was renamed goes by its other name.
        names = list(map(os.fsdecode, skipped + binaries("-R")))
        if lost := next(filter(holds_rules, names), None):
            problem = f"{patch} takes {lost} for binary, so the rules before the change are unknown"
            raise UsageError(f"--patch: {problem}; make it with `git diff --text`")
        skips = ("--exclude=" + re.sub(r"[][*?\\]", r"\\\g<0>", name) for name in names)
        repo.run("apply", "--cached", "-R", *skips, stdin=diff)
    except GitError as problem:
        raise UsageError(f"{patch} is not the diff that led to the head: {problem}") from None
    repo.update_index(skipped, "--force-remove")
    base = Base(repo.index_as_tree(), f"the start of {patch.name}")
    return base, list(map(path_name, skipped))


def _read_patch(patch: Path) -> bytes:
    """Read a patch file as UTF-8 with LF line ends, however it was saved."""
    diff = read_bytes(patch, _PATCH_LIMIT, UsageError)
    if diff.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell's `>` saves it
        diff = diff.decode("utf-16", "replace").encode()
    if not (diff := diff.removeprefix(codecs.BOM_UTF8)).strip():
        raise UsageError(f"--patch: {patch} is empty; check the command that made it")
    if diff.partition(b"\n")[0].endswith(b"\r"):
        diff = diff.replace(b"\r\n", b"\n")
    return diff if diff.endswith(b"\n") else diff + b"\n"
