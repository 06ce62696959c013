"""A finished prompt, and the limits on its size."""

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
    """An attached picture, which is sent as an image block."""

    name: str
    media_type: str
    data: bytes

    @property
    def size(self) -> int:
        """The bytes that it takes in a request, as base64."""
        return len(self.data) * 4 // 3


class Prefix(NamedTuple):
    """The start of a prompt that other requests share, which is sent as a block of its own."""

    text: str = ""
    has_own_turn: bool = False
    """Whether it is an earlier turn, and so comes before the context that claude adds."""
    is_marked: bool = False
    """Whether it asks the API to cache it. Claude would log the mark, so use it with no session."""


class Prompt(NamedTuple):
    """What the model is sent."""

    text: str
    images: Sequence[Image] = ()
    asked: str = ""
    """The user's own words, which name the session."""
    command: str = ""
    """The end of `text` from a slash command on, if claude is to expand that command."""
    parts: Sequence[str] = ()
    """The text of each source, in the order in which they were joined."""
    prefix: Prefix = Prefix()

    @property
    def blocks(self) -> list[str]:
        """The text after the prefix, as blocks. Claude looks for a slash command in the last."""
        context = self.text.removesuffix(self.command).rstrip() if self.command else self.text
        return [block for block in (context.removeprefix(self.prefix.text), self.command) if block]


class SizeCounter:
    """Adds up a prompt's size as it is gathered, so that too large a one is refused early."""

    def __init__(self) -> None:
        self._used = 0

    def take(self, size: int) -> None:
        """Count `size` more bytes, and raise if the prompt is then over the limit."""
        self._used += size
        require_size_within_limit(self._used)

    def counted(self, text: str) -> str:
        """Count the text's size, and return the text."""
        self.take(size_of(text))
        return text


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def require_size_within_limit(size: int, what: str = "the prompt") -> None:
    if size > PROMPT_LIMIT:
        raise UsageError(f"{what} is longer than {STATED_LIMIT}; send less")


def output_of(child: Child, tick: Tick, what: str) -> bytearray:
    """Read a child's whole stdout, and raise as soon as it is over the prompt's limit."""
    output = bytearray()
    for chunk in child.output():
        tick()
        output += chunk
        require_size_within_limit(len(output), what)
    return output
