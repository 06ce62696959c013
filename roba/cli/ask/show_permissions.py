"""`--show-permissions`."""

from roba.cli.app import App
from roba.config.resolve import Config
from roba.output.permissions import receipt_json, receipt_text
from roba.run.policy import policy_of
from roba.run.policy_warnings import dropped_items


def show_permissions(app: App, config: Config) -> None:
    policy = policy_of(config)
    for warning in dropped_items(config.settings):
        app.console.warn(warning)
    app.report(receipt_json(config, policy), lambda: receipt_text(config, policy))
