"""What the programs on PATH need in order to run."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from roba.sandbox.layout import OWN_FOLDER, SYSTEM, Layout
from roba.system.files import real

# Never the whole parent: ~/.local and ~/.cargo hold credentials too.
_BESIDE = {
    "bin": ("lib", "lib64", "libexec", "include", "pyvenv.cfg"),
    "shims": ("bin", "libexec", "versions", "version", "installs", "plugins"),
}


def show_toolchains(layout: Layout, environ: Mapping[str, str], project: Sequence[Path]) -> None:
    """A link in `project` may be the work of a clone or a model, so it can show only a `bin`."""
    for folder in dict.fromkeys(map(Path, filter(os.path.isabs, os.get_exec_path(environ)))):
        is_the_users = not lies_in(folder, project)
        if is_the_users:
            _show_toolchain(layout, folder)
        if is_the_users and _is_system(real(folder)):
            continue
        for program in _linked_programs(folder):
            if real(program).parent.name == "bin":
                _show_toolchain(layout, real(program).parent)
            if is_the_users or layout.shows(real(program)):
                layout.show(program)


def offer_ripgrep(layout: Layout, claude: Path) -> None:
    """Claude tells the model that it has `rg`, which its own binary is when called so."""
    with contextlib.suppress(OSError), claude.open("rb") as file:
        if file.read(4) == b"\x7fELF":
            layout.show(real(claude))
            layout.links[OWN_FOLDER / "bin/rg"] = str(real(claude))
            path = [*os.get_exec_path(layout.variables), str(OWN_FOLDER / "bin")]
            layout.variables["PATH"] = os.pathsep.join(path)


def lies_in(path: Path, folders: Sequence[Path]) -> bool:
    """Whether it, or any step on the way to it, is in one of them."""
    steps = map(real, (path, *path.parents))
    return any(step.is_relative_to(folder) for step in steps for folder in folders)


def _show_toolchain(layout: Layout, folder: Path) -> None:
    parts = [folder, *(folder.parent / name for name in _BESIDE.get(folder.name, ()))]
    if folder.parent.name == ".cargo":
        parts.append(folder.parent.with_name(".rustup"))
    for part in parts:
        holds_private = any(each.is_relative_to(real(part)) for each in (layout.home, Path("/tmp")))
        if not holds_private:
            layout.show(part)


def _is_system(folder: Path) -> bool:
    """Its thousands of links stay in the system. Those of /usr/local/bin often do not."""
    return folder.name in SYSTEM and folder.parent in (Path("/"), Path("/usr"))


def _linked_programs(folder: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and os.path.isfile(entry) and os.access(entry, os.X_OK):
                yield Path(entry)
