"""From a policy and the files that are there to a layout."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from roba.errors import PolicyError
from roba.policy.paths import PROTECTED_NAMES
from roba.policy.policy import Policy
from roba.sandbox import guards
from roba.sandbox.grants import Grants
from roba.sandbox.layout import Access, Layout
from roba.sandbox.repository import Repository, carry_over_config, hide_from_git, repository_of
from roba.sandbox.toolchains import show_toolchains
from roba.system.files import real
from roba.system.scratch import temporary_root

_PASSED_ON = re.compile(
    r"PATH|USER|LOGNAME|TERM|LANG|LANGUAGE|LC_\w+|TZ|CI|NO_COLOR|VIRTUAL_ENV"
    r"|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)"
)


def survey(policy: Policy, grants: Grants, environ: Mapping[str, str], safe_path: str) -> Layout:
    """`safe_path` is where git is looked for."""
    for_git = {**environ, "PATH": safe_path}
    layout = Layout(policy.cwd, policy.home)
    folders = [folder.path for folder in policy.folders]
    repositories = _repositories(policy, for_git)
    roots = [repository.root for repository in repositories]
    git_folders = list(dict.fromkeys(f for each in repositories for f in (each.common, each.own)))
    read, write = [path for path, _ in grants.read], [path for path, _ in grants.write]
    (write if grants.writes_folders else read).extend([*folders, *git_folders])
    for path in write:
        layout.grant(path, Access.WRITE)
    for path in (*roots, *read):
        layout.show(path)
    show_toolchains(layout, environ, [*roots, *project_folders(policy, grants)])

    written = (real(path) for path, _ in grants.write)
    projects = dict.fromkeys([*folders, *(path for path in written if _is_project(path, policy))])
    protected = [path for folder in projects for path in _protect_folder(layout, folder)]
    for folder in git_folders:
        guards.protect_git_folder(layout, folder)
    for path in policy.protected:
        if not policy.cwd.is_relative_to(path):
            guards.protect(layout, path)
    named = [*roots, *folders, *(real(path) for path, _ in (*grants.read, *grants.write))]
    guards.apply_denials(layout, policy, named)
    guards.hide_secrets(layout, policy, named)
    if layout.access(policy.cwd) is Access.DENIED:
        raise PolicyError(
            f"a Read denial covers all of {policy.cwd}, so no command could start there. "
            "Narrow it: the sandbox hides what is outside the working folders anyway."
        )

    denied = [path for path, access in layout.places.items() if access is Access.DENIED]
    for repository in repositories:
        hide_from_git(layout, repository, [*protected, *denied])
    carry_over_config(layout, for_git)
    layout.variables = _variables(policy, grants, environ)
    return layout


def project_folders(policy: Policy, grants: Grants) -> list[Path]:
    """Those that may hold the model's work, of this run or an earlier one."""
    return [real(path) for path, _ in (*policy.folders, *grants.write)]


def require_confinable(policy: Policy, grants: Grants, environ: Mapping[str, str]) -> None:
    writable = project_folders(policy, grants)
    for folder in writable:
        if real(policy.home).is_relative_to(folder):
            raise PolicyError(
                f"{folder} holds your home folder, so the sandbox would keep nothing from the "
                "model. Use a folder below it."
            )
    for folder in (*writable, *(real(path) for path, _ in grants.read)):
        if temporary_root(environ).is_relative_to(folder):
            raise PolicyError(
                f"{folder} holds the temporary folder, in which the sandbox keeps its own files. "
                "Use a folder below it, or set TMPDIR to one outside it."
            )


def _repositories(policy: Policy, environ: Mapping[str, str]) -> list[Repository]:
    """Git needs the whole of the one round the working folder, or it sees the rest as deleted."""
    tops = [folder.path for folder in policy.folders[1:] if (folder.path / ".git").exists()]
    found = (repository_of(folder, environ) for folder in (policy.cwd, *tops))
    private = real(policy.home), temporary_root(environ)
    return [r for r in found if r and not any(path.is_relative_to(r.root) for path in private)]


def _is_project(folder: Path, policy: Policy) -> bool:
    """A cache is none, and a package manager must be free to replace the clones in it."""
    has_settings = any(os.path.lexists(folder / name) for name in PROTECTED_NAMES)
    return has_settings or policy.cwd.is_relative_to(folder)


def _protect_folder(layout: Layout, folder: Path) -> list[Path]:
    return guards.protect_folder(layout, folder) if layout.access(folder) is Access.WRITE else []


def _variables(policy: Policy, grants: Grants, environ: Mapping[str, str]) -> dict[str, str]:
    own = {"HOME": str(policy.home), "TMPDIR": "/tmp", "GIT_EDITOR": "true"}
    named = {name for name, _ in grants.env}
    return own | {k: v for k, v in environ.items() if k in named or _PASSED_ON.fullmatch(k)}
