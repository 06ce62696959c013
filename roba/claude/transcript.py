"""Collect the answer, the turns and the cost of one launch from claude's events."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

from roba.claude.observer import Observer
from roba.claude.wire import SYNTHETIC_MODEL, Event, blocks, counts, number, text_of
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.pricing.tokens import Tokens, Usage
from roba.system.json_data import dict_at

_STDERR = "<local-command-stderr>"
_NOTEWORTHY_RETRY = 3
_TOKEN_FIELDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_MESSAGE_TOKEN_FIELDS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
_LONG_INTEGER = re.compile(r"(?<![.\d])\d{16}")
_RESUME_REQUESTS = ("Output token limit hit", "Your response above was cut off")
_WITHDRAWALS = ("retracted_message_uuids", "refused_message_id")


class Transcript:
    """What is known of one launch so far."""

    def __init__(self, observer: Observer, cwd: Path) -> None:
        self._observer = observer
        self.cwd = cwd
        self.init: Event = {}
        self.result: Event | None = None
        self.session_id: str | None = None
        self.model: str | None = None
        self.turns = 0
        self.cost_usd: float | None = None
        self.usage = Usage()
        self.error_class: str | None = None
        self.rate_limit: Event = {}
        self.tasks: set[str] = set()
        """Subagents and commands that have begun and not ended."""
        self.open_calls: dict[str, ToolCall] = {}
        self.answer = AnswerText(observer)
        self.submissions = Submissions()
        self.command_output = ""
        """The output of a slash command that claude ran without the model."""
        self.command_failed = False
        self._message_id: str | None = None
        self._unreported: dict[object, Usage] = {}
        """The usage of each response since the last result, by message id."""

    @property
    def live_usage(self) -> Usage:
        """Return the tokens used so far, those of an unfinished turn included.

        It can be low, since an event may come before its response's last token.
        """
        return Usage.sum([self.usage, *self._unreported.values()])

    def add(self, event: Event) -> None:
        """Record one event, and tell the observer what it shows."""
        is_main = not event.get("parent_tool_use_id")
        match event.get("type"):
            case "system":
                self._system(event)
            case "assistant":
                self._assistant(event, is_main)
            case "stream_event" if is_main:
                self._partial(dict_at(event, "event"))
            case "user" if is_main:
                self.answer.interject(event)
            case "rate_limit_event":
                self.rate_limit = dict_at(event, "rate_limit_info")
            case "result":
                self._result(event)

    def _system(self, event: Event) -> None:
        match event.get("subtype"):
            case "init" if not self.init:
                self.init, self.session_id = event, event.get("session_id")
                self.model, self.cwd = event.get("model"), Path(event.get("cwd") or self.cwd)
                self._observer.started(self.session_id or "")
            case "hook_response" if event.get("hook_event") == "Stop":
                self.answer.finish()
            case "informational" if event.get("prevent_continuation"):
                self.command_failed = True
            case "task_started":
                self.tasks.add(str(event.get("task_id")))
            case "task_notification":
                self.tasks.discard(str(event.get("task_id")))
            case "api_retry":
                cause = event.get("error_status") or "no connection"
                attempt = f"{event.get('attempt')} of {event.get('max_retries')}"
                self._observer.status(f"the API failed ({cause}); retry {attempt}")
                if (
                    event.get("attempt") == _NOTEWORTHY_RETRY
                ):  # the status line is shown only on a terminal
                    self._observer.warning(
                        f"the API keeps failing ({cause}), and claude may retry for minutes; "
                        "--no-retry or --timeout would end it sooner"
                    )
            case _ if event.get("fallback_model"):
                self.model = event["fallback_model"]
                self.answer.turn_ended()
                self._observer.warning(
                    f"claude changed the model from {event.get('original_model')} to {self.model} "
                    f"({event.get('trigger', 'fallback')})"
                )

    def _assistant(self, event: Event, is_main: bool) -> None:
        message = dict_at(event, "message")
        if event.get("error") or message.get("model") == SYNTHETIC_MODEL:
            self.error_class = event.get("error") if is_main else self.error_class
            source = str(event.get("local_command_source"))
            self.command_failed = "local_command_outcome" in event or source.startswith(_STDERR)
            self.command_output = text_of(event)
            return
        if usage := dict_at(message, "usage"):
            tokens = Tokens(*counts(usage, _MESSAGE_TOKEN_FIELDS))
            self._unreported[message.get("id")] = Usage({str(message.get("model")): tokens})
            self._observer.used(self.live_usage)
        if is_main:
            self.answer.begin(message.get("id"))
            self.turns += message.get("id") != self._message_id
            self._message_id, self.error_class = message.get("id"), None
        for block in blocks(event):
            if block.get("type") == "tool_use":
                name, call_id = str(block.get("name")), str(block.get("id"))
                call = ToolCall(name, dict_at(block, "input"), self.cwd, call_id)
                self.open_calls[call_id] = call
                if is_main:
                    self.answer.tool_used()
                self._observer.tool(call)
            elif block.get("type") == "thinking" and is_main:
                self._observer.thinking(str(block.get("thinking", "")))
            elif block.get("type") == "text" and is_main:
                self.answer.add(str(block.get("text", "")))

    def _partial(self, event: Event) -> None:
        """Pass on a piece of streamed text, or keep a piece of a structured answer."""
        self.submissions.add(event)
        if event.get("type") == "message_start":
            self.answer.begin(dict_at(event, "message").get("id"))
        elif (delta := dict_at(event, "delta")).get("type") == "text_delta":
            self.answer.stream(str(delta.get("text", "")))

    def _result(self, event: Event) -> None:
        self.result = dict(event)
        if "structured_output" in event:
            self.result["structured_output"] = self.submissions.exact(event["structured_output"])
        self._unreported.clear()
        self.answer.turn_ended()
        self.session_id = self.session_id or (
            None if event.get("is_error") else event.get("session_id")
        )
        # `total_cost_usd` counts earlier runs of a resumed session too.
        if "model_usage_since_last_result" in event:
            models = dict_at(event, "model_usage_since_last_result")
            spent = sum(number(dict_at(usage).get("costUSD")) or 0 for usage in models.values())
            self.cost_usd = (self.cost_usd or 0) + spent
        else:
            models, self.usage = dict_at(event, "modelUsage"), Usage()
            self.cost_usd = number(event.get("total_cost_usd", event.get("cost_usd")))
        for model, usage in models.items():
            self.usage.add(model, Tokens(*counts(usage, _TOKEN_FIELDS)))


def asks_to_resume(message: Event) -> bool:
    """Return whether claude asks the model for the rest of a text that was cut."""
    return message.get("type") == "user" and text_of(message).startswith(_RESUME_REQUESTS)


def is_withdrawal(message: Event) -> bool:
    """Return whether claude tells the model that its last text was dropped."""
    return any(map(message.get, _WITHDRAWALS))


class Submissions:
    """Keeps the structured answers as the model wrote them.

    Claude reads every number as a double, which changes the last digits of a long integer.
    """

    def __init__(self) -> None:
        self._pieces: dict[object, list[str]] = {}
        """The JSON of each call to the answer tool in the latest response, by its block's index."""

    def add(self, event: Event) -> None:
        """Record one event of the API's stream."""
        if event.get("type") == "message_start":
            self._pieces.clear()
        elif dict_at(event, "content_block").get("name") == tools.ANSWER_TOOL:
            self._pieces[event.get("index")] = []
        elif (pieces := self._pieces.get(event.get("index"))) is not None:
            pieces.append(str(dict_at(event, "delta").get("partial_json", "")))

    def exact(self, rounded: Any) -> Any:
        """Return a value that claude reports, with the digits that the model wrote."""
        for text in map("".join, reversed(self._pieces.values())):
            with contextlib.suppress(ValueError, RecursionError):
                if _LONG_INTEGER.search(text) and _doubles(text) == _doubles(json.dumps(rounded)):
                    return json.loads(text)
        return rounded


def _doubles(text: str) -> Any:
    return json.loads(text, parse_int=float)


class AnswerText:
    """Joins the pieces of the model's answer, since claude's result holds only the last."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._earlier: list[str] = []
        """Finished answers, after each of which a hook made the model go on."""
        self._current = ""
        self._message_id: object = None
        self._continues = self._is_streaming = self._follows_text = False
        self.is_in_pieces = self.used_tools_since = False

    @property
    def whole(self) -> str:
        """Return the answer so far, after any earlier ones that a hook made the model add to."""
        return "\n\n".join(dict.fromkeys(filter(None, [*self._earlier, self._current])))

    def begin(self, message_id: object) -> None:
        """Start a response. Streamed text that was never completed is withdrawn."""
        if message_id == self._message_id:
            return
        if self._is_streaming:
            self._observer.text_withdrawn()
        self._message_id, self._is_streaming, self._follows_text = message_id, False, False
        if not self._continues:
            self._observer.text_ended()

    def stream(self, piece: str) -> None:
        """Show a piece of a text block that is not complete yet."""
        self._observer.text(piece)
        self._is_streaming = True

    def add(self, block: str, is_cut: bool = False) -> None:
        """Add a complete text block. With `is_cut`, the next text continues it."""
        if not self._is_streaming:
            self._observer.text(block)
        extends = self._continues or self._follows_text
        self.is_in_pieces = extends or bool(self._earlier)
        self._current = self._current + block if extends else block
        self._follows_text, self._continues = True, is_cut
        self._is_streaming = self.used_tools_since = False

    def tool_used(self) -> None:
        # A new id cannot be relied on to end the text: some relays have one for all responses.
        self.used_tools_since, self._continues, self._follows_text = True, False, False

    def interject(self, message: Event) -> None:
        """Handle a message that claude sends in the user's place: resume, withdraw or finish."""
        if self.used_tools_since or not text_of(message):
            return
        if is_withdrawal(message):
            self._observer.text_withdrawn()
            self.discard()
        elif asks_to_resume(message):
            self._continues = True
        elif not self._continues:
            self.finish()

    def finish(self) -> None:
        """Close the current answer, though a hook may yet make the model go on."""
        if self._current and not self.used_tools_since:
            self._observer.text_ended()
            self._earlier.append(self._current)
            self._current, self._continues, self.is_in_pieces = "", False, True

    def discard(self) -> None:
        self._current, self._continues = "", False

    def turn_ended(self) -> None:
        self._continues = False
