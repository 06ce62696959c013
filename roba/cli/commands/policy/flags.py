"""The flags that choose the policy which a command is about."""

import click

from roba.cli.app import App
from roba.cli.args.parser import layer_of_call
from roba.config.option import Use
from roba.config.options import options_for
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.errors import UsageError
from roba.run.policy import dropped_items
from roba.suggest import unknown_name

POLICY_SETTINGS = [*options_for(Use.POLICY), Settings.json, Settings.plain]

under_alias = click.option("--alias", "alias_name", metavar="NAME", help="As under this alias.")


def trusted_config(app: App, alias_name: str | None) -> Config:
    """Resolve the config, under an alias if named, and raise if it needs trust that it lacks."""
    if alias_name and not app.pool.alias(alias_name):
        raise UsageError(unknown_name("alias", alias_name, app.pool.names("alias")))
    config = app.config(layer_of_call(app.pool, alias_name) if alias_name else None)
    config.require_trust()
    for warning in dropped_items(config.settings):
        app.console.warn(warning)
    return config
