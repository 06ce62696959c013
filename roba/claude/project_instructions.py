"""Load an untrusted project's `CLAUDE.md` and rules, which claude skips with its settings."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from roba.claude.settings_files import Route, SettingsFile, config_folder
from roba.config.pool import folders_down_to
from roba.config.resolve import Config
from roba.config.trust import checkout_of, is_tracked
from roba.errors import ConfigError
from roba.system.files import MIB, read_text, real
from roba.system.git import GitError, find_root

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_PATHS = re.compile(r"^paths:(.*(?:\n[ \t-].*)*)", re.MULTILINE)
_GLOB = re.compile(r"""(?:\{[^{}\n]*\}|[^,\n"'])+""")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#\\\0])+)")
_SHARED, _LOCAL = ("CLAUDE.md", ".claude/CLAUDE.md"), "CLAUDE.local.md"
_IMPORT_HOPS = 4
_LIMIT = MIB


class InstructionFile(NamedTuple):
    """A parsed `CLAUDE.md` or rule file."""

    text: str
    imports: list[str]
    paths: list[str]
    """The globs of the files that a rule applies to. An empty list means every file."""


def parse_instructions(text: str) -> InstructionFile:
    """Split a file as claude does: its text without comments, its `@imports` and its `paths`."""
    front_matter = _FRONT_MATTER.match(text)
    text = text[front_matter.end() :] if front_matter else text
    paths = _paths(front_matter[1] or "") if front_matter else []
    if "@" not in text and "<!--" not in text:
        return InstructionFile(text.strip(), [], paths)
    from markdown_it import MarkdownIt

    lines, prose = text.split("\n"), []
    for block in reversed(MarkdownIt().parse(text)):
        prose += [each.content for each in reversed(block.children or []) if each.type == "text"]
        if block.type == "html_block" and block.map and block.content.lstrip().startswith("<!--"):
            prose.append(rest := _COMMENT.sub("", block.content))
            lines[slice(*block.map)] = [rest.rstrip("\n")]
    imports = [name.replace("\\ ", " ") for name in _IMPORT.findall("\n".join(reversed(prose)))]
    return InstructionFile("\n".join(lines).strip(), imports, paths)


def _paths(front_matter: str) -> list[str]:
    """Return the globs under `paths`. YAML is not used, since it refuses a bare `**/*.ts`."""
    value = found[1].strip() if (found := _PATHS.search(front_matter)) else ""
    value = re.sub(r"(?ms)^\s*- |\s#[^\n]*", "\n", re.sub(r"(?s)^\[(.*)\]$", r"\1", value))
    globs = [glob.strip() for glob in _GLOB.findall(value) if glob.strip()]
    return [] if globs == ["**"] else globs


def matches(path: Path, globs: Sequence[str]) -> bool:
    """Return whether the path matches one of the globs."""
    if not globs:
        return False
    from wcmatch import glob

    try:
        return glob.globmatch(path, globs, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB)
    except Exception:  # its error for too many braces is not public
        return False


def covers(globs: Sequence[str], relative: Path) -> bool:
    """Return whether a glob covers the path, by the rules of `.gitignore`.

    A bare name matches at any depth, and a folder matches all that is in it.
    """
    names = (glob.rstrip("/") for glob in globs)
    anchored = [name.lstrip("/") if "/" in name else f"**/{name}" for name in names]
    return matches(relative, [*anchored, *(f"{name}/**" for name in anchored)])


class ProjectInstructions:
    """Loads the instructions of the working folder and those above it, and later of files read."""

    def __init__(
        self,
        config: Config,
        files: Sequence[SettingsFile],
        may_read: Callable[[Path], bool],
        warn: Callable[[str], None],
    ) -> None:
        self._config, self._may_read, self._warn = (
            config,
            may_read,
            cache(warn),
        )  # each warning once
        self._cwd, self._project = config.settings.cwd, config.trust.project
        self._settings = [file for file in files if file.route != Route.ELSEWHERE]
        self._users = real(config_folder(config.environ))
        self._seen: set[Path] = set()
        self._room = _LIMIT
        self._sections: list[tuple[Path, list[str], str]] = []
        """Each text, with its folder and the globs of the files that it applies to."""
        folders = folders_down_to(self._cwd, None)
        own = (folder / name for folder in folders for name in (*_SHARED, _LOCAL))
        has_own = any(os.path.isfile(file) and not self._is_users(file) for file in own)
        self._shared = _SHARED if has_own else ("AGENTS.md",)
        self._visited: set[Path] = set()
        self._visit(folders)
        self.at_start = "\n\n".join(text for _, paths, text in self._sections if not paths)
        self._sections = [section for section in self._sections if section[1]]
        self._told: dict[str, set[str]] = defaultdict(set)

    def after_reading(self, file: Path, reader: str) -> str:
        """Return the instructions that apply to `file` and that the agent `reader` has not had."""
        worktree = rf"^({re.escape(str(self._project))})/\.claude/worktrees/[^/]+"
        file = Path(re.sub(worktree, r"\1", str(real(file))))
        self._visit(folders_down_to(file.parent, self._cwd))
        due = [
            text
            for folder, paths, text in self._sections
            if file.is_relative_to(folder) and text not in self._told[reader]
            if not paths or covers(paths, file.relative_to(folder))
        ]
        self._told[reader].update(due)
        return "\n\n".join(due)

    def _visit(self, folders: Iterable[Path]) -> None:
        for folder in folders:
            if folder not in self._visited:
                self._visited.add(folder)
                for file in self._files(folder):
                    self._load(file, folder, 0)

    def _files(self, folder: Path) -> Iterator[Path]:
        is_above = not folder.is_relative_to(self._project)
        # A worktree has its own copy of what its checkout tracks.
        if not (is_above and folder.is_relative_to(checkout_of(self._project))):
            yield from (folder / name for name in self._shared)
            if os.path.isdir(rules := folder / ".claude/rules") and self._admits(rules, folder, 0):
                yield from sorted(rules.rglob("*.md"))
        yield folder / _LOCAL

    def _load(self, path: Path, folder: Path, hops: int, importer: Path | None = None) -> None:
        """Add a file and its imports to the sections. `hops` counts the imports that led to it."""
        if real(path) in self._seen or not os.path.isfile(path) or self._room < 0:
            return
        is_inside = is_projects_own(path, self._project)
        if is_inside and self._is_untracked_and_named_by_clone(path, importer):
            self._warn(f"{path} is left out: an untrusted clone names only files that git tracks")
            return
        path = real(path) if importer else path
        self._seen.add(real(path))
        if self._is_excluded(path) or not self._admits(path, folder, hops):
            return
        if not (file := self._read(path)):
            return
        if file.text:
            paths = file.paths if path.is_relative_to(folder / ".claude/rules") else []
            shown = path.relative_to(self._project) if path.is_relative_to(self._project) else path
            self._sections.append(
                (folder, paths, f"Project instructions in {shown}:\n\n{file.text}")
            )
        for name in file.imports if hops < _IMPORT_HOPS else []:
            for spelling in (name, name.rstrip(".,;:!?)")):
                imported = real(path).parent / os.path.expanduser(spelling)
                self._load(imported, folder, hops + 1, real(path))

    def _is_untracked_and_named_by_clone(self, path: Path, importer: Path | None) -> bool:
        """Tell whether a tracked link or a tracked file's import leads to an untracked file."""
        index = self._config.trust.files.index
        if not index or not (importer or real(path) != path):
            return False
        try:
            is_named = index.brings(path) or bool(importer and index.brings(importer))
            return is_named and not index.tracks(path)
        except GitError:
            return True

    def _read(self, path: Path) -> InstructionFile | None:
        try:
            text = read_text(path, _LIMIT)
        except ConfigError as problem:
            self._warn(f"left out of the project's instructions: {problem}")
            return None
        self._room -= len(text.encode())
        if self._room < 0:
            self._warn(f"the project's instructions are over {_LIMIT // MIB} MiB; cut at {path}")
            return None
        return parse_instructions(text)

    def _is_users(self, path: Path) -> bool:
        """Return whether this is one of the user's own files, which claude loads itself."""
        return real(path) == self._users / "CLAUDE.md" or any(
            real(folder) == self._users / "rules" for folder in (path, *path.parents)
        )

    def _is_excluded(self, path: Path) -> bool:
        """Return whether to skip the file. A clone's `claudeMdExcludes` holds only inside it."""
        files = (f for f in self._settings if f.applies or path.is_relative_to(self._project))
        globs = [glob for file in files for glob in file.strings("claudeMdExcludes")]
        return self._is_users(path) or matches(path, globs)

    def _admits(self, path: Path, folder: Path, hops: int) -> bool:
        """Return whether the file may be loaded, and warn if not.

        An import must stay in the project. So must a link, unless the user made it.
        """
        is_inside = is_projects_own(path, self._project)
        if not hops and not is_inside:
            is_inside = real(path) == path or self._is_users_link(path, folder)
        if not (is_admitted := is_inside and self._may_read(real(path))):
            self._warn(f"{path} is left out: it is outside the untrusted project, or denied")
        return is_admitted

    def _is_users_link(self, path: Path, folder: Path) -> bool:
        """Return whether the first link in `path` is the user's own, and not a clone's."""
        link = next((each for each in (*reversed(path.parents), path) if each.is_symlink()), None)
        if not link or link.lstat().st_uid != os.geteuid():
            return False
        if not (root := find_root(folder)):
            return True
        # It may lead to a clone's link, or lie in a submodule, where the root's index cannot tell.
        target = Path(os.path.normpath(link.parent / link.readlink()))
        if target.is_relative_to(self._project) or find_root(link.parent) != root:
            return False
        with contextlib.suppress(GitError):
            is_spared = self._config.trust.spares_untracked or root != self._project
            return is_spared and not is_tracked(link, root, self._config.environ)
        return False


def is_projects_own(path: Path, project: Path) -> bool:
    """Return whether the path, with links resolved, is in the project and outside `.git`."""
    return real(path).is_relative_to(project) and ".git" not in real(path).parts
