"""Whether a project's files are the user's own or a stranger's."""

import contextlib
import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from roba.config.pool import Pool, home_folder
from roba.config.source import Source
from roba.system.files import real
from roba.system.git import GitError, find_root, git, undirected


class Trust(NamedTuple):
    state: str
    """`own`, `trusted` or `untrusted`."""
    reason: str
    project: Path
    untrusted_files: frozenset[Path] = frozenset()
    spares_untracked: bool = False
    """Whether, in this untrusted project, a file that git does not track is the user's own."""

    @property
    def untrusted(self) -> bool:
        return self.state == "untrusted"

    def distrusts(self, source: Source) -> bool:
        """Whether an untrusted file holds the value, or brought its table into the run."""
        return any(link.file in self.untrusted_files for link in source.chain)

    def owns(self, file: Path, environ: Mapping[str, str]) -> bool:
        """For a file in `.claude`, which a clone may bring as a link or as a submodule."""
        folder, root = file.parent, find_root(file.parents[1])
        is_plain = not (folder.is_symlink() or os.path.lexists(folder / ".git"))
        with contextlib.suppress(GitError):
            if self.spares_untracked and root:
                return not is_tracked(file if is_plain else folder, root, environ)
        return False


def assess_trust(pool: Pool, granted: bool | None, environ: Mapping[str, str]) -> Trust:
    """`granted` is what the command line or the environment said, if anything."""
    project, files = pool.root or pool.cwd, pool.project_files()
    if granted is False:
        return Trust("untrusted", "--no-trust or ROBA_TRUST", project, frozenset(files))
    if granted:
        return Trust("trusted", "--trust or ROBA_TRUST", project)
    if any(trusts(pattern, project) for pattern in pool.trusted()):
        return Trust("trusted", f"listed in {pool.user_file}", project)
    marker = project / ".git"
    if not (marker.is_file() or (marker / "HEAD").exists()):
        own = {real(home_folder(environ)), real(pool.user_file.parent)}
        foreign = frozenset(file for file in files if file.parent not in own)
        if real(project) in own and not foreign:
            return Trust("own", "your own folder", project)
        reason = "a folder that is no repository, and that `roba trust` has not approved"
        return Trust("untrusted", reason, project, foreign)
    try:
        if not _git(project, environ, "remote"):
            return Trust("own", "a repository without a remote", project)
        tracked = frozenset(file for file in files if is_tracked(file, project, environ))
    except GitError as error:
        return Trust("untrusted", str(error), project, frozenset(files))
    return Trust("untrusted", "a clone that `roba trust` has not approved", project, tracked, True)


def is_tracked(file: Path, root: Path, environ: Mapping[str, str]) -> bool:
    # Where the file system ignores case, a tracked ROBA.TOML is found as roba.toml.
    pathspec = f":(icase,literal){file.relative_to(root)}"
    return bool(_git(root, environ, "ls-files", "--", pathspec))


def _git(root: Path, environ: Mapping[str, str], *arguments: str) -> str:
    return git(root, *arguments, environ=undirected(environ))


def checkout_of(project: Path) -> Path:
    """The repository in which `-w` made this worktree. Any other project is its own checkout."""
    checkout, is_inside, _ = str(project).partition("/.claude/worktrees/")
    # Only the repository's own record counts: a folder there can claim to be anything.
    records = Path(checkout).glob(".git/worktrees/*/gitdir") if is_inside else ()
    for record in records:
        with contextlib.suppress(OSError):
            named = record.parent / os.fsdecode(record.read_bytes().strip())
            if real(named) == project / ".git" and named.is_file():
                return Path(checkout)
    return project


def trusts(pattern: str, project: Path) -> bool:
    return covers(pattern, project) or covers(pattern, checkout_of(project))


def covers(pattern: str, project: Path) -> bool:
    """`*` stays within one folder name, and `**` does not."""
    wanted = Path(os.path.expanduser(pattern))
    if not wanted.is_absolute():
        return False
    wanted = real(wanted)
    same_depth = len(wanted.parts) == len(project.parts)
    matches = fnmatchcase(str(project), str(wanted)) and (same_depth or "**" in pattern)
    return matches or wanted == project
