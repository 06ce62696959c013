"""Decide whether a project's files are the user's own, trusted, or a stranger's."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from roba.config.foreign_git import automatic_hooks, command_settings
from roba.config.pool import Pool
from roba.config.project import Project
from roba.config.source import Source
from roba.system.files import real
from roba.system.git import GitError, find_root, git, without_git_variables
from roba.text import one_line

_CHANGES_SHOWN = 10


class Trust(NamedTuple):
    """The trust state of a project, with the reason and the files that it affects."""

    state: str
    """`own`, `trusted` or `untrusted`."""
    reason: str
    files: Project
    untrusted_files: frozenset[Path] = frozenset()
    spares_untracked: bool = False
    """Whether, in this untrusted project, a file that git does not track is the user's own."""
    changes: tuple[str, ...] = ()
    """The powers that have changed since `roba trust` approved the project."""
    git_commands: tuple[tuple[Path, str], ...] = ()
    """The file and key of each command in a git folder that came with the project."""

    @property
    def project(self) -> Path:
        return self.files.root

    @property
    def untrusted(self) -> bool:
        return self.state == "untrusted"

    def refusal(self) -> str:
        """Say that the project is not trusted, with what has changed if it once was."""
        if not self.changes:
            return f"{self.project} is not trusted"
        shown = [one_line(change, 160) for change in self.changes[:_CHANGES_SHOWN]]
        if rest := len(self.changes) - len(shown):
            shown.append(f"and {rest} more")
        return (
            f"{self.project} is not trusted any more, since its powers have changed "
            f"after `roba trust` ({'; '.join(shown)})"
        )

    def distrusts(self, source: Source) -> bool:
        """Tell whether an untrusted file holds a value, or brought its table into the run."""
        return any(link.file in self.untrusted_files for link in source.chain)

    def owns(self, file: Path, environ: Mapping[str, str]) -> bool:
        """Tell whether a file in `.claude` is the user's own, in an untrusted project.

        If the folder is a link or a submodule, what counts is whether git tracks the folder.
        """
        folder, root = file.parent, find_root(file.parents[1])
        is_plain = not (folder.is_symlink() or os.path.lexists(folder / ".git"))
        with contextlib.suppress(GitError):
            if self.spares_untracked and root:
                return not is_tracked(file if is_plain else folder, root, environ)
        return False


def assess_trust(
    pool: Pool, granted: bool | None, environ: Mapping[str, str], worktree: str = ""
) -> Trust:
    """Decide whether the project is trusted.

    `granted` is what the command line or the environment said, if anything, and `worktree` is the
    name of the worktree that the run will enter.
    """
    project = Project(pool.cwd, pool, environ)
    if granted:
        return Trust("trusted", "--trust or ROBA_TRUST", project)
    every_file = frozenset(pool.project_files())
    try:
        if granted is False:
            trust = Trust("untrusted", "--no-trust or ROBA_TRUST", project, every_file)
        elif (changes := _changes_since_trust(project, pool, environ, worktree)) == []:
            return Trust("trusted", f"listed in {pool.user_file}", project)
        else:
            trust = _trust_by_origin(project, pool, environ)
            if changes and trust.untrusted:
                reason = "its powers have changed since `roba trust`"
                trust = trust._replace(reason=reason, changes=tuple(changes))
    except GitError as error:
        trust = Trust("untrusted", str(error), project, every_file)
    if not trust.untrusted:
        return trust
    return trust._replace(git_commands=tuple(_git_commands(project, pool.cwd, environ)))


def _changes_since_trust(
    project: Project, pool: Pool, environ: Mapping[str, str], worktree: str = ""
) -> list[str] | None:
    """Return what the user has not approved. None if the user file does not list the project."""
    listable = listable_folders(project)
    entries = [
        (each, entry) for each in listable for entry in pool.trusted() if covers(entry, each)
    ]
    if not entries:
        return None
    if any(pool.approved_powers(entry) is None for _, entry in entries):
        return []
    from roba.config.powers.inventory import unapproved
    from roba.config.powers.search import take_inventory

    listed, entry = entries[0]
    approved = pool.approved_powers(entry) or []
    loaded = [project] if listed == project.root else [Project(listed, pool, environ)]
    if project.index and listed != project.root:  # claude reads a worktree and its checkout
        loaded.append(project)
    changes = [
        change
        for each in loaded
        for change in unapproved(take_inventory(each, pool, environ), approved)
    ]
    entered = checkout_of(project.root) / ".claude/worktrees" / worktree
    is_entered = worktree and os.path.lexists(entered / ".git")
    if is_entered and _changes_since_trust(Project(entered, pool, environ), pool, environ):
        changes.append(f"the worktree differs, so run `roba trust` in {entered}")
    return list(dict.fromkeys(changes))


def _trust_by_origin(project: Project, pool: Pool, environ: Mapping[str, str]) -> Trust:
    """Judge a project that the user has not approved, by where its files came from."""
    if not project.index:
        origin = "a folder outside any repository"
    elif project.unpacked_git:
        origin = "an unpacked or copied repository"
    elif _git(project.root, environ, "remote"):
        origin = "a clone"
    else:
        return Trust("own", "a repository without a remote", project)
    foreign = frozenset(filter(project.brings, pool.project_files()))
    if not (project.index or foreign) and real(project.root) in project.own_folders:
        return Trust("own", "your own folder", project)
    reason = f"{origin} that `roba trust` has not approved"
    return Trust("untrusted", reason, project, foreign, project.spares_untracked)


def _git_commands(
    project: Project, cwd: Path, environ: Mapping[str, str]
) -> Iterator[tuple[Path, str]]:
    """Yield the file and key of each command that a foreign git folder would run."""
    with contextlib.suppress(GitError):  # git runs no command from a config that it cannot read
        for folder in project.foreign_git_folders(cwd):
            yield from ((hook.parent, hook.name) for hook in automatic_hooks(folder))
            yield from ((file, key) for file, key, _ in command_settings(folder, environ))


def is_tracked(file: Path, root: Path, environ: Mapping[str, str]) -> bool:
    """Tell whether git tracks a file, in any letter case."""
    # Where the file system ignores case, a tracked ROBA.TOML is found as roba.toml.
    pathspec = f":(icase,literal){file.relative_to(root)}"
    return bool(_git(root, environ, "-c", "core.fsmonitor=", "ls-files", "--", pathspec))


def _git(root: Path, environ: Mapping[str, str], *arguments: str) -> str:
    return git(root, *arguments, environ=without_git_variables(environ))


def checkout_of(project: Path) -> Path:
    """Return the checkout from which `-w` made this worktree, or else the project itself."""
    checkout, is_inside, _ = str(project).partition("/.claude/worktrees/")
    # Only the repository's own record counts: a folder there can claim to be anything.
    records = Path(checkout).glob(".git/worktrees/*/gitdir") if is_inside else ()
    for record in records:
        with contextlib.suppress(OSError):
            named = record.parent / os.fsdecode(record.read_bytes().strip())
            if real(named) == project / ".git" and named.is_file():
                return Path(checkout)
    return project


def listable_folders(project: Project) -> list[Path]:
    """Return the folders whose entry in `trusted` would cover a project, nearest first."""
    root = project.root
    if project.index:
        return [root, checkout_of(root)]
    # Outside a repository any folder above may be the project's top, short of the home folder.
    above = (
        f for f in root.parents if not any(own.is_relative_to(f) for own in project.own_folders)
    )
    return [root, *above]


def covers(pattern: str, project: Path) -> bool:
    """Tell whether an entry of `trusted` matches a project. Only `**` crosses folders."""
    wanted = Path(os.path.expanduser(pattern))
    if not wanted.is_absolute():
        return False
    wanted = real(wanted)
    same_depth = len(wanted.parts) == len(project.parts)
    matches = fnmatchcase(str(project), str(wanted)) and (same_depth or "**" in pattern)
    return matches or wanted == project
