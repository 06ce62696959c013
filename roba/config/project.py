"""A project: the folder that is trusted as a whole, and which of its files came with it."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from roba.config.foreign_git import submodule_git_folders, unpacked_git_folder
from roba.config.pool import Pool, home_folder
from roba.system.files import real
from roba.system.git import GitError, find_bare_repository, find_root, is_git_folder
from roba.system.git_index import GitIndex


class Project:
    """A checkout, or a folder that is no repository. Methods that ask git can raise GitError."""

    def __init__(self, folder: Path, pool: Pool, environ: Mapping[str, str]) -> None:
        """Find the project that holds `folder`."""
        self._environ = environ
        self.own_folders = {real(home_folder(environ)), real(pool.user_file.parent)}
        """Whoever can write to these can write the user file too, so their files need no trust."""
        root = find_root(folder)
        self.root = root or folder
        marker = self.root / ".git"
        is_repository = marker.is_file() or is_git_folder(marker)
        self.index = GitIndex(self.root, environ) if is_repository else None
        if (
            self.root in self.own_folders
            and self.root != folder
            and not self._has_tracked_files_in(folder)
        ):
            self.root, self.index = folder, None

    def _has_tracked_files_in(self, folder: Path) -> bool:
        """Tell whether a repository in the home folder, such as for dotfiles, covers `folder`."""
        prefix = f"{folder.relative_to(self.root)}/"
        try:
            return (
                any(name.startswith(prefix) for name in self.index.names) if self.index else False
            )
        except GitError:
            return False

    @cached_property
    def unpacked_git(self) -> Path | None:
        """The git folder, if it was unpacked or copied along with the files."""
        if not self.index or self.root in self.own_folders:
            return None
        return unpacked_git_folder(self.root, self._environ)

    @property
    def spares_untracked(self) -> bool:
        """Whether a file that git does not track is the user's own."""
        return bool(self.index and not self.unpacked_git)

    def brings(self, file: Path) -> bool:
        """Tell whether a file came with the project, and is not the user's own."""
        if self.index and self.spares_untracked:
            return self.index.brings(file) or self.index.brings(real(file))
        return file.parent not in self.own_folders

    def has(self, file: Path) -> bool:
        """Tell whether a file is the project's to put into a prompt, once links are followed."""
        if self.index:
            return self.index.tracks(file)
        return self.encloses(file)

    def encloses(self, path: Path) -> bool:
        """Tell whether a path leads inside. `.git` is outside: its config can hold a token."""
        actual = real(path)
        return actual.is_relative_to(self.root) and ".git" not in map(
            str.lower, actual.relative_to(self.root).parts
        )

    def has_foreign_git_at(self, folder: Path) -> bool:
        """Tell whether git, started in this folder, would find a nested, foreign repository."""
        is_nested = find_root(real(folder)) not in (None, self.root, *self.root.parents)
        return bool(find_bare_repository(folder)) or (is_nested and not self.spares_untracked)

    def foreign_git_folders(self, cwd: Path) -> Iterator[Path]:
        """Yield each git folder that came with the files, and that git would read in `cwd`."""
        if bare := find_bare_repository(cwd if cwd.is_relative_to(self.root) else self.root):
            yield bare
        if self.index and self.unpacked_git:
            yield self.unpacked_git
            yield from submodule_git_folders(self.index, self._environ)
