"""Show a sandbox the programs on PATH, with all that they need in order to run."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from roba.sandbox.credentials import expand, text_of, without_tokens
from roba.sandbox.layout import OWN_FOLDER, SYSTEM, TEMPORARY, Access, Layout
from roba.system.files import real

_BESIDE = {
    "bin": ("lib", "lib64", "libexec", "include", "pyvenv.cfg"),
    "shims": ("bin", "libexec", "versions", "version", "installs", "plugins", "pyenv.d"),
}
"""What is shown of a prefix that is no toolchain's alone, such as ~/.local."""
_MARKS_OF_A_ROOT = ("lib", "libexec", "pkg/tool", "pyvenv.cfg", "package.json")
# fmt: off
_INSTALLED = (
    ".rustup $RUSTUP_HOME .asdf/installs .asdf/plugins .bun/install/global .config/yarn/global "
    ".nvm/nvm.sh .nvm/alias $NVM_DIR/nvm.sh $NVM_DIR/alias $NVM_DIR/versions $PYENV_ROOT/versions "
    ".local/share/mise/plugins $MISE_DATA_DIR/installs .local/share/pdm/python "
    ".local/share/pipx/venvs .local/share/pipx/shared .local/pipx/venvs "
    ".local/pipx/shared .local/share/pypoetry .pyenv/versions .nvm/versions .volta/tools "
    ".local/share/mise/installs .local/share/fnm/node-versions .sdkman/candidates .tool-versions "
    ".config/mise/config.toml $JAVA_HOME $GOROOT $GEM_HOME .local/share/gem/ruby .gem/ruby "
    "$SSL_CERT_FILE $NODE_EXTRA_CA_CERTS $REQUESTS_CA_BUNDLE"
)
"""Where version managers and tool installers keep programs that PATH does not lead to."""
_LOCKED = ".local/share/uv/python $UV_PYTHON_INSTALL_DIR .local/share/uv/tools $UV_TOOL_DIR"
"""uv writes a lock in these even to run what is there, so a sandbox gets a copy."""
_SETTINGS = (
    ".npmrc .config/pnpm/rc .yarnrc .yarnrc.yml .config/pip/pip.conf .pip/pip.conf "
    ".config/uv/uv.toml .config/pypoetry/config.toml .cargo/config.toml $CARGO_HOME/config.toml "
    ".config/go/env .bunfig.toml .m2/settings.xml .config/hatch/config.toml .config/pdm/config.toml"
)
"""A package is found in a cache by its registry, which these files name."""
# fmt: on


def show_toolchains(layout: Layout, environ: Mapping[str, str], project: Sequence[Path]) -> None:
    """Show each folder on PATH with its toolchain, and the toolchains that its links lead to.

    A link inside `project` may be the work of a clone or a model, so it can show only a `bin`.
    """
    for path in filter(os.path.isdir, expand(_LOCKED, layout.home, environ)):
        if layout.access(path) is not Access.WRITE and not _is_private(layout, path):
            layout.grant(path, Access.COPY)
    for folder in dict.fromkeys(map(Path, filter(os.path.isabs, os.get_exec_path(environ)))):
        is_the_users = not lies_in(folder, project)
        if is_the_users:
            show_toolchain(layout, folder)
        if is_the_users and _is_system(real(folder)):
            continue
        for program in _linked_programs(folder):
            if real(program).parent.name == "bin":
                show_toolchain(layout, real(program).parent, is_the_users)
            if is_the_users or layout.shows(real(program)):
                layout.show(program)
    for path in expand(_INSTALLED, layout.home, environ):
        _show_unless_private(layout, path)


def show_toolchain(layout: Layout, folder: Path, may_show_root: bool = True) -> None:
    """Show a folder of programs with the root above it, or with only its libraries."""
    root = folder.parent
    is_shared = root.name in (".local", ".cargo") or os.path.lexists(root / ".git")
    is_root = any(os.path.exists(root / mark) for mark in _MARKS_OF_A_ROOT)
    parts = [folder, *(root / name for name in _BESIDE.get(folder.name, ()))]
    if may_show_root and folder.name == "bin" and is_root and not is_shared:
        parts.insert(0, root)
    for part in parts:
        _show_unless_private(layout, part)
    show_pythons(layout, [root])


def show_pythons(layout: Layout, environments: Iterable[Path]) -> None:
    """Show the Python of each virtual environment. uv deletes one whose Python it cannot see."""
    for environment in environments:
        if match := re.search(r"(?m)^home\s*=\s*(/.*?)\s*$", text_of(environment / "pyvenv.cfg")):
            python = environment / "bin/python"
            for folder in {Path(match[1]), real(python).parent}:
                # A model may have written that file, so the folder must really be a Python's.
                is_python = any(folder.parent.glob("lib*/py*/os.py"))
                if is_python and not os.path.exists(folder.parent / "pyvenv.cfg"):
                    show_toolchain(layout, folder)
            if layout.shows(real(python)):
                layout.show(python)


def copy_tool_settings(layout: Layout, environ: Mapping[str, str]) -> None:
    """Give the sandbox the settings of package managers, without their tokens."""
    for name in _SETTINGS.split():
        for path in expand(name, layout.home, environ):
            if (text := text_of(path)) and not layout.shows(path):
                inside = path if name.startswith("$") else layout.home / name
                layout.files[inside] = without_tokens(text)


def offer_ripgrep(layout: Layout, claude: Path) -> None:
    """Put `rg` on PATH. Claude tells the model that it is there, and its own binary can be it."""
    with contextlib.suppress(OSError), claude.open("rb") as file:
        if file.read(4) == b"\x7fELF":
            layout.show(real(claude))
            layout.links[OWN_FOLDER / "bin/rg"] = str(real(claude))
            path = [*os.get_exec_path(layout.variables), str(OWN_FOLDER / "bin")]
            layout.variables["PATH"] = os.pathsep.join(path)


def lies_in(path: Path, folders: Sequence[Path]) -> bool:
    """Return whether a path, or any step on the way to it, is in one of the folders."""
    steps = map(real, (path, *path.parents))
    return any(step.is_relative_to(folder) for step in steps for folder in folders)


def _show_unless_private(layout: Layout, path: Path) -> None:
    if not _is_private(layout, path):
        layout.show(path)


def _is_private(layout: Layout, path: Path) -> bool:
    """Return whether a folder holds the home folder or a temporary one."""
    return any(each.is_relative_to(real(path)) for each in (layout.home, *TEMPORARY))


def _is_system(folder: Path) -> bool:
    """Return whether this is a folder such as /usr/bin, whose many links stay in the system."""
    return folder.name in SYSTEM and folder.parent in (Path("/"), Path("/usr"))


def _linked_programs(folder: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and os.path.isfile(entry) and os.access(entry, os.X_OK):
                yield Path(entry)
