"""`{{NAME}}` in the text that the user wrote."""

import re
from collections.abc import Mapping

_PLACEHOLDER = re.compile(r"\{\{([^{}\n]+)\}\}")


class Variables:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self.unfilled: list[str] = []

    def fill(self, text: str) -> str:
        return _PLACEHOLDER.sub(self._value, text)

    def _value(self, placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name not in self._values and name.isidentifier() and name not in self.unfilled:
            self.unfilled.append(name)
        return self._values.get(name, placeholder[0])
