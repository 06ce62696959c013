"""`roba skill`."""

import os
import shlex
from collections.abc import Sequence

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbGroup
from roba.config.settings import Settings
from roba.errors import ConfigError, UsageError
from roba.skill import SkillFolder, claudes_place, known_places, usual_places
from roba.text import table

command = VerbGroup()

_folder_option = click.option(
    "--dir", "folder", metavar="DIR", type=click.Path(), help="This folder of skills alone."
)


@command.command(settings=[Settings.json])
@_folder_option
@click.option("--force", is_flag=True, help="Replace an edited skill, and keep a copy of it.")
@click.pass_obj
def install(app: App, folder: str | None, force: bool) -> None:
    """Write the skill to ~/.agents/skills, or bring it up to date."""
    places = _named(app, folder) or usual_places(app.environ)
    for place in places:
        if place.state() == "edited" and not force:
            raise ConfigError(
                f"{place.file} is not as roba wrote it; pass --force to replace it and keep a copy"
            )
    for place in places:
        if copy := place.install():
            app.console.note(f"the old file is now {copy}")
    _report(app, places)
    claudes = claudes_place(app.environ)
    if folder is None and claudes and claudes.state() != "current":
        app.console.note(f"For Claude Code too: {install_command(claudes)}")


@command.command(settings=[Settings.json])
@_folder_option
@click.pass_obj
def status(app: App, folder: str | None) -> None:
    """Say whether each copy is current, outdated, edited or missing."""
    _report(app, _named(app, folder) or known_places(app.environ))


def install_command(place: SkillFolder) -> str:
    return f"roba skill install --dir {shlex.quote(str(place.parent))}"


def _named(app: App, folder: str | None) -> list[SkillFolder]:
    if folder is not None and not folder.strip():
        raise UsageError("--dir was given an empty DIR")
    return [SkillFolder(app.cwd / os.path.expanduser(folder))] if folder else []


def _report(app: App, places: Sequence[SkillFolder]) -> None:
    rows = [(place.state(), str(place.file)) for place in places]
    app.report([{"path": path, "state": state} for state, path in rows], lambda: table(rows))
