"""Encode and decode claude's stream-json protocol: one JSON object a line, in both directions."""

import binascii
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from roba.prompt.message import Image, Prefix, Prompt
from roba.system.json_data import dict_at

Event = dict[str, Any]

INITIALIZE = "initialize"
MCP_STATUS = "mcp_status"
SETTINGS = "get_settings"
AUDIT = "audit"
"""The callback that follows a call, with the input that it really had."""
CONFIG_CHANGE = "config-change"
"""The callback that asks whether claude may load settings that have changed."""
ARRIVAL = "arrival"
"""The callback that names claude's folder. The first request waits for its answer."""
_A_WEEK = 7 * 24 * 3600
REPLAY_ID_PREFIX = "msg_replay_"
"""How the id of each response begins that came from a replay file."""
SYNTHETIC_MODEL = "<synthetic>"
"""What claude names as the author of its own errors and fillers."""


class Lines:
    """Splits a byte stream into lines of any length, at the newline byte alone."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Yield the lines that this chunk completes."""
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            line, self._unfinished = b"".join([*self._unfinished, piece]), []
            yield line
        if rest:
            self._unfinished.append(rest)


def decode(line: bytes) -> Event | None:
    """Parse a line. Return None if it is no JSON object."""
    try:
        event = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) else None


def number(value: Any) -> float | None:
    """Return the value if it is a number, else None."""
    return value if isinstance(value, int | float) else None


def counts(usage: Any, fields: Iterable[str]) -> list[int]:
    """Return these fields of a usage object, with zero for one that is missing or no number."""
    return [int(number(dict_at(usage).get(field)) or 0) for field in fields]


def blocks(event: Event) -> list[Event]:
    """Return the content blocks of an event's message."""
    content = dict_at(event, "message").get("content")
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [dict_at(block) for block in content] if isinstance(content, list) else []


def text_of(event: Event) -> str:
    """Return the joined text blocks of an event's message."""
    return _text_in(blocks(event))


def output_of(tool_result: Event) -> str:
    """Return the text of a `tool_result` block."""
    return _text_in(blocks({"message": tool_result}))


def _text_in(content: Iterable[Event]) -> str:
    return "".join(str(block.get("text", "")) for block in content if block.get("type") == "text")


def initialize(setup: Mapping[str, Any], awaits_arrival: bool = False) -> bytes:
    """Encode the first request, which registers roba's hooks."""
    gate: Event = {"matcher": None, "hookCallbackIds": ["gate"], "onFailure": "block"}
    gate["timeout"] = _A_WEEK  # a person may take any time to answer
    audit = {"matcher": None, "hookCallbackIds": [AUDIT]}
    hooks: Event = {"PreToolUse": [gate], "PostToolUse": [audit], "PostToolUseFailure": [audit]}
    hooks["ConfigChange"] = [{"hookCallbackIds": [CONFIG_CHANGE], "onFailure": "block"}]
    if awaits_arrival:
        hooks["UserPromptSubmit"] = [{"hookCallbackIds": [ARRIVAL], "timeout": _A_WEEK}]
    return _request(INITIALIZE, hooks=hooks, **setup)


def question(subtype: str) -> bytes:
    """Encode a control request that has no arguments."""
    return _request(subtype)


def interrupt() -> bytes:
    return _request("interrupt")


def prompt(sent: Prompt, verbatim: bool) -> bytes:
    """Encode a user message. With `verbatim`, claude expands no `/command` or `@path` in it."""
    prefix = (
        [_prefix_block(sent.prefix)] if sent.prefix.text and not sent.prefix.has_own_turn else []
    )
    texts = ({"type": "text", "text": text} for text in sent.blocks)
    blocks = [*prefix, *map(_image_block, sent.images), *texts]
    message = {"role": "user", "content": blocks if len(blocks) > 1 else "".join(sent.blocks)}
    return _encode({"type": "user", "message": message, "client_composed": verbatim})


def prefix_turn(prefix: Prefix) -> bytes:
    """Encode a user message that claude adds to the conversation without asking the model."""
    message = {"role": "user", "content": [_prefix_block(prefix)]}
    fields = {"client_composed": True, "shouldQuery": False}
    return _encode({"type": "user", "message": message, **fields})


def acknowledgement() -> bytes:
    """Encode the reply that ends `prefix_turn`. Its author is no model, so no view counts it."""
    message = {
        "id": "acknowledgement",
        "role": "assistant",
        "model": SYNTHETIC_MODEL,
        "content": [{"type": "text", "text": "OK."}],
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }
    return _encode({"type": "assistant", "message": message})


def _prefix_block(prefix: Prefix) -> Event:
    mark = {"cache_control": {"type": "ephemeral"}} if prefix.is_marked else {}
    return {"type": "text", "text": prefix.text, **mark}


def _image_block(image: Image) -> Event:
    data = binascii.b2a_base64(image.data, newline=False).decode()
    source = {"type": "base64", "media_type": image.media_type, "data": data}
    return {"type": "image", "source": source}


def denial(reason: str) -> Event:
    """Return the hook output that keeps a call from running."""
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def hook_reply(request_id: object, output: Event) -> bytes:
    return _response(request_id, "success", response=output)


def served(request_id: object, call_id: object, result: Event) -> bytes:
    """Encode the reply of an MCP server that runs inside roba."""
    reply = {"jsonrpc": "2.0", "id": call_id, "result": result}
    return _response(request_id, "success", response={"mcp_response": reply})


def refusal(request_id: object) -> bytes:
    """Encode the error reply to a control request that roba does not handle."""
    return _response(request_id, "error", error="roba runs unattended")


def _request(subtype: str, **fields: Any) -> bytes:
    request = {"subtype": subtype, **fields}
    return _encode({"type": "control_request", "request_id": subtype, "request": request})


def _response(request_id: object, subtype: str, **fields: Any) -> bytes:
    response = {"subtype": subtype, "request_id": request_id, **fields}
    return _encode({"type": "control_response", "response": response})


def _encode(message: Event) -> bytes:
    # A file name or an argument that is not UTF-8 holds lone surrogates, which the API rejects.
    return json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
