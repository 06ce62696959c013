"""`--attach`: text goes into the prompt under its name, and a picture beside the prompt."""

import os
from collections.abc import Callable
from pathlib import Path

from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import Source
from roba.errors import RobaError
from roba.prompt.framing import fenced
from roba.prompt.images import IMAGE_COUNT_LIMIT, media_type_of
from roba.prompt.limits import FILE_LIMIT, Room
from roba.prompt.message import Image
from roba.prompt.wildcards import named_part, without_ignored
from roba.system.files import matching_files, read_bytes, real, text_in
from roba.system.git import GitError
from roba.system.process import Tick
from roba.text import listing

_KINDS = "UTF-8 text, or a whole PNG, JPEG, GIF or WebP image"


class Attachments:
    def __init__(self, config: Config, room: Room, tick: Tick, warn: Callable[[str], None]) -> None:
        self._config, self._cwd = config, config.settings.cwd
        self._room, self._tick, self._warn = room, tick, warn
        self._sent: set[Path] = set()
        self.parts: list[str] = []
        self.images: list[Image] = []

    def gather(self) -> None:
        for pattern, source in self._config.settings.entries(Settings.attach):
            named = named_part(pattern, source.base or self._cwd)
            if os.path.exists(named) and not named.is_dir():  # a file, or a pipe
                if not self._add(named, source):
                    raise _error(source, f"{named} is binary or not UTF-8; attach {_KINDS}")
                continue
            paths = self._matches(pattern, named, source)
            if others := [self._name(path) for path in paths if not self._add(path, source)]:
                place = source.locate("attach")
                self._warn(f"{place}: left out {listing(others)}; roba attaches {_KINDS}")

    def _matches(self, pattern: str, top: Path, source: Source) -> list[Path]:
        place = source.locate("attach")
        if not (paths := matching_files(pattern, source.base or self._cwd)):
            is_folder = os.path.isdir(source.path(pattern, self._cwd))
            hint = f"; for a folder's files, write '{Path(pattern, '**')}'" if is_folder else ""
            self._warn(f"{place}: no file matches {pattern}{hint}")
            return []
        try:
            kept = without_ignored(paths, top, self._config.environ, self._tick)
        except GitError as problem:
            self._warn(f"{place}: {pattern} may take files that git ignores, since {problem}")
            return paths
        if not kept:
            self._warn(f"{place}: git ignores every file that matches {pattern}; name one outright")
        return kept

    def _add(self, path: Path, source: Source) -> bool:
        """False for a file of a kind that cannot be sent."""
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
            self._room.take(image.size)
            part = f"Image: {name}"
        else:
            try:
                part = fenced(f"File: {name}", text_in(data, path, source.error))
            except source.error:
                return False
        self.parts.append(self._room.counted(part))
        self._sent.add(real(path))
        return True

    def _name(self, path: Path) -> str:
        is_near = path.is_relative_to(self._config.pool.root or self._cwd)
        return os.path.relpath(path, self._cwd) if is_near else str(path)


def _error(source: Source, problem: str) -> RobaError:
    return source.error(f"{source.locate('attach')}: {problem}")
