"""Settings and seats, resolved as the command resolves them. Nothing is sent."""

import click

from roba.cli.commands.vet import flags
from roba.vet.config.roles import RoleResolver
from roba.vet.config.tables import load_config, merge_options


class Resolved:
    def __init__(self, roba, config="", *arguments, **variables):
        roba.user_config(config)
        params = [*flags.option_flags(flags.KEYS), *flags.role_flags()]
        typed = click.Command("vet", params=params).make_context("vet", list(arguments)).params
        given, environ = flags.options_from(typed), {"HOME": str(roba.home)} | variables
        config, self.warnings = load_config(given.config, environ), []
        self.options = merge_options(given, config, environ)
        self.seats = RoleResolver(self.options, config, environ, self.warnings.append).seats()

    @property
    def finder(self):
        return self.seats["finder"][0]

    def all(self, field):
        return [getattr(seat, field) for seats in self.seats.values() for seat in seats]
