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


class Options(
    PromptOptions,
    PermissionOptions,
    SandboxOptions,
    ModelOptions,
    LimitOptions,
    SessionOptions,
    OutputOptions,
    ConfigOptions,
):
    """Every topic, in the order of the help."""


TOPICS = {topic.title: topic.options() for topic in Options.__bases__ if issubclass(topic, Topic)}
OPTIONS = {option.key: option for options in TOPICS.values() for option in options}
FILE_OPTIONS = {key: option for key, option in OPTIONS.items() if option.reach is Reach.FILE}
POSTURE = (Options.readonly.key, Options.writable.key, Options.full_auto.key)
"""Strictest first. A layer that names one of these replaces all three."""


def options_for(use: Use) -> list[Option[Any]]:
    return [option for option in OPTIONS.values() if use in option.use]


def conflicting(key: str) -> set[str]:
    others = {other.key for other in OPTIONS.values() if key in other.conflicts}
    return others | set(OPTIONS[key].conflicts)


def require_no_conflict(values: dict[str, Any]) -> None:
    """Within one command line."""
    for key, value in values.items():
        for other in OPTIONS[key].conflicts:
            if value and values.get(other):
                raise conflict(OPTIONS[key].flag, OPTIONS[other].flag)
