"""Noticing a server that cuts a prompt to its window in silence, by the tokens that it reports."""

import re
from collections.abc import Hashable

from roba.vet.runners.task import TooLongError

# No common tokenizer joins two of these.
_PIECE = re.compile(r"[^\w\s]?[^\W\d]+|\d+|[^\w\s]+")
_SMALLEST_WINDOW = 2048
_BARE_INSTRUCTIONS = 256
_WINDOWS: set[tuple[Hashable, int]] = set()
"""Where each model has cut a prompt. Half that prompt may be cut there too, and by less."""


class PromptGauge:
    """Holds what a server says that it read against the least that the text can come to."""

    def __init__(self, model: Hashable) -> None:
        self._model = model
        self.bytes = self._pieces = 0
        self._is_believed = False

    def add(self, text: str) -> None:
        self.bytes += len(text.encode(errors="replace"))
        self._pieces += _PIECE.subn("", text)[1]

    def require_whole(self, tokens: int) -> None:
        least = min(self._pieces * 4 // 5, self.bytes // 6)
        is_a_windows_size = tokens >= _SMALLEST_WINDOW - 1 and 1 in (
            tokens.bit_count(),
            (tokens + 1).bit_count(),
        )
        if is_a_windows_size:
            least = max(self._pieces, self.bytes // 3)
        # A count that is too small for any window is a placeholder, unless earlier ones were true:
        # then the server has dropped whole messages.
        smallest = _BARE_INSTRUCTIONS if self._is_believed else _SMALLEST_WINDOW // 2
        is_at_a_window = (
            self._model,
            tokens,
        ) in _WINDOWS and _SMALLEST_WINDOW <= tokens < self.bytes // 3
        if is_at_a_window or (smallest <= tokens < least and least >= _SMALLEST_WINDOW):
            _WINDOWS.add((self._model, tokens))
            raise TooLongError(
                f"the server cut the prompt: it read {tokens} tokens of {self.bytes} bytes. Give "
                "the model a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), or lower "
                "--max-diff-bytes"
            )
        self._is_believed |= tokens >= least
