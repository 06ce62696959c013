"""`-e`, with this folder's latest answers below the cut line."""

from roba.config.resolve import Config
from roba.errors import UsageError
from roba.output.console import Console
from roba.prompt.editor import Draft
from roba.sessions.store import LogStore
from roba.sessions.turn import last_blocks


def new_draft(console: Console, config: Config) -> Draft:
    if not console.has_keyboard:
        raise UsageError("--editor needs a terminal on stdin; use -f PATH in a script")
    log = LogStore(config.environ).latest(config.settings.cwd)
    blocks = last_blocks(log, ["text"], config.settings.editor_history) if log else []
    return Draft(config.environ, [str(block["text"]) for block in blocks])
