"""Keep a checkout's uncommitted work as a commit that no ref names, and say how to restore it.

The commit is laid out like a stash entry, with the untracked files in its own tree. Its parents
are HEAD and, if anything was staged, a commit of the index. Git prunes it like any unreachable
object, by default after two weeks.
"""

import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from roba.worktrees.isolated_git import IsolatedGit, TreeChange
from roba.worktrees.shell import git_line, pathspecs, quote

IsSecret = Callable[[bytes], bool]
_MOST_NAMED_PATHS = 20


class Backup(NamedTuple):
    """A checkout's uncommitted work. `commit` is None if there was nothing to keep."""

    commit: str | None
    parent_tree: str
    files: dict[bytes, TreeChange]
    """What the commit has that HEAD lacks."""
    staged: dict[bytes, TreeChange]
    staged_commit: str | None
    omitted: set[bytes]
    """Uncommitted files that are not in the commit: secrets, and those that were not read."""

    def renew(self, git: IsolatedGit) -> None:
        """Write the commit to the repository again, if the run has pruned it."""
        if self.commit and not git.checkout.commit(self.commit):
            _store_in_repository(git, _pack(git, self.commit, git.head))

    def restore_steps(self, git: IsolatedGit, changed: Collection[bytes]) -> list[str]:
        """Return the shell commands that restore the uncommitted work among `changed`."""
        root, touched = git.checkout.root, {*self.files, *self.staged}.intersection(changed)
        if not touched:
            return []
        if len(touched) > _MOST_NAMED_PATHS:
            return [self._restore_everything(git)]
        deleted = {path for path in touched if path in self.files and self.files[path].is_deleted}
        steps = []
        if deleted:
            files = (quote(str(root / os.fsdecode(path))) for path in sorted(deleted))
            steps.append(f"rm -f {' '.join(files)}")
        if kept := touched - deleted:
            steps.append(
                git_line(root, "restore", f"--source={self.commit}", "--", *pathspecs(kept))
            )
        if staged := touched.intersection(self.staged):
            reset = ("reset", "-q", str(self.staged_commit), "--", *pathspecs(staged))
            steps.append(git_line(root, *reset))
        return steps

    def _restore_everything(self, git: IsolatedGit) -> str:
        root, commit = git.checkout.root, str(self.commit)
        names = "-r", "-z", "--name-only", "--diff-filter=d", self.parent_tree, commit
        restore = "restore", f"--source={commit}", "--pathspec-from-file=-", "--pathspec-file-nul"
        reading = git_line(root, "--literal-pathspecs", *restore)
        return f"{git_line(root, 'diff-tree', *names)} | {reading}"


def back_up(
    git: IsolatedGit,
    parent: str | None,
    tree: str,
    staged_tree: str | None,
    unread: Collection[bytes],
    is_secret: IsSecret,
) -> Backup:
    """Write `tree` to the repository as a commit on `parent`, unless it holds nothing new.

    Secrets and `unread` files are as they are in `parent`, so that restoring deletes none of them.
    """
    parent_tree = git.tree_of(parent)

    def without_omitted(whole: str) -> tuple[str, dict[bytes, TreeChange], set[bytes]]:
        changes = git.diff(parent_tree, whole)
        omitted = {*unread, *filter(is_secret, changes)}
        kept = {path: change for path, change in changes.items() if path not in omitted}
        return git.overlay(whole, parent_tree, changes.keys() & omitted), kept, omitted

    tree, files, omitted = without_omitted(tree)
    staged_tree, staged, _ = without_omitted(staged_tree or parent_tree)
    if not (files or staged):
        return Backup(None, parent_tree, {}, {}, None, omitted)
    parents = [parent] if parent else []
    staged_commit = _commit(git, staged_tree, parents, "staged files") if staged else None
    commit = _commit(git, tree, [*parents, *filter(None, [staged_commit])], "uncommitted work")
    pack = _pack(git, commit, parent)
    git.run("index-pack", "--stdin", stdin=pack)  # the repository may lose the objects it lent
    _store_in_repository(git, pack)
    return Backup(commit, parent_tree, files, staged, staged_commit, omitted)


def _commit(git: IsolatedGit, tree: str, parents: list[str], what: str) -> str:
    flags = (word for parent in parents for word in ("-p", parent))
    return git.object_id("commit-tree", *flags, "-m", f"roba: {what} before a run", tree)


def _pack(git: IsolatedGit, commit: str, parent: str | None) -> bytes:
    """Return a pack of the objects that a commit adds to its parent."""
    revisions = f"{commit}\n^{parent}\n" if parent else f"{commit}\n"
    packing = "pack-objects", "--revs", "--window=0", "--stdout", "-q"
    return git.run(*packing, stdin=revisions.encode())


def _store_in_repository(git: IsolatedGit, pack: bytes) -> None:
    assert git.checkout.common_folder
    objects = git.checkout.common_folder / "objects"
    # Loose objects need new folders, in which the repository's owner could then not write.
    is_owner = objects.stat().st_uid == os.geteuid()
    storing = ("unpack-objects", "-q") if is_owner else ("index-pack", "--stdin")
    git.run("-c", "core.compression=1", *storing, stdin=pack, GIT_OBJECT_DIRECTORY=str(objects))
