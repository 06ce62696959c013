"""Search a project's files for all its powers and guards."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path

from roba.config.foreign_git import automatic_hooks, command_settings
from roba.config.pool import FILE_NAME, ConfigFile, Pool, read_file
from roba.config.powers.claude_files import json_items, markdown_items
from roba.config.powers.inventory import Inventory, Item, Location, content_item
from roba.config.powers.roba_toml import ConfigReader
from roba.config.powers.scripts import is_script, is_shell_script, named_scripts, strings_in
from roba.config.project import Project
from roba.errors import ConfigError
from roba.system.files import MIB, read_bytes, real

_FOLDER_LIMIT = 2000
_TEXT_LIMIT = 8 * MIB
_SETTINGS = (".mcp.json", ".claude/settings.json", ".claude/settings.local.json")
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md")
_PLUGIN_FILES = {"plugin.json", "hooks.json", "settings.json", ".mcp.json", ".lsp.json"}
_CONFIG_NAMES = re.compile(
    r"(?i)(?:^|/)(?:\.claude(?:/|$)|(?:roba\.toml|\.mcp\.json|claude(?:\.local)?\.md|agents\.md)$)"
)
_IMPORT = re.compile(r"(?<![\w@])@((?:\\ |[^\s#\\\0*`\])])+)")
_FILES_OF_SETTINGS = ("settings", "agents", "mcp_config", "plugin_dir")
_RUNS_NO_SCRIPT = re.compile(
    r"allow|allow_tool|ask|ask_tool|also_allow|allowed-?[tT]ools|permissions\..*|sandbox[._].*|add_dir|check"
    r"|file|prepend|append|attach"
)
"""Keys whose scripts are not pinned: rules run nothing, and a check runs code meant to change."""


def take_inventory(project: Project, pool: Pool, environ: Mapping[str, str]) -> Inventory:
    """List a project's powers and guards. `pool` gives the user's file and the working folder."""
    return _Search(project, pool, environ).inventory()


class _Search:
    def __init__(self, project: Project, pool: Pool, environ: Mapping[str, str]) -> None:
        self._project, self._pool, self._environ = project, pool, environ
        self._items: list[Item] = []
        self._locations: list[Location] = []
        self._configs = [file for file in pool.files if not file.in_project]
        self._seen: set[tuple[str, Path]] = set()

    def inventory(self) -> Inventory:
        for folder in self._folders():
            self._read_config(folder / FILE_NAME)
            for name in _SETTINGS:
                self._read_json(folder / name, folder)
            for kind in ("skills", "agents", "commands"):
                self._read_extensions(folder / ".claude" / kind, folder)
            rules = (file for file in self._walk(folder / ".claude/rules") if file.suffix == ".md")
            for file in (*(folder / name for name in _INSTRUCTIONS), *rules):
                self._read_instructions(file)
        self._read_git_folders()
        unique = {item.digest: item for item in self._items}
        return Inventory(list(unique.values()), self._locations)

    def _folders(self) -> list[Path]:
        """Return the folders that may hold config, each after those above it."""
        project, cwd = self._project, self._pool.cwd
        folders = {project.root}
        if cwd.is_relative_to(project.root):
            folders |= {each for each in (cwd, *cwd.parents) if each.is_relative_to(project.root)}
        if project.index:
            marks = filter(None, map(_CONFIG_NAMES.search, project.index.names))
            folders |= {project.root / mark.string[: mark.start()] for mark in marks}
        else:
            folders |= set(project.root.parents)
        if not project.spares_untracked:
            marked = (entry for entry in self._plain_entries if _CONFIG_NAMES.match(entry.name))
            folders |= {Path(entry).parent for entry in marked}
        return sorted(folders - project.own_folders)

    def _is_new(self, purpose: str, file: Path) -> bool:
        """Tell whether the project brought this file, and it is not yet read for this purpose."""
        if (purpose, file) in self._seen or not os.path.isfile(file):
            return False
        self._seen.add((purpose, file))
        return self._project.brings(file)

    def _location(self, file: Path) -> Location:
        return Location(os.path.relpath(file, self._project.root))

    def _text(self, file: Path) -> str:
        try:
            data = read_bytes(file, _TEXT_LIMIT)
        except ConfigError:
            self._items.append(content_item(self._location(file), file, "content"))
            return ""
        return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def _add(self, items: Iterable[Item], *folders: Path) -> None:
        """Add the items, and the scripts that their commands name from those folders."""
        for item in items:
            self._items.append(item)
            if not (item.is_guard or _RUNS_NO_SCRIPT.fullmatch(item.key)):
                parts = list(strings_in(item.value))  # a server has a command and its arguments
                for command in dict.fromkeys([" ".join(parts), *parts]):
                    self._read_scripts(command, *folders)

    def _read_config(self, path: Path) -> None:
        if not self._is_new("config", path):
            return
        try:
            file = read_file(path, in_project=True)
        except ConfigError:
            return  # a run that it applies to stops at the same error
        above = [each for each in self._configs if _applies(each, path.parent)]
        self._configs.append(file)
        pool = self._pool._replace(cwd=path.parent, files=[*above, file])

        def is_own_file(name: str) -> bool:
            return not re.search(r"[*?[]", name) and self._project.has(_path(name, path.parent))

        config = ConfigReader(pool, self._location(path).file, is_own_file)
        self._locations += config.locations()
        items = list(config.items())
        self._add(items, path.parent)
        for item in items:
            if item.key in _FILES_OF_SETTINGS:
                self._read_json(_path(item.value, path.parent), path.parent)
                self._read_extensions(_path(item.value, path.parent), path.parent)
            elif item.key == "attach":
                self._read_links(_path(re.sub(r"[^/]*[*?[].*", "", item.value), path.parent))

    def _read_json(self, file: Path, *folders: Path) -> None:
        if self._is_new("json", file):
            self._locations.append(self._location(file))
            self._add(json_items(self._location(file), self._text(file)), *folders)

    def _read_extensions(self, top: Path, folder: Path) -> None:
        """Read a folder of skills, agents or commands, or a plugin."""
        for file in self._walk(top):
            # A plugin's commands start at its root, which is the folder above `hooks`.
            folders = (folder, file.parent, file.parent.parent)
            if file.name.lower() in _PLUGIN_FILES:
                self._read_json(file, *folders)
            elif file.suffix.lower() == ".md" and self._is_new("extension", file):
                self._add(markdown_items(self._location(file), self._text(file)), *folders)
                self._note_link(file)

    def _read_scripts(self, command: str, *folders: Path) -> None:
        for script in named_scripts(command, {self._project.root, *folders}):
            self._read_script(script, *folders)

    def _read_script(self, script: Path, *folders: Path) -> None:
        """Add a script's content, and the scripts that it runs or that lie beside a hook."""
        is_inside = script.is_relative_to(self._project.root)
        if not (is_inside and self._is_new("script", script)):
            return
        location = self._location(script)
        self._items.append(content_item(location, script, "script", "is run, and has the digest"))
        if is_shell_script(script):
            code = re.sub(r"(?m)^\s*#.*", "", self._text(script))
            self._read_scripts(code, script.parent, *folders)
        if ".claude" in Path(location.file).parts[:-2]:  # what lies beside a hook is its library
            for file in filter(is_script, self._walk(script.parent)):
                self._read_script(file, *folders)

    def _read_instructions(self, file: Path) -> None:
        """Add the links and imports by which a CLAUDE.md reaches outside the project."""
        if not self._is_new("instructions", file):
            return
        self._note_link(file)
        for name in _IMPORT.findall(self._text(file)):
            for spelling in (name, name.rstrip(".,;:!?_")):
                imported = _path(spelling.replace("\\ ", " "), real(file).parent)
                self._note_foreign_file(file, "import", imported)
                if self._project.has(imported):
                    self._read_instructions(real(imported))

    def _read_links(self, folder: Path) -> None:
        """Note the links that a wildcard in this folder could lead through."""
        for link in (each for each in self._links if each.is_relative_to(folder)):
            self._note_link(link)

    @cached_property
    def _links(self) -> list[Path]:
        root, index = self._project.root, self._project.index
        if index and self._project.spares_untracked:
            return [root / name for name in index.names if os.path.islink(f"{root}/{name}")]
        return [Path(entry) for entry in self._plain_entries if entry.is_symlink()]

    @cached_property
    def _plain_entries(self) -> list[os.DirEntry[str]]:
        """The entries of the folders nearest the root, skipping hidden ones and repositories."""
        found = _entries(self._project.root)
        folders = (entry for entry in found if _is_plain_folder(entry))  # `found` grows meanwhile
        for folder in islice(folders, _FOLDER_LIMIT):
            entries = _entries(Path(folder))
            if all(entry.name != ".git" for entry in entries):
                found += entries
        return found

    def _note_link(self, path: Path) -> None:
        if real(path) != path:
            self._note_foreign_file(path, "link", path)

    def _note_foreign_file(self, file: Path, key: str, target: Path) -> None:
        """Add a power if `file` leads to something that is not the project's to send."""
        is_folder_link = key == "link" and os.path.isdir(target)
        if is_folder_link or (os.path.isfile(target) and not self._project.has(target)):
            actual, root = real(target), self._project.root
            name = actual.relative_to(root) if actual.is_relative_to(root) else actual
            self._items.append(Item(self._location(file), key, str(name), risk="can send"))

    def _read_git_folders(self) -> None:
        for folder in self._project.foreign_git_folders(self._pool.cwd):
            for file, key, value in command_settings(folder, self._environ):
                item = Item(self._location(real(file)), key, value, risk="makes git run")
                self._add([item])
            for hook in automatic_hooks(folder):
                self._items.append(content_item(self._location(real(hook)), hook, "git hook"))

    def _walk(self, top: Path) -> Iterator[Path]:
        """Yield the files below a folder, following links as claude does."""
        queue = [top] if os.path.isdir(top) else []
        visited: set[Path] = set()
        for folder in queue:
            if len(visited) == _FOLDER_LIMIT:
                risk = "has more folders than roba reads"
                self._items.append(Item(self._location(top), "size", _FOLDER_LIMIT, risk=risk))
                return
            is_skills_library = top.name == "skills" and folder.match("skills/*/node_modules")
            if real(folder) not in visited and not is_skills_library:
                visited.add(real(folder))
                paths = list(map(Path, _entries(folder)))
                queue += filter(os.path.isdir, paths)
                yield from filter(os.path.isfile, paths)


def _is_plain_folder(entry: os.DirEntry[str]) -> bool:
    is_skipped = entry.name.startswith(".") or entry.name == "node_modules"
    return not is_skipped and entry.is_dir(follow_symlinks=False)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []


def _applies(file: ConfigFile, folder: Path) -> bool:
    return not (file.in_project and file.path) or folder.is_relative_to(file.path.parent)


def _path(name: str, folder: Path) -> Path:
    return folder / os.path.expanduser(name)
