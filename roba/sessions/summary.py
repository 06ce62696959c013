"""A session in one line of `roba history`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from roba.claude.wire import decode, text_of
from roba.prompt.framing import without_context
from roba.sessions.records import decode_lines
from roba.sessions.store import Log, newest_first, split_worktree
from roba.sessions.turn import is_prompt, is_users

_PREVIEW_LENGTH = 160
_ELEMENT = re.compile(
    r"<(command-\w+|local-command-\w+|bash-\w+|ide_\w+|system-reminder|task-notification)>"
    r"(.*?)</\1>",
    re.DOTALL,
)


class _Record(msgspec.Struct, rename="camel", gc=False):
    type: str
    timestamp: str | None = None
    cwd: str | None = None
    custom_title: str | None = None
    ai_title: str | None = None


class Summary(NamedTuple):
    session_id: str
    project_slug: str
    cwd: str | None
    message_count: int
    first_timestamp: str | None
    last_timestamp: str | None
    title: str | None
    first_user_preview: str | None
    size_bytes: int
    worktree: str | None

    @property
    def label(self) -> str:
        """The session's title, or else the start of its first prompt."""
        return (self.title or "").removeprefix("roba: ") or self.first_user_preview or ""


def summaries(logs: Iterable[Log]) -> Iterator[tuple[Log, Summary]]:
    """Yield each log with its summary, newest first and lazily. Empty sessions are left out."""
    return ((log, summary) for log in newest_first(logs) if (summary := _summarise(log)))


def _summarise(log: Log) -> Summary | None:
    count = 0
    cwd = first = last = custom_title = ai_title = preview = command = None
    for line, record in decode_lines(log.lines(), _Record):
        custom_title, ai_title = record.custom_title or custom_title, record.ai_title or ai_title
        if record.type in ("user", "assistant"):
            count += 1
            cwd, last = cwd or record.cwd, record.timestamp or last
            first = first or last
            if not preview and is_users(whole := decode(line) or {}):
                said = _preview(own_words(text_of(whole)))
                preview, command = (said, command) if is_prompt(whole) else ("", command or said)
    if not count:
        return None
    title, preview = custom_title or ai_title, preview or command or None
    worktree = split_worktree(Path(cwd or ""))[1]
    return Summary(log.id, log.slug, cwd, count, first, last, title, preview, log.size(), worktree)


def _preview(text: str) -> str:
    line = " ".join(text.split(maxsplit=_PREVIEW_LENGTH))
    return line if len(line) <= _PREVIEW_LENGTH else f"{line[:_PREVIEW_LENGTH]}..."


def own_words(prompt: str) -> str:
    """Return what the user typed, without the context that roba and claude added to it.

    If they typed nothing, return the label of the first attachment.
    """
    text = without_context(prompt).strip()
    if text.startswith("<"):
        elements = dict(_ELEMENT.findall(text))
        if name := elements.get("command-name"):
            return f"/{name.removeprefix('/')} {elements.get('command-args', '')}"
        if command := elements.get("bash-input"):
            return f"! {command}"
        return _ELEMENT.sub("", text)
    return text or prompt.strip().partition("\n")[0]
