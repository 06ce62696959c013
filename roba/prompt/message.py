"""A finished prompt."""

from collections.abc import Sequence
from typing import NamedTuple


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
