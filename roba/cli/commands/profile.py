"""`roba profile`."""

import os
from pathlib import Path

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbGroup, completing
from roba.cli.config_tools.draft import ConfigDrafter, draft_options
from roba.config.merged import as_toml, inherited_profile_table
from roba.config.pool import find_files, user_file
from roba.config.settings import Settings
from roba.errors import ConfigError, UsageError
from roba.suggest import unknown_name
from roba.text import table

SAMPLE = Path(__file__).parents[2] / "config/sample.toml"

command = VerbGroup()


@command.command("list", settings=[Settings.json])
@click.pass_obj
def list_(app: App) -> None:
    """Name every profile, the starters too."""
    names = app.pool.names("profile")
    app.report(names, lambda: "\n".join(names))


@command.command(settings=[Settings.json])
@click.argument("name", shell_complete=completing("profile"))
@click.pass_obj
def show(app: App, name: str) -> None:
    """Print a profile, merged across files and with those that it extends."""
    if not app.pool.tables("profile", name):
        raise UsageError(unknown_name("profile", name, app.pool.names("profile")))
    values = inherited_profile_table(app.pool, name)
    app.report(values, lambda: as_toml({"profile": {name: values}}))


@command.command(settings=[Settings.json, Settings.profile, Settings.no_default_profile])
@click.pass_obj
def active(app: App) -> None:
    """Print the profile that a run here would apply."""
    if not (profile := app.config().profile):
        app.report(None, str, "no profile is active")
        return
    name, values = profile.value, inherited_profile_table(app.pool, profile.value)
    if not app.console.json:
        why = {"default": "auto-applied", "env": "from ROBA_PROFILE env", "CLI": "from --profile"}
        app.console.note(f"active: {name} ({why[profile.source.layer]})")
    result = {"name": name, "source": profile.source.layer, "settings": values}
    app.report(result, lambda: as_toml({"profile": {name: values}}))


@command.command(settings=[Settings.json])
@click.pass_obj
def path(app: App) -> None:
    """List the config files that apply here, lowest first."""
    own = user_file(app.environ)
    project = [str(path) for path, in_project in find_files(app.cwd, app.environ) if in_project]
    rows = [("user:", f"{own}{'' if own.exists() else ' (absent)'}")]
    rows += [("project:", path) for path in project]
    result = {"user": str(own), "user_exists": own.exists(), "project": project}
    app.report(result, lambda: table(rows))


@command.command()
@click.option("--force", is_flag=True, help="Replace the file, and keep a copy of it.")
@click.pass_obj
def init(app: App, force: bool) -> None:
    """Write the annotated sample to the user file."""
    from roba.config.editing import keep_copy, replace_file

    own = user_file(app.environ)
    if os.path.exists(own) and not force:
        raise ConfigError(f"{own} exists; pass --force to replace it and keep a copy")
    if os.path.exists(own):
        app.console.note(f"the old file is now {keep_copy(own)}")
    replace_file(own, lambda _: SAMPLE.read_text("utf-8"))
    app.console.print(f"wrote {own}")


@command.command(settings=[Settings.model])
@click.argument("wish", metavar="TEXT")
@draft_options("Append it to PATH, or to the user file.")
@click.pass_obj
def draft(app: App, wish: str, write: str | None) -> None:
    """Have claude draft a profile from a description."""
    ConfigDrafter(app, "profile", write).make(wish)
