"""A session in one line of `roba history`."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from roba.claude.wire import Event, text_of
from roba.sessions.store import Log, newest_first
from roba.sessions.turn import is_prompt

_PREVIEW_LENGTH = 160
_TITLE_FIELDS = {"custom-title": "customTitle", "ai-title": "aiTitle"}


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
    found: dict[str, Any] = {}
    count = 0
    for record in log.records():
        kind = str(record.get("type"))
        if kind in _TITLE_FIELDS:
            found[kind] = _string(record, _TITLE_FIELDS[kind])
        elif kind in ("user", "assistant"):
            count += 1
            found["last"] = _string(record, "timestamp") or found.get("last")
            found["first"] = found.get("first") or found["last"]
            found["cwd"] = found.get("cwd") or _string(record, "cwd")
            if "preview" not in found and is_prompt(record):
                found["preview"] = _preview(text_of(record))
    if not count:
        return None
    return Summary(
        session_id=log.id,
        project_slug=log.slug,
        cwd=found["cwd"],
        message_count=count,
        first_timestamp=found["first"],
        last_timestamp=found["last"],
        title=found.get("custom-title") or found.get("ai-title"),
        first_user_preview=found.get("preview"),
        size_bytes=os.path.getsize(log.path),
    )


def _string(record: Event, key: str) -> str | None:
    return value if isinstance(value := record.get(key), str) else None


def _preview(text: str) -> str:
    line = " ".join(text.split(maxsplit=_PREVIEW_LENGTH))
    return line if len(line) <= _PREVIEW_LENGTH else f"{line[:_PREVIEW_LENGTH]}..."
