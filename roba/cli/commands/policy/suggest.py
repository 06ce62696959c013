"""`roba policy suggest`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from roba.claude.settings_files import (
    settings_files,
)
from roba.cli.app import App
from roba.cli.args.flags import BARE, VerbCommand
from roba.cli.commands.policy.flags import POLICY_SETTINGS, trusted_config
from roba.cli.config_tools.draft import draft_options, path_to_write
from roba.config.pool import FILE_NAME, SETS, home_folder
from roba.errors import UsageError
from roba.run.policy import policy_of
from roba.system.files import real, require_writable
from roba.text import counted, one_line

if TYPE_CHECKING:
    from roba.authoring.proposal import ProposedSet

_CALLS_SHOWN = 10


@click.command(cls=VerbCommand, settings=POLICY_SETTINGS)
@click.argument("traces", metavar="[TRACE]...", nargs=-1, type=click.Path())
@click.option(
    "--from-settings",
    "settings_file",
    is_flag=False,
    flag_value=BARE,
    metavar="[FILE]",
    help="Convert the `permissions` of claude's settings instead.",
)
@click.option("--name", default="suggested", metavar="NAME", help="The set's name: `suggested`.")
@draft_options("Add the set to PATH, or to ./roba.toml.")
@click.pass_obj
def suggest(
    app: App, traces: tuple[str, ...], settings_file: str | None, name: str, write: str | None
) -> None:
    """Propose a permission set for past calls.

    It prints the smallest set that would have let through the calls in this folder's session logs,
    or in files of --trace, less what the config allows or denies already. No model is called.
    """
    if write and write != BARE and not write.endswith(".toml"):  # the flag took a trace
        traces, write = (*traces, write), BARE
    path = path_to_write(app, write, app.cwd / FILE_NAME)
    if write is not None:
        require_writable(path, UsageError)
    if app.pool.starter(SETS, name) or not name.isprintable() or name != name.strip() or not name:
        raise UsageError(f"--name: `{name}` is a shipped set, or no name; choose another")
    if traces and settings_file is not None:
        raise UsageError("--from-settings reads no TRACE; give one or the other")
    proposal = _from_calls(app, traces) if settings_file is None else _converted(app, settings_file)
    has_rules = bool(proposal.allow or proposal.deny)
    if writes := has_rules and write is not None:
        from roba.config.editing import rewrite

        _require_same_meaning(app, proposal, path)
        rewrite(path, lambda text: proposal.added_to(text, name))
    if app.console.json:
        written = str(path) if writes else None
        app.console.print_json({"name": name, **proposal.as_json(), "written": written})
        return
    if has_rules:
        app.console.print(proposal.as_toml(name))
    _note_omissions(app, proposal, _CALLS_SHOWN if settings_file is None else None)
    use = f"use it with --permissions {shlex.quote(name)}"
    ending = f"wrote {path}; {use}" if writes else f"read it, save it with --write, and {use}"
    app.console.note(ending if has_rules else "there is no rule to add")


def _require_same_meaning(app: App, proposal: "ProposedSet", path: Path) -> None:
    """Raise if the set's relative paths would name other places in the file at `path`."""
    is_projects = path.name == FILE_NAME and real(path) != real(app.pool.user_file)
    if is_projects and real(path.parent) != real(app.cwd) and proposal.has_relative_paths:
        raise UsageError(
            f"--write: the set's paths start at {app.cwd}, so in {path} they would name other "
            f"places; write it to ./{FILE_NAME} or to the user file"
        )


def _from_calls(app: App, traces: tuple[str, ...]) -> "ProposedSet":
    from roba.authoring.from_calls import proposal_for
    from roba.authoring.past_calls import PastCalls
    from roba.sessions.store import LogStore

    config = trusted_config(app, None)
    past = PastCalls(app.cwd, config.trust.project)
    for trace in traces:
        past.read_trace(app.cwd / os.path.expanduser(trace))
    logs = [] if traces else list(LogStore(app.environ).sessions_of(app.cwd))
    for log in logs:
        past.read_session(log)
    if not app.console.json:
        read = counted(len(traces), "trace") if traces else counted(len(logs), "session")
        app.console.note(f"{counted(len(past), 'call')} in {read}")
    return proposal_for(past, policy_of(config))


def _converted(app: App, given: str) -> "ProposedSet":
    from roba.authoring.from_settings import converted, named_file

    path = Path(os.path.abspath(os.path.expanduser(given)))
    files = settings_files(app.config()) if given == BARE else [named_file(path, app.environ)]
    if not files:
        raise UsageError("claude has no settings file here; name one, as in --from-settings FILE")
    if not app.console.json:
        app.console.note(f"from {', '.join(str(file.source.file) for file in files)}")
    return converted(files, app.cwd, home_folder(app.environ))


def _note_omissions(app: App, proposal: "ProposedSet", limit: int | None) -> None:
    shown = proposal.left_out[:limit]
    for what, reason, calls in shown:
        heading = f"left out, {counted(calls, 'call')}" if calls else "not carried over"
        line = f"{heading}: {one_line(what, 100)}: {one_line(reason, 300)}"
        app.console.note(app.console.wrapped(line), "yellow")
    if more := len(proposal.left_out) - len(shown):
        app.console.note(f"{more} more are left out; --json lists all", "yellow")
