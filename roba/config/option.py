"""The declaration of one setting."""

from enum import Enum, Flag, IntEnum, auto
from typing import Any, ClassVar, Generic, Literal, Self, overload

from roba.config.kinds import FLAG, Kind, T


class Reach(IntEnum):
    """Where a setting can be given. Each level includes those before it."""

    FLAG = auto()
    API = auto()
    VARIABLE = auto()
    FILE = auto()


class Clone(Enum):
    """What an untrusted clone's files may do with a setting."""

    TURN_OFF = auto()
    TURN_ON = auto()
    ANYTHING = auto()
    ADD = auto()
    """Add items to the list, but remove none."""
    ASK = auto()
    """Add rules that ask about what is allowed anyway, but remove none."""
    LOWER = auto()
    """Lower the limit, but neither raise nor remove it."""
    NAME_OWN_FILES = auto()
    """Name files, as long as they belong to the project."""
    TIGHTEN_MODE = auto()
    """Choose a stricter permission mode."""


class Use(Flag):
    """Marks for code that handles a group of settings without naming each."""

    NONE = 0
    CLAUDE = auto()
    """Claude gets it as the flag of the same name."""
    DRAFTS = auto()
    """It also applies to the run that drafts a config."""
    POLICY = auto()
    """It shapes the policy, so `roba policy` takes it."""
    POWER = auto()
    """A project file that widens it unasked is named on stderr."""
    SHORT_HELP = auto()


class Option(Generic[T]):
    """The declaration of a setting.

    It is a descriptor: `Settings.model` is the Option, and `settings.model` is its value.
    """

    key: str

    def __init__(
        self,
        kind: Kind[T],
        help: str,
        metavar: str = "",
        short: str = "",
        *,
        default: T | None = None,
        bare: object = None,
        reach: Reach = Reach.FILE,
        clone: Clone = Clone.TURN_OFF,
        accumulates: bool = False,
        adds_to: str = "",
        conflicts: tuple[str, ...] = (),
        flag: str = "",
        off_flag: str = "",
        use: Use = Use.NONE,
        names: Literal["file", "folder"] | None = None,
        risk: str = "",
        top_level_risk: str = "",
    ) -> None:
        self.kind, self.help, self.metavar, self.short = kind, help, metavar, short
        self.default, self.reach, self.clone, self.use = default, reach, clone, use
        self.flag, self._off_flag = flag, off_flag
        self.bare = bare
        """The value when the flag stands alone, for a flag whose argument is optional."""
        self.accumulates = accumulates
        """Whether every layer only adds items. A variable or a flag replaces any other list."""
        self.adds_to = adds_to
        """The key of another list, to which this option appends without replacing it."""
        self.conflicts = conflicts
        """Keys that cannot share a command line with it. Across layers, the higher one wins."""
        self.names = names
        """Whether each value is the path of a file or a folder, which must exist before the run."""
        self.risk = risk
        """Why a person should look twice at a config that sets it."""
        self.top_level_risk = top_level_risk
        """Why it should be set in a profile, and not at the top level."""

    def __set_name__(self, topic: type, name: str) -> None:
        self.key = name.removesuffix("_")
        self.flag = self.flag or "--" + self.key.replace("_", "-")

    @overload
    def __get__(self, settings: None, topic: type) -> Self: ...

    @overload
    def __get__(self, settings: "Topic", topic: type) -> T: ...

    def __get__(self, settings: "Topic | None", topic: type) -> Self | T:
        if settings is None:
            return self
        value = settings.value(self)
        return self.kind.unset if value is None else value

    @property
    def off_flag(self) -> str | None:
        """The flag that turns the setting off, such as `--no-json`, if there is one."""
        if self._off_flag or self.kind is not FLAG or self.reach < Reach.VARIABLE:
            return self._off_flag or None
        name = self.flag.removeprefix("--")
        return "--" + (name.removeprefix("no-") if name.startswith("no-") else f"no-{name}")

    @property
    def variable(self) -> str:
        """The name of the setting's environment variable."""
        return "ROBA_VAR_<NAME>" if self.key == "vars" else f"ROBA_{self.key.upper()}"


class Topic:
    """A group of options that share a heading in the help."""

    title: ClassVar[str]

    @classmethod
    def options(cls) -> list[Option[Any]]:
        return [each for each in vars(cls).values() if isinstance(each, Option)]

    def value(self, option: Option[T]) -> T | None:
        """Return an option's value, or None if no layer set it and it has no default."""
        return option.default
