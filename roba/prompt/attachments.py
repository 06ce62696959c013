"""`--attach`: text goes into the prompt under its name, and a picture beside the prompt."""

import os
from pathlib import Path

from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import Source
from roba.errors import RobaError
from roba.prompt.framing import fenced
from roba.prompt.message import FILE_LIMIT, Image, SizeCounter
from roba.prompt.omissions import Omissions
from roba.prompt.wildcards import expand, named_part
from roba.system.files import read_bytes, real, text_in
from roba.system.process import Tick
from roba.text import listing

_KINDS = "UTF-8 text, or a whole PNG, JPEG, GIF or WebP image"
IMAGE_COUNT_LIMIT = 100
"""The most images that the API takes in one request."""


class Attachments:
    """Reads the files of `--attach` into `parts` of the prompt and `images`."""

    def __init__(
        self, config: Config, size_counter: SizeCounter, tick: Tick, omissions: Omissions
    ) -> None:
        self._config, self._cwd = config, config.settings.cwd
        self._size, self._tick, self._omissions = size_counter, tick, omissions
        self._sent: set[Path] = set()
        self._named_files: set[Path] = set()
        self.parts: list[str] = []
        self.images: list[Image] = []

    def gather(self) -> None:
        """Attach every file that the settings name or match."""
        entries = self._config.settings.entries(Settings.attach)
        parts = [(each, named_part(each.value, each.source.base or self._cwd)) for each in entries]
        self._named_files = {real(named) for _, named in parts}
        for (pattern, source), named in parts:
            if os.path.exists(named) and not named.is_dir():  # a file, or a pipe
                if not self._add(named, source):
                    raise _error(source, f"{named} is binary or not UTF-8; attach {_KINDS}")
            elif problem := self._add_matches(pattern, source):
                self._omissions.missing(Settings.attach, source, problem)

    def _add_matches(self, pattern: str, source: Source) -> str | None:
        """Attach the files that a wildcard matches. If it gives none, return the reason."""
        place = source.locate("attach")
        base, environ = source.base or self._cwd, self._config.environ
        matches = expand(pattern, base, environ, self._is_withheld, self._tick)
        if matches.warning:
            self._omissions.warn(f"{place}: {matches.warning}")
        self._omissions.report(list(map(self._name, matches.withheld)), place)
        if not (paths := matches.kept):
            return matches.problem
        others = [self._name(path) for path in paths if not self._add(path, source)]
        problem = f"left out {listing(others)}; roba attaches {_KINDS}"
        if 0 < len(others) < len(paths):
            self._omissions.warn(f"{place}: {problem}")
        return problem if len(others) == len(paths) else None

    def _is_withheld(self, path: Path) -> bool:
        return self._omissions.is_withheld(path) and real(path) not in self._named_files

    def _add(self, path: Path, source: Source) -> bool:
        """Attach one file. Return False if it is neither text nor an image."""
        if real(path) in self._sent:
            return True
        try:
            data = read_bytes(path, FILE_LIMIT, source.error, self._tick)
        except source.error as problem:
            raise _error(source, str(problem)) from None
        name = self._name(path)
        if media_type := media_type_of(data):
            if len(self.images) == IMAGE_COUNT_LIMIT:
                raise _error(source, f"over the limit of {IMAGE_COUNT_LIMIT} images; send fewer")
            self.images.append(image := Image(name, media_type, data))
            self._size.take(image.size)
            part = f"Image: {name}"
        else:
            try:
                part = fenced(f"File: {name}", text_in(data, path, source.error))
            except source.error:
                return False
        self.parts.append(self._size.counted(part))
        self._sent.add(real(path))
        return True

    def _name(self, path: Path) -> str:
        """Return the path by which the model finds the file. A worktree's run starts at its top."""
        root = self._config.pool.root or self._cwd
        start = root if self._config.settings.worktree else self._cwd
        return os.path.relpath(path, start) if path.is_relative_to(root) else str(path)


def _error(source: Source, problem: str) -> RobaError:
    return source.error(f"{source.locate('attach')}: {problem}")


def media_type_of(data: bytes) -> str | None:
    """Return an image's media type from its bytes, or None if it is no whole image.

    Claude would silently drop an image that is cut short.
    """
    if data.startswith(b"\x89PNG\r\n\x1a\n") and b"IEND" in data:
        return "image/png"
    if data.startswith(b"\xff\xd8\xff") and data.rfind(b"\xff\xd9") > 0:
        return "image/jpeg"
    if data.startswith((b"GIF87a", b"GIF89a")) and b"\0;" in data:
        return "image/gif"
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp" if len(data) >= 8 + int.from_bytes(data[4:8], "little") else None
    return None
