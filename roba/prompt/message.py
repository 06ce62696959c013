"""A finished prompt."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from roba.errors import UsageError
from roba.system.files import MIB
from roba.system.process import Child, Tick

SLASH_COMMAND = re.compile(r"\s*/([\w.:-]+)(\s|$)")
FILE_LIMIT = 10 * MIB
PROMPT_LIMIT = 32 * MIB
STATED_LIMIT = f"the limit of {PROMPT_LIMIT // MIB} MiB ({PROMPT_LIMIT:,} bytes)"


class Image(NamedTuple):
    """An attached picture, which the model gets as such."""

    name: str
    media_type: str
    data: bytes

    @property
    def size(self) -> int:
        """As it is sent, in base64."""
        return len(self.data) * 4 // 3


class Prompt(NamedTuple):
    """What the model is sent."""

    text: str
    images: Sequence[Image] = ()
    asked: str = ""
    """The user's own words, which name the session."""
    command: str = ""
    """The end of `text`, from a slash command on, where claude is to expand one."""

    @property
    def blocks(self) -> list[str]:
        """Claude looks for a command only at the start of the last block."""
        context = self.text.removesuffix(self.command).rstrip() if self.command else self.text
        return [block for block in (context, self.command) if block]


class SizeCounter:
    def __init__(self) -> None:
        self._used = 0

    def take(self, size: int) -> None:
        self._used += size
        require_size_within_limit(self._used)

    def counted(self, text: str) -> str:
        self.take(size_of(text))
        return text


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def require_size_within_limit(size: int, what: str = "the prompt") -> None:
    if size > PROMPT_LIMIT:
        raise UsageError(f"{what} is longer than {STATED_LIMIT}; send less")


def output_of(child: Child, tick: Tick, what: str) -> bytearray:
    output = bytearray()
    for chunk in child.output():
        tick()
        output += chunk
        require_size_within_limit(len(output), what)
    return output
