"""Turn a policy and the files on disk into a layout."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from roba.errors import PolicyError
from roba.policy.paths import PROTECTED_NAMES
from roba.policy.policy import Policy
from roba.sandbox import caches, credentials, guards, home_folder, toolchains, workspaces
from roba.sandbox.grants import Grants
from roba.sandbox.layout import Access, Layout
from roba.sandbox.programs.watch import FolderIndex
from roba.sandbox.repository import (
    CommittedText,
    Repository,
    carry_over_config,
    copy_submodule_configs,
    hide_from_git,
    repository_of,
)
from roba.sandbox.secret_files import SecretFiles
from roba.system.files import real
from roba.system.scratch import temporary_root

_PASSED_ON = re.compile(
    r"PATH|USER|LOGNAME|TERM|LANG|LANGUAGE|LC_\w+|TZ|CI|NO_COLOR|VIRTUAL_ENV|CONDA_PREFIX"
    r"|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)|XDG_(CACHE|DATA|STATE)_HOME"
    r"|(JAVA|CARGO|RUSTUP|PNPM|VOLTA|GEM|COREPACK|PRE_COMMIT)_HOME|(PYENV|RBENV)_(ROOT|VERSION)"
    r"|GO(ROOT|PATH|CACHE|MODCACHE|FLAGS|PROXY|PRIVATE|TOOLCHAIN)|RUSTUP_TOOLCHAIN"
    r"|(UV|PIP|POETRY)_CACHE_DIR|UV_(PYTHON_INSTALL|TOOL)_DIR|POETRY_VIRTUALENVS_\w+"
    r"|(UV|PIP)_(EXTRA_)?INDEX_URL|UV_DEFAULT_INDEX|(?i:npm_config_(registry|cache|store_dir))"
    r"|(NVM|SDKMAN|DENO|MISE_DATA|ASDF_DATA|HATCH_DATA|BUN_INSTALL_CACHE)_DIR|BUN_INSTALL"
    r"|(GRADLE_USER|WORKON|MAVEN)_HOME|YARN_(CACHE|GLOBAL)_FOLDER|NUGET_PACKAGES"
    r"|PLAYWRIGHT_BROWSERS_PATH|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE"
)
_OFFLINE = {"UV_OFFLINE": "1", "npm_config_prefer_offline": "true"}
"""With no host to ask, these tools must take what is in their caches as it is."""
_UNSIGNED = {"GIT_CONFIG_PARAMETERS": "'commit.gpgsign=false' 'tag.gpgsign=false'"}
_CLAUDES_SETTINGS = (".mcp.json", ".claude/settings.local.json")
_CLAUDES_CODE = ("settings.json", "hooks", "skills", "agents", "commands", "plugins", "CLAUDE.md")


class Survey:
    """What roba finds out about a run's folders, and the layout that follows from it."""

    def __init__(
        self, policy: Policy, grants: Grants, environ: Mapping[str, str], safe_path: str, own: Path
    ) -> None:
        """`safe_path` is where git is looked for, and `own` is the run's own folder."""
        self._policy, self._grants, self._environ, self._own = policy, grants, environ, own
        self._for_git = {**environ, "PATH": safe_path}
        self._folders = [folder.path for folder in policy.folders]
        self.layout = layout = Layout(policy.cwd, policy.home, bool(grants.sandbox))
        self.repositories = _repositories(policy, self._for_git)
        self._roots = [repository.root for repository in self.repositories]
        self._git_folders = list(
            dict.fromkeys(folder for r in self.repositories for folder in (r.common, r.own))
        )
        settings = credentials.expand(credentials.MASKED_SETTINGS, layout.home, environ)
        configs = (folder / "config" for folder in self._git_folders)
        claudes = (root / name for root in {policy.cwd, *self._roots} for name in _CLAUDES_SETTINGS)
        committed = CommittedText(policy.cwd, self._for_git)
        self.secrets = SecretFiles(policy, [*settings, *configs, *claudes], committed)
        self.index = FolderIndex(home_folder.hidden_entries(layout.home))
        self.found: list[Path] = []
        """The files in the project that have protected names."""
        self._marks: set[str] = set()
        written = (real(path) for path, _ in grants.write)
        self._projects = [*self._folders, *(p for p in written if _is_project(p, policy))]
        self._scan()
        if layout.is_sandbox:
            self._lay_out_sandbox()
        else:
            self._lay_out_default()
        layout.variables |= caches.pnpm_variables(
            layout, (self._roots or self._folders)[0], environ
        )
        if layout.access(policy.cwd) is Access.DENIED:
            raise PolicyError(
                f"a Read denial covers all of {policy.cwd}, so no command could start there. "
                "Narrow it: the model cannot read outside the working folders anyway."
            )

    def _scan(self) -> None:
        """Look once at every file of the project."""
        for folder in dict.fromkeys(self._projects):
            entries = [] if str(folder) in self.index.times else list(self.index.add(str(folder)))
            self.secrets.notice(entries)
            self.found += (Path(e) for e in entries if e.name.casefold() in PROTECTED_NAMES)
            self._marks |= caches.MARKS.intersection(entry.name for entry in entries)
        # The rest of the repository can be read too, and so can the checkout of a worktree.
        around = FolderIndex([*self.index.skipped, *map(str, self._projects)])
        for root in () if self.layout.is_sandbox else {*self._roots, self._policy.checkout}:
            if root and str(root) not in self.index.times:
                entries = list(around.add(str(root)))
                self.secrets.notice(entries)
                if root in self._roots:
                    self.found += (Path(e) for e in entries if e.name in PROTECTED_NAMES)

    def _lay_out_sandbox(self) -> None:
        layout, grants, environ = self.layout, self._grants, self._environ
        read, write = [path for path, _ in grants.read], [path for path, _ in grants.write]
        (write if grants.writes_folders else read).extend([*self._folders, *self._git_folders])
        for path in write:
            layout.grant(path, Access.WRITE)
        for path in (*self._roots, *read):
            layout.show(path)
        project = [*self._roots, *project_folders(self._policy, grants)]
        toolchains.show_toolchains(layout, environ, project)
        environments = [*map(Path, self.index.skipped), *(root / ".venv" for root in self._roots)]
        toolchains.show_pythons(layout, filter(layout.shows, environments))
        caches.copy_caches(layout, environ)
        self._open_workspace()
        toolchains.show_pythons(layout, _cached_environments(layout))
        toolchains.copy_tool_settings(layout, environ)
        carry_over_config(layout, self._for_git)

        self._protect(self.found)
        for folder in self._git_folders:
            copy_submodule_configs(layout, folder, self._own)
        guards.apply_denials(layout, self._policy, self._granted())
        guards.hide_secrets(layout, self._policy, self._granted())
        protected = [path for path in self.found if path.name != ".git"]
        self._hide_from_git(protected if grants.writes_folders else [])

        passed = {k: v for k, v in environ.items() if _PASSED_ON.fullmatch(k)}
        layout.variables = {k: credentials.without_tokens(v) for k, v in passed.items()}
        layout.variables |= {"HOME": str(self._policy.home), "TMPDIR": "/tmp", "GIT_EDITOR": "true"}
        layout.variables |= {} if grants.hosts else _OFFLINE
        layout.variables |= _UNSIGNED if any(each.signs for each in self.repositories) else {}

    def _lay_out_default(self) -> None:
        layout, policy, grants = self.layout, self._policy, self._grants
        layout.grant(temporary_root(self._environ), Access.WRITE)
        if layout.home != layout.home.parent:
            layout.carve_out(layout.home)
        for root in filter(None, (policy.checkout, *self._roots)):
            if layout.access(root) is Access.WRITE:  # it lies in a temporary folder
                layout.places[root] = Access.READ
        for path in (*self._folders, *self._git_folders):
            layout.grant(path, Access.WRITE)
        self._open_workspace()
        if layout.access(layout.home) is Access.WRITE:
            home_folder.keep_start_up_files(layout, self._environ, self._folders)
        if grants.runs_code:
            caches.make_caches(layout.home, self._marks, self._environ)
        caches.grant_caches(layout, self._environ)
        for path, _ in grants.write:
            layout.grant(path, Access.WRITE)
        opened = [real(path) for path, _ in (*grants.read, *grants.write)]
        home_folder.hide_credentials(layout, self._environ, self._folders, opened, self._own)
        self.secrets.add_credentials(
            path for path in layout.credentials if layout.access(path.parent) is Access.WRITE
        )
        layout.carve_out(self._own)

        ignored = {
            path
            for repository in self.repositories
            for path in repository.ignored({each.parent for each in self.found}, self._for_git)
        }
        self._protect([path for path in self.found if path.parent not in ignored])
        guards.apply_denials(layout, _binding_programs(policy), self._granted())
        if not policy.secrets_are_lenient:
            guards.hide_secrets(layout, policy, self._granted())
        if claudes := grants.claudes_sandbox:
            layout.limits_network = True
            for path in filter(os.path.exists, claudes.unwritable):
                layout.restrict(real(path), Access.READ)
            for path in filter(os.path.exists, claudes.unreadable):
                layout.restrict(real(path), Access.DENIED)
        self._hide_from_git([])

    def _open_workspace(self) -> None:
        for root in self._roots[:1]:
            if self._grants.runs_code and self._grants.writes_folders:
                workspaces.make_build_folders(self._policy.cwd, root)
            workspaces.open_workspace(self.layout, root)
        if self._policy.checkout and self._grants.runs_code:
            workspaces.share_node_modules(self.layout, self._policy.checkout)

    def _protect(self, found: list[Path]) -> None:
        layout, policy = self.layout, self._policy
        for folder in dict.fromkeys(self._projects):
            if layout.access(folder) is Access.WRITE:
                guards.protect_folder(layout, folder, (p for p in found if folder in p.parents))
        for folder in self._git_folders:
            guards.protect_git_folder(layout, folder)
        for path in {*policy.protected, *map(policy.worktree_copy, policy.protected)}:
            if os.path.isdir(path / "projects"):  # claude's own folder, where it keeps its logs
                for name in _CLAUDES_CODE:
                    guards.protect(layout, path / name)
            elif not (policy.cwd.is_relative_to(path) or workspaces.is_installed(path, layout.cwd)):
                guards.protect(layout, path)
        workspaces.copy_husky_helper(layout, self._own)
        # git may be given the whole checkout, in a run that starts in a subfolder of it.
        for path in found if not layout.is_sandbox else ():
            if path.name != ".git" and not any(map(path.is_relative_to, self._projects)):
                layout.places.setdefault(real(path), Access.READ)

    def _granted(self) -> list[Path]:
        added = (real(path) for path, _ in (*self._grants.read, *self._grants.write))
        return [*self._roots, *self._folders, *added]

    def _hide_from_git(self, protected: list[Path]) -> None:
        denied = [path for path, access in self.layout.places.items() if access is Access.DENIED]
        for repository in self.repositories:
            hide_from_git(self.layout, repository, [*protected, *denied])


def project_folders(policy: Policy, grants: Grants) -> list[Path]:
    """Return the folders that may hold the model's work, of this run or an earlier one."""
    return [real(path) for path, _ in (*policy.folders, *grants.write)]


def require_confinable(policy: Policy, grants: Grants, environ: Mapping[str, str]) -> None:
    """Refuse a sandbox whose folders would hold the home folder, or the sandbox's own files."""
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
    """Return the repository round the working folder, and those that are added folders."""
    tops = [folder.path for folder in policy.folders[1:] if (folder.path / ".git").exists()]
    found = (repository_of(folder, environ) for folder in (policy.cwd, *tops))
    private = real(policy.home), temporary_root(environ)
    return [r for r in found if r and not any(path.is_relative_to(r.root) for path in private)]


def _is_project(folder: Path, policy: Policy) -> bool:
    """Return false for a cache, in which a package manager must be free to replace clones."""
    has_settings = any(os.path.lexists(folder / name) for name in PROTECTED_NAMES)
    return has_settings or policy.cwd.is_relative_to(folder)


def _binding_programs(policy: Policy) -> Policy:
    """Return the policy without the denials in claude's settings that are about the project.

    People write `Read(.env)` or `Read(build/**)` there for the model's eyes, and expect their tests
    to use those files as before.
    """

    def binds(pattern: str, layer: str) -> bool:
        return layer != "claude" or pattern.startswith(("~", "//"))

    return policy._replace(deny=[r for r in policy.deny if binds(r.pattern or "", r.source.layer)])


def _cached_environments(layout: Layout) -> list[Path]:
    """Return the virtual environments that poetry, pre-commit and the like keep in their caches."""
    copies = (path for path, access in layout.places.items() if access is Access.COPY)
    patterns = ("*/pyvenv.cfg", "virtualenvs/*/pyvenv.cfg", "repo*/py_env*/pyvenv.cfg")
    return [file.parent for path in copies for pattern in patterns for file in path.glob(pattern)]
