"""What the author says that the change is for."""

from roba.vet.change.base import Base
from roba.vet.change.repository import Workspace
from roba.vet.config.options import Options

_MOST_COMMITS, _MESSAGE_LENGTH, _ALL_LENGTH = 50, 2000, 8000


def intent_of(workspace: Workspace, options: Options, base: Base, head: str | None) -> str:
    if not head or options.patch or options.is_survey:
        return options.task
    form = ("--format=%B%x00", "--no-commit-header", "--encoding=UTF-8", "--no-merges")
    span = (f"--max-count={_MOST_COMMITS}", "--reverse", head, f"^{base.revision}", "--")
    messages = list(
        filter(None, map(str.strip, workspace.text("rev-list", *form, *span).split("\0")))
    )
    share = min(_MESSAGE_LENGTH, _ALL_LENGTH // max(len(messages), 1))
    commits = (f"Commit: {message[:share]}" for message in messages)
    return "\n\n".join(filter(None, [options.task.strip(), *commits]))
