"""Label and fence the parts of a prompt, and strip them out again."""

import os
import re
from collections.abc import Iterable, Sequence

UNTRACKED = "Untracked files, which the diff leaves out:"
WITHHELD = "Files that the policy withholds, which are left out:"
_LABEL = rf"(?:File: .+|Image: .+|git (?:diff(?: \S+)?|log -n \d+|status):|{UNTRACKED}|{WITHHELD})"
_PART = re.compile(rf"^(?:Image: .+|{_LABEL}\n(`{{3,}})\w*\n(?s:.*?)\n\1)$", re.MULTILINE)


def fenced(label: str, text: str, language: str = "") -> str:
    """Return the text in a code fence under a label. The text cannot close that fence."""
    longest = max(map(len, re.findall(r"`{3,}", text)), default=2)
    fence = "`" * (longest + 1)
    return f"{label}\n{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def joined(parts: Iterable[str]) -> str:
    """Join the parts that are not blank, with an empty line between them."""
    return "\n\n".join(part.rstrip() for part in parts if part.strip())


def common_start(texts: Sequence[str]) -> str:
    """Return the longest text with which all of `texts` begin."""
    return os.path.commonprefix(texts)  # noqa: RUF071  (these are no paths)


def without_context(prompt: str) -> str:
    """Return a prompt without its attachments and git's output."""
    return _PART.sub("", prompt)
