"""How the parts of a prompt are set apart."""

import re
from collections.abc import Iterable


def fenced(label: str, text: str, language: str = "") -> str:
    """The fence is longer than any in the text, so the text cannot close it."""
    longest = max(map(len, re.findall(r"`{3,}", text)), default=2)
    fence = "`" * (longest + 1)
    return f"{label}\n{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def joined(parts: Iterable[str]) -> str:
    return "\n\n".join(part.rstrip() for part in parts if part.strip())
