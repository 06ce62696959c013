"""Workarounds for servers that differ from the API that they claim to be compatible with."""

from collections.abc import Iterable
from typing import Any

from roba.system.json_data import at, dict_at
from roba.vet.config.credentials import OPENAI
from roba.vet.config.roles import Seat
from roba.vet.runners.provider_errors import SMALLEST_CAP, cap_that_may_fit

_FRAGMENTS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ServerQuirks:
    """Adjusts one conversation's requests, and learns from the server's refusals."""

    def __init__(self, seat: Seat) -> None:
        self.protocol = seat.protocol
        self.cap = seat.max_output_tokens
        """The limit on output tokens, which is lowered if the server refuses it."""
        # OpenAI refuses `max_tokens`. Ollama knows only that name, and ignores the other.
        self._cap_names = ["max_completion_tokens"]
        if seat.access.url != OPENAI.default_url:
            self._cap_names.insert(0, "max_tokens")
        self._has_encrypted_reasoning = seat.protocol == "responses"
        self._reasoning: dict[str, list[list[dict[str, Any]]]] = {}
        """Reasoning by the id of a turn's first tool call, or "". Some servers reuse ids."""

    def amend(self, request: dict[str, Any]) -> None:
        """Edit a request body in place to suit the server."""
        if self.protocol == "chat":
            del request["max_completion_tokens"]
            request |= dict.fromkeys(self._cap_names, self.cap)
            self._return_reasoning(request["messages"])
        elif self.protocol == "responses":
            request["max_output_tokens"] = self.cap
            for item in request["input"]:
                item.setdefault("type", "message")
            if not self._has_encrypted_reasoning:
                del request["include"]
        else:
            request["max_tokens"] = self.cap

    def adapt(self, complaint: str) -> bool:
        """Change later requests to avoid this refusal, and return whether a retry can help."""
        named = [name for name in self._cap_names if name in complaint]
        if (lower := cap_that_may_fit(complaint, self.cap) or 0) >= SMALLEST_CAP:
            self.cap = lower
        elif named and len(self._cap_names) > 1 and _is_unwanted(complaint):
            self._cap_names.remove(named[0])
        elif self._has_encrypted_reasoning and _is_of_reasoning(complaint):
            self._has_encrypted_reasoning = False
        else:
            return False
        return True

    def keep_reasoning(self, call_id: str, events: Iterable[dict[str, Any]]) -> None:
        """Save a turn's `reasoning_details`, which OpenRouter wants back in later requests."""
        details: list[dict[str, Any]] = []
        self._reasoning.setdefault(call_id, []).append(details)
        for event in events:
            for choice in _listed(event.get("choices")):
                for detail in _listed(at(choice, "delta", "reasoning_details")):
                    _append(details, dict_at(detail))

    def _return_reasoning(self, messages: list[dict[str, Any]]) -> None:
        """Put the saved `reasoning_details` back on the assistant's messages."""
        turns = {call_id: iter(details) for call_id, details in self._reasoning.items()}
        for message in (each for each in messages if each["role"] == "assistant"):
            call_id = next((call["id"] for call in message.get("tool_calls", [])), "")
            if call_id in turns and (details := next(turns[call_id], None)):
                message["reasoning_details"] = details


def _is_unwanted(complaint: str) -> bool:
    """Return whether the server complains that a field is not supported."""
    signs = ("support", "both", "unknown", "unrecognized", "extra", "permitted", "allowed", "only")
    return any(sign in complaint.lower() for sign in signs)


def _is_of_reasoning(complaint: str) -> bool:
    return "encrypted" in complaint.lower() or "include" in complaint.lower()


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _append(details: list[dict[str, Any]], new: dict[str, Any]) -> None:
    """Add a streamed reasoning detail, joining fragments, since a signature covers them all."""
    last = details[-1] if details else {}
    field = _FRAGMENTS.get(str(new.get("type")))
    if field and all(last.get(key) == new.get(key) for key in ("type", "index")):
        text = f"{last.get(field) or ''}{new.get(field) or ''}"
        last |= {key: value for key, value in new.items() if value} | {field: text}
    else:
        details.append(dict(new))
