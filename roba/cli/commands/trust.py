"""`roba trust`."""

import os
from pathlib import Path

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.config.editing import pattern_for, rewrite, with_trust, without_trust
from roba.config.pool import Pool, read_file, user_file
from roba.config.powers.search import take_inventory
from roba.config.project import Project
from roba.config.settings import Settings
from roba.config.trust import covers, listable_folders
from roba.errors import UsageError, conflict
from roba.system.files import real


@click.command(cls=VerbCommand, settings=[Settings.json])
@click.argument("path", default=".", type=click.Path())
@click.option("--list", "lists", is_flag=True, help="Print what is trusted.")
@click.option("--revoke", is_flag=True, help="Take the trust back.")
@click.pass_obj
def command(app: App, path: str, lists: bool, revoke: bool) -> None:
    """Trust the project at PATH, or all that match a quoted glob.

    Its roba.toml may then widen the policy and run commands, and claude loads its settings, hooks
    and MCP servers. The command lists those powers, and a new or changed one needs trust again.
    A glob covers whatever is there, now and later.
    """
    if lists and revoke:
        raise conflict("--list", "--revoke")
    own = user_file(app.environ)
    if lists:
        app.report(_trusted(own), lambda: "\n".join(_trusted(own)), "nothing is trusted")
        return
    target, is_glob = _target(app.cwd, path, must_exist=not revoke)
    pool = Pool(target, None, own, [read_file(own, in_project=False)] if own.exists() else [])
    project = Project(target, pool, app.environ)
    target = project.root if target.is_dir() else target
    pattern = str(target) if is_glob else pattern_for(target)
    if revoke:
        before = _trusted(own)
        if before:
            rewrite(own, lambda text: without_trust(text, pattern))
        listable = listable_folders(project) if target.is_dir() else [target]
        for wider in (
            entry for entry in _trusted(own) if any(covers(entry, each) for each in listable)
        ):
            raise UsageError(f"`{wider}` in {own} still trusts {target}; revoke that pattern")
        news = "no longer trusted" if _trusted(own) != before else "not listed"
    else:
        inventory = None if is_glob else take_inventory(project, pool, app.environ)
        rewrite(own, lambda text: with_trust(text, pattern, inventory and inventory.digests()))
        for power in inventory.powers if inventory else ():
            app.console.note(app.console.wrapped(str(power)), "yellow")
        news = "trusted"
    app.report(_trusted(own), lambda: f"{target} is {news} in {own}")


def _trusted(own: Path) -> list[str]:
    return read_file(own, in_project=False).data.get("trusted", []) if own.exists() else []


def _target(cwd: Path, text: str, must_exist: bool) -> tuple[Path, bool]:
    """Return the folder or the glob, and whether it is a glob."""
    path = real(cwd / os.path.expanduser(text))
    if path.is_dir():
        return path, False
    is_glob = any(mark in text for mark in "*?[")
    if must_exist and not is_glob:
        raise UsageError(f"there is no folder {path}; name a folder, or a quoted glob")
    return path, is_glob
