"""What the user said, in a prompt that claude and roba have added to."""

import re

from roba.prompt.framing import without_context

_ELEMENT = re.compile(
    r"<(command-\w+|local-command-\w+|bash-\w+|ide_\w+|system-reminder|task-notification)>"
    r"(.*?)</\1>",
    re.DOTALL,
)


def own_words(prompt: str) -> str:
    """If the user said nothing but attached something, it is that."""
    text = without_context(prompt).strip()
    if text.startswith("<"):
        elements = dict(_ELEMENT.findall(text))
        if name := elements.get("command-name"):
            return f"/{name.removeprefix('/')} {elements.get('command-args', '')}"
        if command := elements.get("bash-input"):
            return f"! {command}"
        return _ELEMENT.sub("", text)
    return text or prompt.strip().partition("\n")[0]
