"""The mechanism on Linux. Another system needs a module with these public functions."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from roba.errors import PolicyError
from roba.sandbox.layout import Access, Layout
from roba.system.process import find_program

_MOST_PLACES = 1000
# In a user namespace of its own, a command could shed the mounts that guard files.
_ISOLATION = (
    "--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent --new-session"
)


def confining_command(layout: Layout, folder: Path, environ: Mapping[str, str]) -> str:
    """Shell text that confines the command after it. Its files go in `folder`."""
    if sys.platform != "linux":
        raise PolicyError("the sandbox needs Linux; run roba in a Linux VM, or pass --no-sandbox")
    if not (bwrap := find_program("bwrap", environ)):
        raise PolicyError(
            "the sandbox needs bubblewrap, and `bwrap` is not on PATH. Install it "
            "(apt install bubblewrap, or dnf install bubblewrap), or pass --no-sandbox."
        )
    if len(layout.places) > _MOST_PLACES:
        raise PolicyError(
            f"the sandbox can guard {_MOST_PLACES:,} paths, and the policy covers more. "
            "Deny whole folders, as in Edit(src/**), in place of many files."
        )
    _make_root(layout, folder)
    arguments = [*_ISOLATION.split(), *_mounts(layout, folder)]
    for name, value in layout.variables.items():
        arguments += ["--setenv", name, value]
    # From a file, so that no value shows in the list of processes.
    (folder / "arguments").write_bytes(b"".join(os.fsencode(each) + b"\0" for each in arguments))
    # Commands can read bubblewrap's own environment, so it gets none.
    start = f'env -i {shlex.quote(str(bwrap))} --args 8 --chdir "$PWD" --'
    return f"8<{shlex.quote(str(folder / 'arguments'))} {start}"


def remedy(complaint: str) -> str:
    """For a confined command that could not start."""
    if "Unknown option" in complaint:
        return "Install bubblewrap 0.8 or later"
    return (
        "Bubblewrap needs user namespaces: allow them with sysctl (user.max_user_namespaces), on "
        "Ubuntu with an AppArmor profile for bwrap, and in a container with --security-opt "
        "seccomp=unconfined, apparmor=unconfined and systempaths=unconfined"
    )


def in_root(folder: Path, path: Path) -> Path:
    """Where a path that shows nothing of the machine really is."""
    return folder / "root" / path.relative_to("/")


def _make_root(layout: Layout, folder: Path) -> None:
    for path, access in layout.places.items():
        if access is Access.PRIVATE:
            in_root(folder, path).mkdir(parents=True, exist_ok=True)
    for link, target in layout.links.items():
        if not layout.shows(link):
            in_root(folder, link).parent.mkdir(parents=True, exist_ok=True)
            in_root(folder, link).symlink_to(target)
    for path, text in layout.files.items():
        in_root(folder, path).parent.mkdir(parents=True, exist_ok=True)
        in_root(folder, path).write_text(text, "utf-8", errors="surrogateescape")
    (folder / "denied-file").touch(0)
    (folder / "denied-folder").mkdir(0)
    (folder / "placeholder").mkdir()
    (folder / "placeholder/.gitignore").write_text("*\n")  # or `git stash -u` tries to remove it


def _mounts(layout: Layout, folder: Path) -> Iterator[str]:
    mounts = {path: _mount(layout, path, folder) for path in layout.places}
    mounts |= dict.fromkeys(layout.placeholders, ("--ro-bind", folder / "placeholder"))
    for path in filter(layout.shows, layout.files):
        if path.is_file():
            mounts[path] = "--ro-bind", in_root(folder, path)
    yield from ("--bind", str(folder / "root"), "/", "--dev", "/dev", "--proc", "/proc")
    pinned = _folders_to_pin(layout, [*mounts, *layout.reserved])
    for path, (kind, source) in sorted(mounts.items()):
        if layout.access(path.parent) is Access.DENIED:
            continue
        if pins := pinned.get(path):
            # A folder that is mounted on cannot be renamed. Covering the mounts again keeps that,
            # and spares `git mv` the boundaries between them.
            yield from (kind, str(source), str(path))
            for pin in sorted(pins, reverse=True):
                yield from ("--ro-bind-try", str(source / pin.relative_to(path)), str(pin))
        yield from (kind, str(source), str(path))
    yield from ("--remount-ro", "/")


def _mount(layout: Layout, path: Path, folder: Path) -> tuple[str, Path]:
    match layout.places[path]:
        case Access.WRITE:
            return "--bind", path
        case Access.PRIVATE:
            return "--bind", in_root(folder, path)
        case Access.READ:
            return "--ro-bind-try", path
    return "--ro-bind", folder / ("denied-folder" if path.is_dir() else "denied-file")


def _folders_to_pin(layout: Layout, guarded: list[Path]) -> dict[Path, set[Path]]:
    """By writable place. Renaming one would carry a path away from the next command's mount."""
    pins: dict[Path, set[Path]] = {}
    for parent in {parent for path in guarded for parent in path.parents} - layout.places.keys():
        if layout.access(parent) in (Access.WRITE, Access.PRIVATE):
            pins.setdefault(layout.place_of(parent), set()).add(parent)
    return pins
