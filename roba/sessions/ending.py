"""Read how a session's log ends: with which response, and whether a call waits for approval."""

from pathlib import Path

from roba.claude.wire import REPLAY_ID_PREFIX, SYNTHETIC_MODEL, Event, blocks, decode
from roba.policy.decision import ToolCall
from roba.sessions.store import Log
from roba.system.json_data import dict_at

DEFERRAL = "hook_deferred_tool"


def pending_call(log: Log) -> ToolCall | None:
    """Return the call at which the session is paused, or None."""
    pending = None
    for line in log.lines():
        if (pending or DEFERRAL.encode() in line) and (record := decode(line)):
            pending = pending_after(record, pending)
    return pending


def pending_after(record: Event, pending: ToolCall | None) -> ToolCall | None:
    """Return the call that waits after this record of a log, given the one that waited before."""
    attachment = dict_at(record, "attachment")
    if record.get("isSidechain"):
        return pending
    if attachment.get("type") == DEFERRAL:
        call_id, cwd = str(attachment.get("toolUseID")), Path(str(record.get("cwd")))
        if pending and pending.id == call_id:  # deferred again, perhaps from another folder
            return pending
        return ToolCall(
            str(attachment.get("toolName")), dict_at(attachment, "toolInput"), cwd, call_id
        )
    # The other calls of the paused reply are logged after it, and leave it waiting.
    is_prompt = record.get("type") == "user" and not record.get("isMeta")
    results = {block.get("tool_use_id") for block in blocks(record)} if is_prompt else set()
    return None if pending and (pending.id in results or results == {None}) else pending


def last_response_id(log: Log) -> str:
    """Return the id of the model's last response in the session, or "" if there is none."""
    last = ""
    for line in log.lines():
        if b'"assistant"' in line and (record := decode(line) or {}).get("type") == "assistant":
            message = dict_at(record, "message")
            last = last if message.get("model") == SYNTHETIC_MODEL else str(message.get("id"))
    return last


def is_replay(log: Log) -> bool:
    """Return whether the session's last response came from a replay file."""
    return last_response_id(log).startswith(REPLAY_ID_PREFIX)
