"""How the parts of a prompt are set apart."""

import re
from collections.abc import Iterable

UNTRACKED = "Untracked files, which the diff leaves out:"
WITHHELD = "Files that the policy withholds, which are left out:"
_LABEL = rf"(?:File: .+|Image: .+|git (?:diff(?: \S+)?|log -n \d+|status):|{UNTRACKED}|{WITHHELD})"
_PART = re.compile(rf"^(?:Image: .+|{_LABEL}\n(`{{3,}})\w*\n(?s:.*?)\n\1)$", re.MULTILINE)


def fenced(label: str, text: str, language: str = "") -> str:
    """The fence is longer than any in the text, so the text cannot close it."""
    longest = max(map(len, re.findall(r"`{3,}", text)), default=2)
    fence = "`" * (longest + 1)
    return f"{label}\n{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def joined(parts: Iterable[str]) -> str:
    return "\n\n".join(part.rstrip() for part in parts if part.strip())


def is_label(line: str) -> bool:
    return bool(re.fullmatch(_LABEL, line))


def without_context(prompt: str) -> str:
    """What is left without the attachments and git's output."""
    return _PART.sub("", prompt)
