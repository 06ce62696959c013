"""Confine commands with bubblewrap, which gives them a mount namespace of their own."""

import contextlib
import glob
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from roba.sandbox.credentials import text_of
from roba.sandbox.layout import Access, Layout
from roba.sandbox.mechanism import Mechanism, UnavailableMechanism, program
from roba.sandbox.programs.landlock import KEPT_CAPABILITIES
from roba.system.files import real
from roba.system.process import find_program

_MOST_PLACES = 1000
_MOST_ARGUMENTS = 8900
"""bubblewrap takes 9,000, with those of the program that it starts."""
_CAP_SYS_ADMIN = 1 << 21
_SSH_CONFIG = Path("/etc/ssh/ssh_config")
# In a user namespace of its own, a command could shed the mounts that guard files.
_ISOLATION = "--unshare-all --unshare-user --disable-userns --cap-drop ALL --as-pid-1"

Mount = tuple[str, Path]
"""One of bubblewrap's flags, and its source."""


class Bubblewrap(Mechanism):
    name = "bubblewrap"
    holds_protected_files = True
    has_own_loopback = True
    has_overlays = True

    def prefix(self, layout: Layout, scratch: Path) -> tuple[list[str], list[int]]:
        if sys.platform != "linux":
            raise UnavailableMechanism("it needs Linux; run roba in a Linux VM")
        if not (bwrap := find_program("bwrap", self.environ)):
            raise UnavailableMechanism(
                "`bwrap` is not on PATH. Install it (apt install bubblewrap, or dnf install "
                "bubblewrap)"
            )
        if folder := _folder_that_ignores_case(layout):
            raise UnavailableMechanism(
                f"{folder} ignores letter case, so a guarded file could be reached by another "
                "spelling. Move it to a file system that tells case apart"
            )
        if not (layout.is_sandbox or _can_mount()):
            layout.files |= _ssh_includes(_SSH_CONFIG)
        self._make_root(layout)
        copies = [path for path, access in layout.places.items() if access is Access.COPY]
        overlays = {path: scratch / "views" / str(n) for n, path in enumerate(copies)}
        mounts = self._mounts(layout, overlays if self.has_overlays else {})
        arguments = [*_namespaces(layout), *self._mount_arguments(layout, mounts)]
        if len(layout.places) > _MOST_PLACES or len(arguments) > _MOST_ARGUMENTS:
            raise UnavailableMechanism(
                "the policy covers more paths than it can guard. Deny whole folders, as in "
                "Edit(src/**), in place of many files"
            )
        (scratch / "arguments").write_bytes(b"".join(os.fsencode(a) + b"\0" for a in arguments))
        descriptor = os.open(scratch / "arguments", os.O_RDONLY)
        words = [str(bwrap), "--args", str(descriptor), "--chdir", "/", "--"]
        if copies and self.has_overlays:
            (stage := scratch / "views").mkdir()
            overlay = program(self.folder, "overlay.py")
            words = [*overlay, str(stage), *map(str, copies), "--", *words]
        return words, [descriptor]

    def left_open(self, layout: Layout) -> list[str]:
        return []

    def remedy(self, complaint: str) -> str:
        if "Unknown option" in complaint:
            return "Install bubblewrap 0.8 or later"
        if "No space left" in complaint and "namespace" not in complaint:
            return f"Free some space in {self.folder.parent}, or set TMPDIR to another folder"
        if os.geteuid() == 0 and re.search(
            "working folder|(cannot run|Can't) .*denied$", complaint
        ):
            return "Root has no say over another user's files in there, so run roba as that user"
        return (
            "It needs user namespaces: allow them with sysctl (user.max_user_namespaces), on "
            "Ubuntu with an AppArmor profile for bwrap, and in a container with --security-opt "
            "seccomp=unconfined, apparmor=unconfined and systempaths=unconfined"
        )

    def fallback(self, complaint: str) -> Mechanism | None:
        """Return a bubblewrap that shows caches read-only, where no overlay can be mounted."""
        if not (self.has_overlays and "overlay" in complaint):
            return None
        simpler = Bubblewrap(self.folder, self.environ)
        simpler.has_overlays = False
        return simpler

    def _in_root(self, path: Path) -> Path:
        """Return where a path that shows nothing of the machine really is."""
        return self.folder / "root" / path.relative_to("/")

    def _make_root(self, layout: Layout) -> None:
        """Make the files to mount, once. Later, a command may have put links in their way."""
        if (self.folder / "root").exists():
            return
        (self.folder / "root").mkdir()
        for path, access in layout.places.items():
            if access is Access.PRIVATE:
                self._in_root(path).mkdir(parents=True, exist_ok=True)
            elif layout.access(path.parent) is Access.PRIVATE:  # so that it can be pinned
                self._in_root(path.parent).mkdir(parents=True, exist_ok=True)
        for link, target in layout.links.items():
            if layout.is_sandbox and not layout.shows(link):
                self._in_root(link).parent.mkdir(parents=True, exist_ok=True)
                self._in_root(link).symlink_to(target)
        for path, text in layout.files.items():
            self._in_root(path).parent.mkdir(parents=True, exist_ok=True)
            self._in_root(path).write_text(text, "utf-8", errors="surrogateescape")
            self._in_root(path).chmod(0o644)
        if (self.folder / "placeholder").exists():
            return
        (self.folder / "denied-file").touch(0)
        (self.folder / "denied-folder").mkdir(0)
        (self.folder / "placeholder").mkdir()
        # Without this, `git stash -u` tries to remove the folder.
        (self.folder / "placeholder/.gitignore").write_text("*\n")

    def _mounts(self, layout: Layout, overlays: dict[Path, Path]) -> dict[Path, Mount]:
        mounts: dict[Path, Mount] = {}
        for path, access in layout.places.items():
            if access is Access.PRIVATE:
                mounts[path] = "--bind", self._in_root(path)
            elif path in overlays:
                mounts[path] = "--bind", overlays[path]
            elif access is Access.WRITE:
                mounts[path] = "--dev-bind" if path == Path("/dev") else "--bind-try", path
            elif access is not Access.DENIED:
                mounts[path] = "--ro-bind-try", path
            elif os.path.isdir(path):
                mounts[path] = "--ro-bind", self.folder / "denied-folder"
            elif os.path.exists(path):
                # Root can open a file of mode 0 at the default level, but no device on this mount.
                unreadable = self.folder / "denied-file" if layout.is_sandbox else Path(os.devnull)
                mounts[path] = "--ro-bind", unreadable
        for path in layout.placeholders:
            mounts.setdefault(path, ("--ro-bind", self.folder / "placeholder"))
        for path in layout.files:
            if layout.access(path) not in (Access.ABSENT, Access.PRIVATE) and path.is_file():
                mounts[path] = "--ro-bind", self._in_root(path)
        mounts |= {path: ("--ro-bind", source) for path, source in layout.views.items()}
        return mounts | {path: ("--bind", source) for path, source in layout.substitutes.items()}

    def _mount_arguments(self, layout: Layout, mounts: dict[Path, Mount]) -> Iterator[str]:
        if layout.is_sandbox:
            yield from ("--bind", str(self.folder / "root"), "/", "--dev", "/dev")
            yield from ("--proc", "/proc")
        pinned = _folders_to_pin(layout, [*mounts, *layout.reserved])
        for path, (kind, source) in sorted(mounts.items()):
            is_in_denied_folder = layout.access(path.parent) is Access.DENIED
            if is_in_denied_folder and path != path.parent:
                continue
            if pins := pinned.get(path):
                # A folder that is mounted on cannot be renamed. Covering the mounts again keeps
                # that, and spares `git mv` the boundaries between them.
                yield from (kind, str(source), str(path))
                for pin in sorted(pins, reverse=True):
                    yield from ("--ro-bind-try", str(source / pin.relative_to(path)), str(pin))
            yield from (kind, str(source), str(path))
        if layout.is_sandbox:
            yield from ("--remount-ro", "/")


def _folder_that_ignores_case(layout: Layout) -> Path | None:
    """Return a folder in which a guarded path also answers to a name in another letter case.

    A mount covers one directory entry, and FUSE makes an entry for each spelling.
    """
    for path, access in layout.places.items():
        respelled = path.name.swapcase()
        is_guarded = access in (Access.READ, Access.DENIED) and respelled != path.name
        if not (is_guarded and os.path.lexists(path) and os.path.lexists(path.parent / respelled)):
            continue
        with contextlib.suppress(OSError):
            are_two_files = {path.name, respelled}.issubset(os.listdir(path.parent))
            if layout.shows(path.parent) and not are_two_files:
                return path.parent
    return None


def _namespaces(layout: Layout) -> list[str]:
    """Return the flags for the namespaces and capabilities of a level."""
    if layout.is_sandbox:
        return _ISOLATION.split()
    network = ["--unshare-net"] if layout.limits_network else []
    if not _can_mount():
        return [*network, "--unshare-user", "--cap-drop", "ALL"]
    # In a user namespace, root could not write in a checkout that another user owns.
    kept = (word for name in KEPT_CAPABILITIES for word in ("--cap-add", name))
    return [*network, "--cap-drop", "ALL", *kept]


def _can_mount() -> bool:
    found = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())
    return os.geteuid() == 0 and bool(found and int(found[1], 16) & _CAP_SYS_ADMIN)


def _ssh_includes(config: Path, depth: int = 4) -> dict[Path, str]:
    """Return the text of each file that the system's ssh config includes.

    In a user namespace root's files seem to be nobody's, and ssh then refuses to start. It accepts
    a copy that the user owns.
    """
    lines = re.findall(r"(?im)^\s*include[\s=]+(.*)", text_of(config) if depth else "")
    patterns = (
        str(_SSH_CONFIG.parent / word.strip('"')) for line in lines for word in line.split()
    )
    found: dict[Path, str] = {}
    for path in (real(Path(name)) for pattern in patterns for name in glob.glob(pattern)):
        found |= {path: text_of(path)} | _ssh_includes(path, depth - 1)
    return found


def _folders_to_pin(layout: Layout, guarded: list[Path]) -> dict[Path, set[Path]]:
    """Return the folders above guarded paths, by the writable place that holds them.

    Renaming such a folder would carry a guarded path away, and leave room for a new one.
    """
    pins: dict[Path, set[Path]] = {}
    for parent in {parent for path in guarded for parent in path.parents} - layout.places.keys():
        if layout.access(parent) in (Access.WRITE, Access.PRIVATE):
            pins.setdefault(layout.place_of(parent), set()).add(parent)
    return pins
