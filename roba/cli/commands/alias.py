"""`roba alias`."""

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbGroup, completing
from roba.cli.commands import profile
from roba.cli.config_tools.draft import ConfigDrafter, draft_options
from roba.config.merged import alias_table, as_toml
from roba.config.pool import Alias
from roba.config.settings import Settings
from roba.errors import UsageError
from roba.prompt.template import Template
from roba.suggest import unknown_name
from roba.text import one_line, table

command = VerbGroup(commands=[profile.path])


@command.command("list", settings=[Settings.json])
@click.pass_obj
def list_(app: App) -> None:
    """List every alias, the starters too."""
    aliases = app.pool.aliases()
    app.warn_of_shadowing()
    width = 3 if any(alias.agent for alias in aliases) else 2
    rows = [(alias.name, one_line(alias.description, 70), alias.agent) for alias in aliases]
    app.report(
        [_as_json(alias) for alias in aliases],
        lambda: table(row[:width] for row in [("NAME", "DESCRIPTION", "AGENT"), *rows]),
    )


@command.command(settings=[Settings.json])
@click.argument("name", shell_complete=completing("alias"))
@click.pass_obj
def show(app: App, name: str) -> None:
    """Print an alias and a preview of its prompt. No command in it is run."""
    if not (alias := app.pool.alias(name)):
        raise UsageError(unknown_name("alias", name, app.pool.names("alias")))
    app.report(_as_json(alias), lambda: description_of(alias))


@command.command(settings=[Settings.model])
@click.argument("wish", metavar="TEXT")
@draft_options("Append it to PATH, or to the user file.")
@click.pass_obj
def draft(app: App, wish: str, write: str | None) -> None:
    """Have claude draft an alias from a description."""
    ConfigDrafter(app, "alias", write).make(wish)


def description_of(alias: Alias) -> str:
    """Describe an alias as valid TOML, so that it can be copied into a file and changed."""
    template = Template(alias)
    notes = [f"From {alias.source.file or 'the starters'}", f"Usage: {template.usage}"]
    if alias.template:
        notes += ["Prompt:", *(f"  {line}" for line in template.preview().strip().split("\n"))]
    comments = "\n".join(f"# {note}".rstrip() for note in notes)
    return f"{as_toml({'alias': {alias.name: alias_table(alias)}})}\n\n{comments}"


def _as_json(alias: Alias) -> dict[str, object]:
    return alias._asdict() | {"source": alias.source.as_json()}
