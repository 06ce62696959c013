"""Build the shell commands that merge a worktree's work and remove the worktree.

A command is given only if it loses nothing and can run to its end. Otherwise `Obstacle` says why.
"""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.errors import RobaError
from roba.system.git import GitError, find_root
from roba.system.process import Tick
from roba.text import counted, listing
from roba.worktrees.checkout import Checkout, nul_ended
from roba.worktrees.comparison import parent_folders
from roba.worktrees.listing import CLAUDES_BRANCH_PREFIX, Worktree, list_worktrees
from roba.worktrees.records import Records
from roba.worktrees.shell import git_line, pathspecs
from roba.worktrees.status import Files, change_time, files_of, have_same_bytes

_MOST_NAMED_PATHS = 50
_BRANCHES, _BRANCH = "refs/heads", "%(refname:strip=2)"


class Obstacle(RobaError):
    """The reason why a worktree cannot be merged or removed safely."""


class Target(NamedTuple):
    """Where a worktree's work belongs. `branch` is None for a checkout with a detached HEAD."""

    checkout: Worktree
    branch: str | None
    commit: str


class Repository:
    """A repository's worktrees, with the commands for each."""

    def __init__(
        self,
        cwd: Path,
        environ: Mapping[str, str],
        tick: Tick,
        is_secret: Callable[[Path], bool],
        here: Path | None = None,
    ) -> None:
        """List the worktrees. In commands, paths below the user's folder `here` are relative."""
        self._environ, self._tick, self._is_secret, self._here = environ, tick, is_secret, here
        self.worktrees = list_worktrees(cwd, environ)
        self._main = self.worktrees[0]
        self._git = self.checkout_at(find_root(cwd) or cwd)

    def checkout_at(self, folder: Path | str) -> Checkout:
        checkout = Checkout(Path(folder), self._environ, self._tick)
        if not checkout.git_folder:
            raise GitError(f"{folder} is no checkout")
        return checkout

    def worktree_at(self, folder: Path) -> Worktree:
        for worktree in self.worktrees:
            if os.path.realpath(worktree.path) == os.path.realpath(folder):
                return worktree
        raise Obstacle(f"git does not list {folder} as a worktree")

    def target_of(self, worktree: Worktree) -> Target:
        """Return the branch on which a worktree's work began, and the checkout to merge it in."""
        records = _records(self.checkout_at(worktree.path)) if _exists(worktree) else None
        record = records.worktree() if records else None
        began_in = (each for each in self.worktrees if record and each.path == record.checkout)
        checkout = next(began_in, self._main)
        branch = record.target if record else None
        if not (branch and self._tip(branch)):
            base = records.first_head() if records else None
            branch = self.branch_holding(base, checkout, worktree.branch)
        if branch is None and checkout.is_detached and checkout.head:
            return Target(checkout, None, checkout.head)
        if branch is None and not worktree.claudes_branch:
            branch = self._default_branch(checkout)
        if not (branch and branch != worktree.branch and (commit := self._tip(branch))):
            raise Obstacle("no other branch is known to be the one where its work began")
        holders = (each for each in self.worktrees if each.branch == branch and _exists(each))
        return Target(next(holders, checkout), branch, commit)

    def branch_holding(self, base: str | None, checkout: Worktree, own: str | None) -> str | None:
        """Return the branch from whose commit `base` the branch `own` was most likely made.

        That is the checkout's if it is still there, the one whose upstream is there, the
        checkout's if it has moved on from there, or else the only one that fits.
        """
        current = self._default_branch(checkout)
        if base is None or checkout.head == base:
            return current
        refs = self._refs("%(refname)", f"--points-at={base}")
        upstreams = (row.partition(" ") for row in self._refs(f"{_BRANCH} %(upstream)", _BRANCHES))
        containing = self._refs(_BRANCH, f"--contains={base}", _BRANCHES)
        for found in (
            [name for name, _, upstream in upstreams if upstream in refs],
            [name for name in containing if name == current],
            [name for name in containing if f"{_BRANCHES}/{name}" in refs],
            containing,
        ):
            others = [n for n in found if n != own and not n.startswith(CLAUDES_BRANCH_PREFIX)]
            if len(others) == 1:
                return others[0]
        return None

    def commits_ahead(self, worktree: Worktree) -> int:
        """Count a worktree's commits that its target lacks, or else the main worktree."""
        try:
            other = self._main.head if worktree.is_main else self.target_of(worktree).commit
        except Obstacle:
            other = self._main.head or worktree.head
        return len(self._git.commits_since(other, worktree.head or ""))

    def work_in(self, worktree: Worktree, files: Files) -> list[bytes]:
        """Return the uncommitted files to merge.

        That is no secret, nothing that a setup or a check left, and no edit that git was told to
        overlook.
        """
        root, by_products = Path(worktree.path), self._by_products(worktree, files.uncommitted)
        return [
            path
            for path in files.uncommitted.keys() - by_products - files.hidden
            if not (path.endswith(b"/") or path.startswith(tuple(files.submodules)))
            and (files.is_tracked(path) or not self._is_secret(root / os.fsdecode(path)))
        ]

    def merge(self, worktree: Worktree, work: Collection[bytes], message: str) -> str:
        """Return the command that commits the files `work` and merges the worktree's HEAD.

        A merge that has conflicts is undone, so that the commands after it find a clean checkout.
        """
        target = self.target_of(worktree)
        checkout = self.checkout_at(worktree.path) if _exists(worktree) else None
        if checkout:
            _require_settled(checkout)
        self._require_mergeable(worktree, target, work)
        folder, place = self._path(worktree), self._path(target.checkout)
        steps = self._commit_steps(checkout, folder, work, message) if checkout and work else []
        source = f'"$({git_line(folder, "rev-parse", "HEAD")})"' if steps else str(worktree.head)
        # `git switch` also fails amid a merge of the user's, which `--abort` would discard.
        careful = () if target.checkout.branch == target.branch else ("--no-overwrite-ignore",)
        steps.append(git_line(place, "switch", "-q", *careful, target.branch or "--detach"))
        name = worktree.branch or Path(worktree.path).name
        merging = f"{git_line(place, 'merge', '-m', f'Merge {name}')} {source}"
        steps.append(f"{{ {merging} || {{ {git_line(place, 'merge', '--abort')}; false; }}; }}")
        return " && ".join(steps)

    def remove(self, worktree: Worktree, files: Files | None) -> str:
        """Return the command that removes a worktree, and the branch that claude made for it."""
        if any(Path(worktree.path) in Path(each.path).parents for each in self.worktrees):
            raise Obstacle("another worktree lies inside it")
        branch = worktree.claudes_branch
        is_shared = any(each.branch == branch for each in self.worktrees if each != worktree)
        tip = self._tip(branch) if branch and not is_shared else None
        self._require_kept([tip, worktree.head if worktree.is_detached else None])
        steps, force = [], []
        if files:
            self._require_no_files_lost(worktree, files)
            if files.uncommitted or files.submodules:  # git would refuse, so check in its place
                steps.append(_is_clean_test(self._path(worktree), files.uncommitted))
                force.append("--force")
        elif os.path.lexists(worktree.path) or (worktree.is_locked and not branch):
            raise Obstacle("its files cannot be checked")
        main = self._path(self._main)
        path = self._path(worktree) if main == "." else worktree.path
        if worktree.is_locked:
            steps.append(git_line(main, "worktree", "unlock", path))
        steps.append(git_line(main, "worktree", "remove", *force, path))
        if tip:  # `git branch -d` would refuse unless the current branch has these commits
            steps.append(git_line(main, "update-ref", "-d", f"refs/heads/{branch}", tip[:12]))
        return " && ".join(steps)

    def _require_mergeable(
        self, worktree: Worktree, target: Target, work: Collection[bytes]
    ) -> None:
        into, head = target.checkout, worktree.head or ""
        if into.is_bare or not _exists(into) or (target.branch or "").startswith("-"):
            raise Obstacle(f"the branch {target.branch} is checked out nowhere")
        if into.is_detached and target.branch:
            self._require_kept([into.head], f"{into.path} has a detached HEAD with", main=False)
        if not (fork := self._git.merge_base(head, target.commit)):
            raise Obstacle(f"it shares no commit with {target.branch or into.path}")
        differences = "diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", fork, head
        added = self._git.git(*differences).split(b"\0")[:-1]
        start = _records(self.checkout_at(worktree.path)).start(None) if _exists(worktree) else None
        given = set(start.omitted if start else ()).intersection(map(os.fsdecode, added))
        if secrets := sorted(name for name in given if self._is_secret(Path(worktree.path, name))):
            raise Obstacle(f"its commits add {listing(secrets)}, which the work did not make")
        if ignored := _ignored_in_the_way(self.checkout_at(into.path), [*added, *work]):
            raise Obstacle(f"it would overwrite {_named(ignored)}, ignored in {into.path}")

    def _commit_steps(
        self, checkout: Checkout, folder: str, work: Collection[bytes], message: str
    ) -> list[str]:
        """Return commands that commit these files and no others, and that can run twice."""
        staging = "diff-index", "--cached", "-z", "--name-only", "--ignore-submodules=dirty", "HEAD"
        staged = checkout.git(*staging, "--").split(b"\0")[:-1]
        gone = {path for path in work if not is_file_or_submodule(checkout.root, path)}
        commands = [
            (("reset", "-q"), pathspecs(set(staged).difference(work))),
            (("rm", "-qf", "--cached", "--sparse", "--ignore-unmatch"), pathspecs(gone)),
            (("add", "-f", "--sparse"), pathspecs(set(work) - gone)),
        ]
        if len(work) > _MOST_NAMED_PATHS:
            others = files_of(checkout, self._environ).uncommitted.keys() - work
            if len(others) < len(work):
                commands[1:] = [(("add", "-A", "--sparse"), [".", *_excluding(others)])]
        steps = [git_line(folder, *words, "--", *paths) for words, paths in commands if paths]
        is_done = git_line(folder, "diff", "--cached", "--quiet")
        return [*steps, f"{{ {is_done} || {git_line(folder, 'commit', '-qm', message)}; }}"]

    def _require_kept(
        self, tips: list[str | None], subject: str = "it has", main: bool = True
    ) -> None:
        """Raise if the tips have commits that no lasting ref has. Claude's branches do not last."""
        lasting = [f"--exclude={CLAUDES_BRANCH_PREFIX}*", "--branches", "--remotes", "--tags"]
        lasting += [self._main.head] if main and self._main.head else []
        if any(tips) and (commits := self._git.commits(*filter(None, tips), "--not", *lasting)):
            raise Obstacle(f"{subject} {counted(len(commits), 'unmerged commit')}")

    def _require_no_files_lost(self, worktree: Worktree, files: Files) -> None:
        root, checkout = Path(worktree.path), self.checkout_at(worktree.path)
        _require_settled(checkout)
        if work := files.uncommitted.keys() - self._by_products(worktree, files.uncommitted):
            raise Obstacle(f"it has uncommitted files: {_named(work)}")
        # In a worktree of claude's, an ignored folder is taken for build output.
        ignored = {p for p in files.ignored if not (worktree.claudes_branch and p.endswith(b"/"))}
        ignored -= self._by_products(worktree, ignored)
        if own := [
            path for path in ignored if not _is_dispensable(root, Path(self._main.path), path)
        ]:
            raise Obstacle(f"it has ignored files: {_named(own)}")
        git_folder = checkout.git_folder or root
        if checkout.git("for-each-ref", "refs/worktree", "refs/rewritten"):
            raise Obstacle("it has refs of its own")
        private = Records(git_folder).sandbox()
        for name, commit in private.refs.items() if private else ():
            self._require_kept([commit], f"its sandbox's {name}, at {commit[:12]}, has")
        if (git_folder / "modules").exists() and not files.submodules:
            raise Obstacle("it has the history of a submodule")
        for path in map(os.fsdecode, files.submodules):
            if self._has_own_commits(root / path, Path(self._main.path, path)):
                raise Obstacle(f"its submodule {path.rstrip('/')} has unmerged commits")

    def _has_own_commits(self, submodule: Path, original: Path) -> bool:
        """Return whether a submodule has commits that neither a remote nor `original` has."""
        commits = self.checkout_at(submodule).commits("--all", "--not", "--remotes", "--tags")
        if not (commits and (original / ".git").exists()):
            return bool(commits)
        return len(self.checkout_at(original).commits("--no-walk", *commits)) < len(commits)

    def _by_products(self, worktree: Worktree, paths: Collection[bytes]) -> set[bytes]:
        """Return the files that were last written during a run, and are not part of its work."""
        records, root = _records(self.checkout_at(worktree.path)), Path(worktree.path)
        record, start = records.worktree(), records.start(None)
        work = set(map(os.fsencode, start.paths or ())) if start else set()
        return {
            path
            for path in paths
            if record and path not in work and not path.endswith(b"/")
            if any(began <= change_time(root, path) <= ended for began, ended in record.periods)
        }

    def _default_branch(self, checkout: Worktree) -> str | None:
        """Return a checkout's branch, or the one that a bare repository's HEAD names."""
        return self._git.main_branch() if checkout.is_bare else checkout.branch

    def _tip(self, branch: str) -> str | None:
        return self._git.commit(f"refs/heads/{branch}")

    def _refs(self, fields: str, *conditions: str) -> list[str]:
        listed = self._git.git("for-each-ref", f"--format={fields}", *conditions)
        return os.fsdecode(listed).split("\n")[:-1]

    def _path(self, worktree: Worktree) -> str:
        path = Path(worktree.path)
        if not (self._here and path.is_relative_to(self._here)):
            return worktree.path
        relative = str(path.relative_to(self._here))
        return worktree.path if relative.startswith("-") else relative


def is_file_or_submodule(root: Path, path: bytes) -> bool:
    """Return whether git could add this very path. It adds no folder, and nothing behind a link."""
    file = root / os.fsdecode(path)
    is_behind_link = any((root / os.fsdecode(each)).is_symlink() for each in parent_folders(path))
    return not is_behind_link and (file.is_symlink() or file.is_file() or (file / ".git").exists())


def _exists(worktree: Worktree) -> bool:
    return os.path.exists(Path(worktree.path, ".git"))


def _records(checkout: Checkout) -> Records:
    return Records(checkout.git_folder or checkout.root)


def _require_settled(checkout: Checkout) -> None:
    if operation := checkout.operation():
        raise Obstacle(f"a {operation} is unfinished there")
    if conflicts := checkout.conflicts():
        raise Obstacle(f"it has conflicts in {_named(conflicts)}")


def _ignored_in_the_way(checkout: Checkout, added: Collection[bytes]) -> list[bytes]:
    """Return the ignored files that adding these paths would replace, as git does unasked."""
    root = checkout.root
    folders = {folder.rstrip(b"/") for path in added for folder in parent_folders(path)}
    taken = [path for path in folders if is_file_or_submodule(root, path)]
    taken += [path for path in added if os.path.lexists(root / os.fsdecode(path))]
    if not taken:
        return []
    try:
        names = nul_ended(b"./" + path for path in taken)
        listed = checkout.git("check-ignore", "-z", "--stdin", stdin=names)
    except GitError:  # it fails if none is ignored
        return []
    return [path.removeprefix(b"./") for path in listed.split(b"\0")[:-1]]


def _is_clean_test(folder: str, by_products: Collection[bytes]) -> str:
    """Return a command that fails if the worktree has gained work since it was listed."""
    if len(by_products) > _MOST_NAMED_PATHS:
        by_products = {path.partition(b"/")[0] for path in by_products}
    only = ("--", *_excluding(by_products)) if by_products else ()
    return f'test -z "$({git_line(folder, "status", "--porcelain", "-uall", *only)})"'


def _excluding(paths: Collection[bytes]) -> list[str]:
    return [f":(exclude,literal){os.fsdecode(path)}" for path in sorted(paths)]


def _is_dispensable(root: Path, original: Path, path: bytes) -> bool:
    """Return whether a path is a link, an empty folder, or a copy of its namesake in `original`."""
    file, other = root / os.fsdecode(path), original / os.fsdecode(path)
    if file.is_dir() and not file.is_symlink():
        return not any(names for _, _, names in os.walk(file))
    return file.is_symlink() or have_same_bytes(file, other)


def _named(paths: Collection[bytes]) -> str:
    return listing([path.decode(errors="backslashreplace") for path in sorted(paths)], 3)
