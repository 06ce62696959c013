"""A finished prompt."""

import re
from collections.abc import Sequence
from typing import NamedTuple

SLASH_COMMAND = re.compile(r"\s*/([\w.:-]+)(\s|$)")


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
