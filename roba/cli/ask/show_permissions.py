"""`--show-permissions`: print the policy that a run would have."""

from roba.cli.app import App
from roba.config.resolve import Config
from roba.output.permissions import receipt_json, receipt_text
from roba.run.policy import dropped_items, policy_of


def show_permissions(app: App, config: Config) -> None:
    """Print the policy with each rule's source, and start no run."""
    policy = policy_of(config)
    for warning in dropped_items(config.settings):
        app.console.warn(warning)
    app.report(receipt_json(config, policy), lambda: receipt_text(config, policy))
