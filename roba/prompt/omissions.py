"""Leave withheld files out of a prompt, and tell the user what is missing from it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from roba.config.option import Option
from roba.config.resolve import Config
from roba.config.source import Source
from roba.errors import UsageError
from roba.prompt.diffs import without_files
from roba.text import listing


class Omissions:
    """Keeps withheld files out of one prompt, and reports each input that is missing from it."""

    def __init__(
        self, config: Config, is_withheld: Callable[[Path], bool], warn: Callable[[str], None]
    ) -> None:
        self._config, self.is_withheld, self.warn = config, is_withheld, warn
        self.withheld: list[str] = []
        """The names of the files that were left out."""

    def readable_diff(self, text: str, place: str) -> str:
        """Return the text without the diffs of the files that the model may not read."""
        cwd = self._config.pool.cwd
        root = self._config.pool.root or cwd

        def is_withheld(name: str) -> bool:
            # With `--relative`, git's paths start at the working folder.
            is_here = cwd != root and os.path.lexists(cwd / name)
            return self.is_withheld(root / name) or (is_here and self.is_withheld(cwd / name))

        text, names = without_files(text, is_withheld)
        self.report(names, place)
        return text

    def missing(self, option: Option[Any], source: Source, problem: str) -> None:
        """End the run if this command asked for the input, and warn if standing config did."""
        message = f"{source.locate(option.key)}: {problem}"
        if self.is_asked_for(source):
            raise UsageError(message)
        self.warn(message)

    def is_asked_for(self, source: Source) -> bool:
        """Return whether a value comes from the command line, its alias or a profile they name."""
        origin, profile = source.chain[-1], self._config.profile
        if profile and origin.layer == f"profile.{profile.value}":
            origin = profile.source
        return origin.layer == "CLI" or origin.is_alias

    def report(self, names: Sequence[str], place: str) -> None:
        """Record the names of withheld files that were left out, and warn of them."""
        if names:
            self.withheld += names
            self.warn(
                f"{place}: left out {listing(names)}, which the policy withholds; "
                "to send a file, name it with --attach"
            )
