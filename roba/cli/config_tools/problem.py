"""One line of `roba config lint`."""

from pathlib import Path
from typing import NamedTuple


class Problem(NamedTuple):
    file: Path | None
    rule: str
    message: str
    severity: str = "error"
    hint: str | None = None
