"""A session in one line of `roba history`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from roba.claude.wire import decode, text_of
from roba.sessions.decoding import shaped
from roba.sessions.store import Log, newest_first
from roba.sessions.turn import is_prompt

_PREVIEW_LENGTH = 160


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

    @property
    def label(self) -> str:
        return (self.title or self.first_user_preview or "").removeprefix("roba: ")


def summaries(logs: Iterable[Log]) -> Iterator[tuple[Log, Summary]]:
    """Newest first, and read only as they are asked for. Empty sessions are left out."""
    return ((log, summary) for log in newest_first(logs) if (summary := _summarise(log)))


def _summarise(log: Log) -> Summary | None:
    count = 0
    cwd = first = last = custom_title = ai_title = preview = None
    for line, record in shaped(log.lines(), _Record):
        custom_title, ai_title = record.custom_title or custom_title, record.ai_title or ai_title
        if record.type in ("user", "assistant"):
            count += 1
            cwd, last = cwd or record.cwd, record.timestamp or last
            first = first or last
            if preview is None and is_prompt(whole := decode(line) or {}):
                preview = _preview(text_of(whole))
    if not count:
        return None
    title = custom_title or ai_title
    return Summary(log.id, log.slug, cwd, count, first, last, title, preview, log.size())


def _preview(text: str) -> str:
    line = " ".join(text.split(maxsplit=_PREVIEW_LENGTH))
    return line if len(line) <= _PREVIEW_LENGTH else f"{line[:_PREVIEW_LENGTH]}..."
