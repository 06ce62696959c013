"""The index and the worktree as trees, made in a copy of the index.

What no model will read is not copied: a tracked file then stays as the index has it.
"""

import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from roba.system.files import MIB, real
from roba.system.git import GitError, run_git
from roba.vet.change import kinds
from roba.vet.change.content import SAMPLE_BYTES, encoding_of, no_text
from roba.vet.change.generated import has_generated_name
from roba.vet.change.repository import FILE_LIMIT, Workspace, path_name
from roba.vet.change.snapshot import ABSENT_MODE, SUBMODULE_MODE
from roba.vet.result.coverage import Gap

_UNTRACKED = ("ls-files", "--others", "--exclude-standard")
_CLOSED_FOLDER = re.compile(rb"^warning: could not open directory '(.*?)/': ", re.M | re.DOTALL)
_BULKY_BYTES = MIB
_UNCHOSEN_BYTES = 8 * MIB
"""In all, of the files outside the given paths, which serve only as context."""
# Claude's sandbox leaves an empty file in each place that it keeps commands from making.
_PLACEHOLDER = re.compile(
    rb"(.*/)?(HEAD|config|objects|refs|hooks|\.(bash_profile|bashrc|gitconfig|gitmodules|idea"
    rb"|mcp\.json|profile|ripgreprc|vscode|zprofile|zshrc|claude(/[^/]+)?))"
)


class Capture(NamedTuple):
    index_tree: str | None
    """None while the index has conflicts."""
    tree: str
    left_out: dict[str, Gap]
    masked: tuple[str, ...] = ()
    """The tracked files that a sandbox hides behind a device."""


class Wanted(NamedTuple):
    paths: list[str]
    excludes: list[str]
    diff_bytes: int


def capture_index(workspace: Workspace) -> str | None:
    workspace.scratch.copy_index(workspace.index)
    return None if workspace.fields("ls-files", "--unmerged") else workspace.index_as_tree()


def capture_worktree(workspace: Workspace, wanted: Wanted) -> Capture:
    index_tree, left_out = capture_index(workspace), dict[str, Gap]()
    edited, gone, submodules = _tracked(workspace)
    masked = [raw for raw in edited if _place(workspace, raw).is_char_device()]
    masked = [raw for raw in masked if not _place(workspace, raw).is_symlink()]
    untracked, closed_folders = _walk_untracked(workspace)
    candidates = dict.fromkeys(set(edited).difference(masked), False) | dict.fromkeys(
        untracked, True
    )
    taken = _choose(workspace, candidates, wanted, left_out)
    # Work inside a submodule need not have moved its pointer.
    left_out |= dict.fromkeys(map(path_name, submodules), Gap.SUBMODULE)
    workspace.update_index(gone, "--force-remove")
    workspace.update_index(taken, "--add", "--remove", "--replace")
    # It passes over a name such as `.GIT` without failing.
    for raw in set(taken).difference(workspace.fields("ls-files") if untracked else taken):
        if os.path.lexists(_place(workspace, raw)):
            left_out[path_name(raw)] = Gap.UNTRACKABLE
    left_out |= dict.fromkeys(_unreachable(workspace, closed_folders), Gap.UNREADABLE)
    try:
        tree = workspace.index_as_tree()
    except GitError as problem:
        raise GitError(f"{problem}. Resolve the conflicts, or pass --head HEAD.") from None
    return Capture(index_tree, tree, left_out, tuple(map(path_name, masked)))


def _tracked(workspace: Workspace) -> tuple[list[bytes], list[bytes], list[bytes]]:
    """The files that differ from the index, those that are gone, and the submodules that differ."""
    # Otherwise a file that was only touched would count as changed.
    workspace.run("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
    fields = workspace.fields("diff-files", "--raw", "--ignore-submodules=untracked")
    modes = {
        raw: facts.split()[1].decode() for facts, raw in zip(fields[::2], fields[1::2], strict=True)
    }
    return (
        [raw for raw, mode in modes.items() if mode != ABSENT_MODE],
        [raw for raw, mode in modes.items() if mode == ABSENT_MODE],
        [raw for raw, mode in modes.items() if mode == SUBMODULE_MODE],
    )


def _walk_untracked(workspace: Workspace) -> tuple[list[bytes], list[bytes]]:
    """The files, and the folders that git passed over with a mere warning."""
    in_english = workspace.environ | {"LC_ALL": "C"}
    walk = run_git(workspace.root, *_UNTRACKED, "-z", environ=in_english)
    files = [raw for raw in walk.stdout.split(b"\0")[:-1] if not _is_litter(workspace, raw)]
    return files, _CLOSED_FOLDER.findall(walk.stderr)


def _is_litter(workspace: Workspace, raw: bytes) -> bool:
    """What a sandbox left, or another worktree of this repository."""
    place = _place(workspace, raw)
    try:
        if raw.endswith(b"/"):
            with (place / ".git").open("rb") as pointer:
                folder = os.fsdecode(pointer.read(SAMPLE_BYTES).removeprefix(b"gitdir:").strip())
            return real(place / folder).parent == workspace.common_folder / "worktrees"
        status = place.lstat()
    except (OSError, ValueError):
        return False
    return stat.S_ISCHR(status.st_mode) or (
        not status.st_size and bool(_PLACEHOLDER.fullmatch(raw))
    )


def _choose(
    workspace: Workspace, is_new: dict[bytes, bool], wanted: Wanted, left_out: dict[str, Gap]
) -> list[bytes]:
    """The files to copy. The others are added to `left_out`."""

    def matching(pathspecs: list[str]) -> set[bytes]:
        return set(workspace.fields(*_UNTRACKED, "--cached", "--", *pathspecs))

    excluded = matching(wanted.excludes) if wanted.excludes else set()
    chosen = matching(wanted.paths) if wanted.paths else is_new
    sizes = {raw: _size(_place(workspace, raw)) for raw in is_new}
    taken, room, spare = [], wanted.diff_bytes, _UNCHOSEN_BYTES
    for raw in sorted(sizes, key=lambda raw: (sizes[raw], raw)):
        name, is_bulky = path_name(raw).rstrip("/"), sizes[raw] > _BULKY_BYTES
        gap: Gap | None
        spare -= 0 if raw in chosen or raw in excluded else sizes[raw]
        if raw in excluded or (raw not in chosen and (is_bulky or spare < 0)):
            gap = Gap.EXCLUDED
        elif is_new[raw] and kinds.is_secret(path_name(raw)):
            gap = Gap.SECRET
        elif raw.endswith(b"/"):
            gap = Gap.NESTED_REPOSITORY
        else:
            gap = _gap(_place(workspace, raw), name)
        if not gap and is_bulky and is_new[raw] and not _shrinks(name):
            gap = Gap.PAST_LIMIT if (room := room - sizes[raw]) < 0 else None
        if gap:
            left_out[name] = gap
        else:
            taken.append(raw)
    return taken


def _shrinks(path: str) -> bool:
    return kinds.is_notebook(path) or has_generated_name(path)


def _unreachable(workspace: Workspace, closed_folders: list[bytes]) -> list[str]:
    """The tracked files that git cannot get to, and the closed folders that hold none of them."""
    unseen = workspace.fields("ls-files", "--deleted")
    files = [raw for raw in unseen if _gap(_place(workspace, raw), "") is Gap.UNREADABLE]
    folders = [
        folder
        for folder in closed_folders
        if not any(file.startswith(folder + b"/") for file in files)
    ]
    return list(map(path_name, files + folders))


def _place(workspace: Workspace, raw: bytes) -> Path:
    return workspace.root / os.fsdecode(raw)


def _size(place: Path) -> int:
    try:
        return place.lstat().st_size
    except OSError:
        return 0


def _gap(place: Path, name: str) -> Gap | None:
    try:
        status = place.lstat()
        if stat.S_ISLNK(status.st_mode) or stat.S_ISDIR(status.st_mode):
            return None
        if not stat.S_ISREG(status.st_mode):
            return Gap.UNREADABLE
        with place.open("rb") as file:
            sample = file.read(SAMPLE_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return Gap.UNREADABLE
    if status.st_size > FILE_LIMIT:
        return no_text(name, sample, Gap.TOO_LARGE)
    return encoding if isinstance(encoding := encoding_of(name, sample), Gap) else None
