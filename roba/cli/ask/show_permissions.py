"""`--show-permissions`."""

from roba.cli.app import App
from roba.config.resolve import Config
from roba.output.permissions import receipt_json, receipt_text
from roba.run.policy import policy_of


def show_permissions(app: App, config: Config) -> None:
    policy = policy_of(config)
    app.report(receipt_json(config, policy), lambda: receipt_text(config, policy))
