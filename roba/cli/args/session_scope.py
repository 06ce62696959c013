"""Options and formats that the verbs which read claude's logs share."""

import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import click

from roba.cli.app import App
from roba.config.kinds import COUNT, DURATION, Kind
from roba.errors import conflict
from roba.sessions.store import Log, LogStore, split_worktree
from roba.text import one_line

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")


def _parser(kind: Kind[Value]) -> Callable[[str], Value]:
    """Return a click type that parses a value of this kind."""

    def parse(text: str) -> Value:
        try:
            return kind.parse(str(text))
        except ValueError:
            raise click.BadParameter(f"it must be {kind.expected}; found {text!r}.") from None

    return parse


count, seconds = _parser(COUNT), _parser(DURATION)


def scope_options(function: Function) -> Function:
    """Add `--project` and `--all-projects` to a command."""
    project = click.option("--project", metavar="SLUG", help="Another project, by slug or path.")
    everywhere = click.option("--all-projects", is_flag=True, help="Every project.")
    return project(everywhere(function))


def logs_in_scope(app: App, project: str | None, all_projects: bool) -> list[Log]:
    """Return the session logs of this folder, of another project, or of all projects."""
    if project and all_projects:
        raise conflict("--project", "--all-projects")
    store = LogStore(app.environ)
    if all_projects:
        return store.logs()
    if project and project in store.slugs():
        return store.logs(project)
    return list(store.sessions_of(app.cwd / os.path.expanduser(project or "")))


def local_time(timestamp: str | None) -> str:
    """Format an ISO timestamp in local time. Return `-` if it is missing or invalid."""
    try:
        return f"{datetime.fromisoformat(timestamp or '').astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError):
        return "-"


def folder_name(cwd: str | None) -> str:
    """Return the short name of a session's project folder, for a table."""
    return one_line(split_worktree(Path(cwd or ""))[0].name, 14)
