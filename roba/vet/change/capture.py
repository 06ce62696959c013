"""Captures the index and the worktree as git trees, using a copy of the index.

Files that no model will read are not copied. A tracked one then stays as the index has it.
"""

import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from roba.system.files import MIB, real
from roba.system.git import GitError
from roba.vet.change import kinds
from roba.vet.change.content import SAMPLE_BYTES, encoding_of, reason_for_no_text
from roba.vet.change.generated import has_generated_name
from roba.vet.change.repository import FILE_LIMIT, ScratchRepository, path_name
from roba.vet.change.snapshot import ABSENT_MODE, SUBMODULE_MODE
from roba.vet.result.coverage import SkipReason

_UNTRACKED = ("ls-files", "--others", "--exclude-standard")
_CLOSED_FOLDER = re.compile(rb"^warning: could not open directory '(.*?)/': ", re.M | re.DOTALL)
_BULKY_BYTES = MIB
_UNCHOSEN_BYTES = 8 * MIB
"""The total size to copy of files outside the given paths, which serve only as context."""
# Claude's sandbox leaves an empty file in each place that it keeps commands from making.
_PLACEHOLDER = re.compile(
    rb"(.*/)?(HEAD|config|objects|refs|hooks|\.(bash_profile|bashrc|gitconfig|gitmodules|idea"
    rb"|mcp\.json|profile|ripgreprc|vscode|zprofile|zshrc|claude(/[^/]+)?))"
)


class Capture(NamedTuple):
    """The captured trees, and the files that were left out of them."""

    index_tree: str | None
    """None while the index has conflicts."""
    tree: str
    left_out: dict[str, SkipReason]
    masked: tuple[str, ...] = ()
    """The tracked files that a sandbox hides behind a device."""


class CaptureScope(NamedTuple):
    """The pathspecs to capture and to exclude, and the limit on the diff's size."""

    paths: list[str]
    excludes: list[str]
    diff_bytes: int


def capture_index(repo: ScratchRepository) -> str | None:
    """Write the index as a tree and return its id, or None if it has conflicts."""
    repo.scratch.copy_index(repo.index)
    return None if repo.fields("ls-files", "--unmerged") else repo.index_as_tree()


def capture_worktree(repo: ScratchRepository, wanted: CaptureScope) -> Capture:
    """Write the worktree as a tree, with its untracked files that are not ignored."""
    index_tree, left_out = capture_index(repo), dict[str, SkipReason]()
    edited, gone, submodules = _tracked_changes(repo)
    masked = [raw for raw in edited if _full_path(repo, raw).is_char_device()]
    masked = [raw for raw in masked if not _full_path(repo, raw).is_symlink()]
    untracked, closed_folders = _walk_untracked(repo)
    candidates = dict.fromkeys(set(edited).difference(masked), False) | dict.fromkeys(
        untracked, True
    )
    taken = _choose_files(repo, candidates, wanted, left_out)
    # Work inside a submodule need not have moved its pointer.
    left_out |= dict.fromkeys(map(path_name, submodules), SkipReason.SUBMODULE)
    repo.update_index(gone, "--force-remove")
    repo.update_index(taken, "--add", "--remove", "--replace")
    # `update-index` silently skips a name such as `.GIT`.
    for raw in set(taken).difference(repo.fields("ls-files") if untracked else taken):
        if os.path.lexists(_full_path(repo, raw)):
            left_out[path_name(raw)] = SkipReason.UNTRACKABLE
    left_out |= dict.fromkeys(_unreachable(repo, closed_folders), SkipReason.UNREADABLE)
    try:
        tree = repo.index_as_tree()
    except GitError as problem:
        raise GitError(f"{problem}. Resolve the conflicts, or pass --head HEAD.") from None
    return Capture(index_tree, tree, left_out, tuple(map(path_name, masked)))


def _tracked_changes(repo: ScratchRepository) -> tuple[list[bytes], list[bytes], list[bytes]]:
    """Return the files that differ from the index, the deleted ones, and changed submodules."""
    # Otherwise a file that was only touched would count as changed.
    repo.run("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
    fields = repo.fields("diff-files", "--raw", "--ignore-submodules=untracked")
    modes = {
        raw: facts.split()[1].decode() for facts, raw in zip(fields[::2], fields[1::2], strict=True)
    }
    return (
        [raw for raw, mode in modes.items() if mode != ABSENT_MODE],
        [raw for raw, mode in modes.items() if mode == ABSENT_MODE],
        [raw for raw, mode in modes.items() if mode == SUBMODULE_MODE],
    )


def _walk_untracked(repo: ScratchRepository) -> tuple[list[bytes], list[bytes]]:
    """Return the untracked files, and the folders that git could not open."""
    listing, warnings = repo.run_with_warnings(*_UNTRACKED, "-z")
    files = [
        raw for raw in listing.split(b"\0")[:-1] if not _is_sandbox_leftover_or_worktree(repo, raw)
    ]
    return files, _CLOSED_FOLDER.findall(warnings)


def _is_sandbox_leftover_or_worktree(repo: ScratchRepository, raw: bytes) -> bool:
    """Return whether a path is a sandbox's placeholder, or another worktree of this repository."""
    place = _full_path(repo, raw)
    try:
        if raw.endswith(b"/"):
            with (place / ".git").open("rb") as pointer:
                folder = os.fsdecode(pointer.read(SAMPLE_BYTES).removeprefix(b"gitdir:").strip())
            return real(place / folder).parent == repo.common_folder / "worktrees"
        status = place.lstat()
    except (OSError, ValueError):
        return False
    return stat.S_ISCHR(status.st_mode) or (
        not status.st_size and bool(_PLACEHOLDER.fullmatch(raw))
    )


def _choose_files(
    repo: ScratchRepository,
    is_new: dict[bytes, bool],
    wanted: CaptureScope,
    left_out: dict[str, SkipReason],
) -> list[bytes]:
    """Return the files to copy, smallest first, and add the others to `left_out`."""

    def matching(pathspecs: list[str]) -> set[bytes]:
        return set(repo.fields(*_UNTRACKED, "--cached", "--", *pathspecs))

    excluded = matching(wanted.excludes) if wanted.excludes else set()
    chosen = matching(wanted.paths) if wanted.paths else is_new
    sizes = {raw: _size(_full_path(repo, raw)) for raw in is_new}
    taken, room, spare = [], wanted.diff_bytes, _UNCHOSEN_BYTES
    for raw in sorted(sizes, key=lambda raw: (sizes[raw], raw)):
        name, is_bulky = path_name(raw).rstrip("/"), sizes[raw] > _BULKY_BYTES
        skip_reason: SkipReason | None
        spare -= 0 if raw in chosen or raw in excluded else sizes[raw]
        if raw in excluded or (raw not in chosen and (is_bulky or spare < 0)):
            skip_reason = SkipReason.EXCLUDED
        elif is_new[raw] and kinds.is_secret(path_name(raw)):
            skip_reason = SkipReason.SECRET
        elif raw.endswith(b"/"):
            skip_reason = SkipReason.NESTED_REPOSITORY
        else:
            skip_reason = _skip_reason_on_disk(_full_path(repo, raw), name)
        if not skip_reason and is_bulky and is_new[raw] and not _is_summarised(name):
            skip_reason = SkipReason.PAST_LIMIT if (room := room - sizes[raw]) < 0 else None
        if skip_reason:
            left_out[name] = skip_reason
        else:
            taken.append(raw)
    return taken


def _is_summarised(path: str) -> bool:
    return kinds.is_notebook(path) or has_generated_name(path)


def _unreachable(repo: ScratchRepository, closed_folders: list[bytes]) -> list[str]:
    """Return the tracked files that git cannot read, and closed folders that hold none of them."""
    unseen = repo.fields("ls-files", "--deleted")
    files = [
        raw
        for raw in unseen
        if _skip_reason_on_disk(_full_path(repo, raw), "") is SkipReason.UNREADABLE
    ]
    folders = [
        folder
        for folder in closed_folders
        if not any(file.startswith(folder + b"/") for file in files)
    ]
    return list(map(path_name, files + folders))


def _full_path(repo: ScratchRepository, raw: bytes) -> Path:
    return repo.root / os.fsdecode(raw)


def _size(place: Path) -> int:
    try:
        return place.lstat().st_size
    except OSError:
        return 0


def _skip_reason_on_disk(place: Path, name: str) -> SkipReason | None:
    """Return why a file on disk cannot be read as text, or None if it can."""
    try:
        status = place.lstat()
        if stat.S_ISLNK(status.st_mode) or stat.S_ISDIR(status.st_mode):
            return None
        if not stat.S_ISREG(status.st_mode):
            return SkipReason.UNREADABLE
        with place.open("rb") as file:
            sample = file.read(SAMPLE_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return SkipReason.UNREADABLE
    if status.st_size > FILE_LIMIT:
        return reason_for_no_text(name, sample, SkipReason.TOO_LARGE)
    return encoding if isinstance(encoding := encoding_of(name, sample), SkipReason) else None
