"""Whether a project's files are the user's own or a stranger's."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from roba.config.pool import Pool
from roba.config.source import Source
from roba.system.files import real
from roba.system.git import GitError, git

# Inside a git hook these name another repository or index than the one being judged.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS")


class Trust(NamedTuple):
    state: str
    """`own`, `trusted` or `untrusted`."""
    reason: str
    project: Path
    untrusted_files: frozenset[Path] = frozenset()

    @property
    def untrusted(self) -> bool:
        return self.state == "untrusted"

    def distrusts(self, source: Source) -> bool:
        """Whether an untrusted file holds the value, or brought its table into the run."""
        return any(link.file in self.untrusted_files for link in source.chain)


def assess_trust(pool: Pool, granted: bool | None, environ: Mapping[str, str]) -> Trust:
    """`granted` is what the command line or the environment said, if anything."""
    project, files = pool.root or pool.cwd, pool.project_files()
    if granted is False:
        return Trust("untrusted", "--no-trust or ROBA_TRUST", project, frozenset(files))
    if granted:
        return Trust("trusted", "--trust or ROBA_TRUST", project)
    if any(covers(pattern, project) for pattern in pool.trusted()):
        return Trust("trusted", f"listed in {pool.user_file}", project)
    marker = project / ".git"
    if not (marker.is_file() or (marker / "HEAD").exists()):
        # The pool then reaches up to `/`, through folders such as /tmp where anyone can write.
        owners = {0, os.geteuid(), project.stat().st_uid}
        if foreign := frozenset(file for file in files if file.lstat().st_uid not in owners):
            return Trust("untrusted", f"{min(foreign)} belongs to another user", project, foreign)
        return Trust("own", "not a git repository", project)
    environ = {name: value for name, value in environ.items() if name not in _REDIRECTIONS}
    try:
        if not git(project, "remote", environ=environ):
            return Trust("own", "a repository without a remote", project)
        tracked = frozenset(file for file in files if _is_tracked(file, project, environ))
    except GitError as error:
        return Trust("untrusted", str(error), project, frozenset(files))
    return Trust("untrusted", "a clone that `roba trust` has not approved", project, tracked)


def _is_tracked(file: Path, root: Path, environ: Mapping[str, str]) -> bool:
    # Where the file system ignores case, a tracked ROBA.TOML is found as roba.toml.
    pathspec = f":(icase,literal){file.relative_to(root)}"
    return bool(git(root, "ls-files", "--", pathspec, environ=environ))


def covers(pattern: str, project: Path) -> bool:
    """`*` stays within one folder name, and `**` does not."""
    wanted = Path(os.path.expanduser(pattern))
    if not wanted.is_absolute():
        return False
    wanted = real(wanted)
    same_depth = len(wanted.parts) == len(project.parts)
    matches = fnmatchcase(str(project), str(wanted)) and (same_depth or "**" in pattern)
    return matches or wanted == project
