"""`{{NAME}}` in the text that the user wrote."""

import re
from collections.abc import Callable, Mapping

_PLACEHOLDER = re.compile(r"\{\{([^{}\n]+)\}\}")


def names_in(text: str) -> set[str]:
    """Return the name of each `{{NAME}}` in the text."""
    return set(_PLACEHOLDER.findall(text))


class Variables:
    """Fills in `{{NAME}}`, and remembers the names that had no value."""

    def __init__(self, values: Mapping[str, str], counted: Callable[[str], str]) -> None:
        """Take the values. `counted` is called on each insertion, so it can enforce a limit."""
        self._values, self._counted = values, counted
        self.unfilled: set[str] = set()

    def fill(self, text: str) -> str:
        return _PLACEHOLDER.sub(self._value, text)

    def _value(self, placeholder: re.Match[str]) -> str:
        if (name := placeholder[1]) in self._values:
            return self._counted(self._values[name])
        if name.isidentifier():
            self.unfilled.add(name)
        return placeholder[0]
