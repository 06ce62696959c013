"""The option table. Flags, variables, validation, trust and the reference derive from it."""

from typing import Any

from roba.config.option import Option, Reach, Topic, Use
from roba.config.topics.config import ConfigOptions
from roba.config.topics.limits import LimitOptions
from roba.config.topics.model import ModelOptions
from roba.config.topics.output import OutputOptions
from roba.config.topics.permissions import PermissionOptions
from roba.config.topics.prompt import PromptOptions
from roba.config.topics.sandbox import SandboxOptions
from roba.config.topics.sessions import SessionOptions
from roba.errors import conflict


class OptionTable(
    PromptOptions,
    PermissionOptions,
    SandboxOptions,
    ModelOptions,
    LimitOptions,
    SessionOptions,
    OutputOptions,
    ConfigOptions,
):
    """The options of every topic, in the order of the help."""


TOPICS = {
    topic.title: topic.options() for topic in OptionTable.__bases__ if issubclass(topic, Topic)
}
OPTIONS = {option.key: option for options in TOPICS.values() for option in options}
FILE_OPTIONS = {key: option for key, option in OPTIONS.items() if option.reach is Reach.FILE}
POSTURE = (OptionTable.readonly.key, OptionTable.writable.key, OptionTable.full_auto.key)
"""The keys that say how much a run may do, strictest first. Setting one replaces all three."""


def options_for(use: Use) -> list[Option[Any]]:
    """Return the options that are marked with `use`."""
    return [option for option in OPTIONS.values() if use in option.use]


def conflicting(key: str) -> set[str]:
    """Return the keys that conflict with `key`, whichever of the two declares it."""
    others = {other.key for other in OPTIONS.values() if key in other.conflicts}
    return others | set(OPTIONS[key].conflicts)


def require_no_conflict(values: dict[str, Any]) -> None:
    """Raise a UsageError if the values of one command line conflict."""
    for key, value in values.items():
        for other in OPTIONS[key].conflicts:
            if value and values.get(other):
                raise conflict(OPTIONS[key].flag, OPTIONS[other].flag)
