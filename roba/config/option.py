"""What the option table says of one setting."""

from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

from roba.config.kinds import FLAG, Kind


class Reach(IntEnum):
    """Where a setting can be given. Each includes those before it."""

    FLAG = auto()
    VARIABLE = auto()
    FILE = auto()


class Clone(Enum):
    """What an untrusted clone's files may do with a setting."""

    TURN_OFF = auto()
    TURN_ON = auto()
    ANYTHING = auto()
    ADD = auto()
    LOWER = auto()
    NAME_OWN_FILES = auto()
    TIGHTEN_MODE = auto()


class Option(NamedTuple):
    key: str
    kind: Kind
    help: str
    metavar: str = ""
    short: str = ""
    default: Any = None
    bare: Any = None
    """The value when the flag stands alone, for a flag whose argument is optional."""
    reach: Reach = Reach.FILE
    clone: Clone = Clone.TURN_OFF
    accumulates: bool = False
    """No layer can drop an item. Other lists start afresh at a variable or a flag."""
    conflicts: tuple[str, ...] = ()
    """An error on one command line. Across layers, the higher cancels the lower."""
    spelt: str = ""
    """The flag, where it is not the key."""
    off: str = ""
    """The flag that turns it off, where it is not the usual one."""

    @property
    def flag(self) -> str:
        return self.spelt or "--" + self.key.replace("_", "-")

    @property
    def off_flag(self) -> str | None:
        if self.off or self.kind is not FLAG or self.reach is Reach.FLAG:
            return self.off or None
        name = self.flag.removeprefix("--")
        return "--" + (name.removeprefix("no-") if name.startswith("no-") else f"no-{name}")

    @property
    def variable(self) -> str:
        return "ROBA_VAR_<NAME>" if self.key == "vars" else f"ROBA_{self.key.upper()}"
