"""How large a prompt may be. It is counted as it is gathered, so that a refusal comes early."""

from roba.errors import UsageError
from roba.system.files import MIB
from roba.system.process import Child, Tick

FILE_LIMIT = 10 * MIB
PROMPT_LIMIT = 32 * MIB
STATED_LIMIT = f"the limit of {PROMPT_LIMIT // MIB} MiB ({PROMPT_LIMIT:,} bytes)"


class Room:
    def __init__(self) -> None:
        self._used = 0

    def take(self, size: int) -> None:
        self._used += size
        require_room(self._used)

    def counted(self, text: str) -> str:
        self.take(size_of(text))
        return text


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def require_room(size: int, what: str = "the prompt") -> None:
    if size > PROMPT_LIMIT:
        raise UsageError(f"{what} is longer than {STATED_LIMIT}; send less")


def output_of(child: Child, tick: Tick, what: str) -> bytearray:
    output = bytearray()
    for chunk in child.output():
        tick()
        output += chunk
        require_room(len(output), what)
    return output
