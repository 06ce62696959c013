"""Offer a shell the completions of a flag's value or an argument."""

import contextlib
import os
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

import click
from click.shell_completion import CompletionItem

from roba.cli.app import TYPED, App
from roba.config.option import Option
from roba.config.options import OptionTable
from roba.config.pool import SETS, Pool, load_pool
from roba.errors import RobaError
from roba.sessions.store import LogStore
from roba.text import one_line

_RECENT_SESSIONS = 10
_PATH_KINDS = {"PATH": "file", "FILE": "file", "GLOB": "file", "DIR": "dir"}


def values_of(option: Option[Any], context: click.Context, start: str) -> list[CompletionItem]:
    """Return the completions of an option's value that begin with `start`."""
    if option.metavar in _PATH_KINDS:
        return [CompletionItem(start, type=_PATH_KINDS[option.metavar])]
    if option is OptionTable.continue_:
        return items(_recent_sessions(context), start)
    if option is OptionTable.session:
        return items(pool_of(context).sessions(), start)
    if option is OptionTable.profile:
        return names_in("profile", context, start)
    if option is OptionTable.permissions:
        return names_in(SETS, context, start)
    return items(dict.fromkeys(option.kind.choices, ""), start)


def names_in(table: str, context: click.Context, start: str) -> list[CompletionItem]:
    """Return the completions among the names of a config table, such as `profile`."""
    return items(dict.fromkeys(pool_of(context).names(table), ""), start)


def sessions_for(context: click.Context, start: str) -> list[CompletionItem]:
    """Return the completions among named sessions and this folder's recent ones."""
    return items(pool_of(context).sessions() | _recent_sessions(context), start)


def _recent_sessions(context: click.Context) -> dict[str, str]:
    from roba.sessions.summary import summaries

    with contextlib.suppress(RobaError):
        logs = LogStore(context.obj.environ).sessions_of(pool_of(context).cwd)
        return {log.id[:8]: each.label for log, each in islice(summaries(logs), _RECENT_SESSIONS)}
    return {}


def items(summaries: Mapping[str, str], start: str) -> list[CompletionItem]:
    """Return the names that begin with `start`, with their summaries.

    Names with special characters are dropped: a clone chooses them, and a shell may not quote them.
    """
    return [
        CompletionItem(name, help=one_line(summary, 60) or None)
        for name, summary in summaries.items()
        if name.startswith(start) and re.fullmatch(r"\w[\w.-]*", name)
    ]


def pool_of(context: click.Context) -> Pool:
    """Load the config files for completion. If they are broken, only the starters are offered."""
    app: App = context.obj
    folder = context.meta.get(TYPED, {}).get("cwd", "")
    with contextlib.suppress(RobaError, OSError):
        return load_pool(app.cwd / os.path.expanduser(folder), app.environ)
    return Pool(app.cwd, None, app.cwd, [])
