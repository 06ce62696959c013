"""A private object store and index, so that git can work on a repository without writing to it."""

import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path


class ScratchGitDir:
    """A folder that receives git's new objects and index in place of the repository's own."""

    def __init__(self, folder: Path, objects: Path | None) -> None:
        """Create the store in `folder`. Git also reads the repository's `objects`, if given."""
        self.folder, self.index = folder, folder / "index"
        (folder / "objects/info").mkdir(parents=True)
        if objects:
            (folder / "theirs").symlink_to(objects)  # a name that needs no quoting
            (folder / "objects/info/alternates").write_text("../theirs\n")

    @property
    def variables(self) -> dict[str, str]:
        """Return the environment variables that make git write its objects here."""
        return {"GIT_OBJECT_DIRECTORY": str(self.folder / "objects")}

    def copy_index(self, source: Path) -> None:
        """Copy the index file `source` to `self.index`. A missing one means an empty index."""
        with contextlib.suppress(FileNotFoundError):
            # Git compares the index's mtime with each file's to catch edits in the same instant.
            shutil.copy2(source, self.index)


def config_variables(settings: Mapping[str, str], first: int = 0) -> dict[str, str]:
    """Return the GIT_CONFIG_* variables that force `settings`, numbered from `first`."""
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
