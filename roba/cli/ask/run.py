"""The first step of a run: claude is started, and the rest of roba loads while it boots."""

import contextlib

from roba.cli.app import App
from roba.config.pool import Alias
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.run.run import Run
from roba.sessions.store import Log


def ask(app: App, config: Config, words: list[str], alias: Alias | None) -> None:
    run = Run(config, app.console.warn, _picked_session(app, config))
    has_words = bool(words or config.settings.prompt) and not (alias and alias.template)
    is_sure = has_words and _is_sure_to_run(config.settings)
    with run.head_start() if is_sure else contextlib.nullcontext():
        from roba.cli.ask.carry_out import carry_out

        carry_out(app, run, words, alias)


def _is_sure_to_run(settings: Settings) -> bool:
    """In this process, and with no file left to read that could be a config error."""
    files = settings.prepend or settings.append or settings.attach or settings.rates_file
    git = settings.git_diff or settings.git_log or settings.git_status
    return not (files or git or settings.dry_run or settings.detach)


def _picked_session(app: App, config: Config) -> Log | None:
    if not config.settings.pick:
        return None
    from roba.cli.ask.pick import pick_session

    return pick_session(app.console, config.environ)
