"""Claude's events, folded into what is known of one launch."""

from pathlib import Path

from roba.claude.binary import is_older
from roba.claude.observer import Observer
from roba.claude.wire import SYNTHETIC_MODEL, Event, blocks, counts, number, text_of
from roba.policy.decision import ToolCall
from roba.pricing.tokens import Tokens, Usage
from roba.system.json_data import table

_CONTINUATION_REQUEST = "Output token limit hit"
_SHOWS_CONTINUATIONS = "2.1.358"
_NOTEWORTHY_RETRY = 3
_TOKEN_FIELDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Transcript:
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
        self.last_text = ""
        self.was_continued = self.used_tools_since_text = False
        self._continues = self._is_streaming = False
        self._message_id: str | None = None
        self._begun_id: str | None = None
        self._text_message_id: str | None = None

    def add(self, event: Event) -> None:
        is_main = not event.get("parent_tool_use_id")
        match event.get("type"):
            case "system":
                self._system(event)
            case "assistant":
                self._assistant(event, is_main)
            case "stream_event" if is_main:
                self._partial(table(event, "event"))
            case "user" if is_main:
                self._continues = text_of(event).startswith(_CONTINUATION_REQUEST)
            case "rate_limit_event":
                self.rate_limit = table(event, "rate_limit_info")
            case "result":
                self._result(event)

    def _system(self, event: Event) -> None:
        match event.get("subtype"):
            case "init" if not self.init:
                self.init, self.session_id = event, event.get("session_id")
                self.model, self.cwd = event.get("model"), Path(event.get("cwd") or self.cwd)
                self._observer.started(self.session_id or "")
            case "task_started":
                self.tasks.add(str(event.get("task_id")))
            case "task_notification":
                self.tasks.discard(str(event.get("task_id")))
            case "api_retry":
                cause = event.get("error_status") or "no connection"
                attempt = f"{event.get('attempt')} of {event.get('max_retries')}"
                self._observer.status(f"the API failed ({cause}); retry {attempt}")
                if event.get("attempt") == _NOTEWORTHY_RETRY:  # a log shows no status
                    self._observer.warning(
                        f"the API keeps failing ({cause}), and claude may retry for minutes; "
                        "--no-retry or --timeout would end it sooner"
                    )
            case _ if event.get("fallback_model"):
                self.model, self._continues = event["fallback_model"], False
                self._observer.warning(
                    f"claude changed the model from {event.get('original_model')} to {self.model} "
                    f"({event.get('trigger', 'fallback')})"
                )

    def _assistant(self, event: Event, is_main: bool) -> None:
        message = table(event, "message")
        if event.get("error") or message.get("model") == SYNTHETIC_MODEL:
            self.error_class = event.get("error") if is_main else self.error_class
            return
        if is_main:
            self._begin(message)
            self.turns += message.get("id") != self._message_id
            self._message_id, self.error_class = message.get("id"), None
        for block in blocks(event):
            if block.get("type") == "tool_use":
                call = ToolCall(str(block.get("name")), table(block, "input"), self.cwd)
                self.open_calls[str(block.get("id"))] = call
                self.used_tools_since_text |= is_main
                self._observer.tool(call)
            elif block.get("type") == "thinking" and is_main:
                self._observer.thinking(str(block.get("thinking", "")))
            elif block.get("type") == "text" and is_main:
                self._text(str(block.get("text", "")))

    def _partial(self, event: Event) -> None:
        if event.get("type") == "message_start":
            self._begin(table(event, "message"))
        elif (delta := table(event, "delta")).get("type") == "text_delta":
            self._observer.text(str(delta.get("text", "")))
            self._is_streaming = True

    def _begin(self, message: Event) -> None:
        if message.get("id") != self._begun_id:
            self._begun_id, self._is_streaming = message.get("id"), False
            if not self._continues:
                self._observer.text_ended()

    def _text(self, text: str) -> None:
        if not self._is_streaming:
            self._observer.text(text)
        extends = self._continues or self._text_message_id == self._message_id
        self.was_continued = self._continues or (extends and self.was_continued)
        self.last_text = self.last_text + text if extends else text
        self._text_message_id = self._message_id
        # An older claude shows no request to go on: text that follows text is the only sign.
        self._continues = is_older(self.init.get("claude_code_version"), _SHOWS_CONTINUATIONS)
        self._is_streaming = self.used_tools_since_text = False

    def _result(self, event: Event) -> None:
        self.result, self._continues = event, False
        self.session_id = self.session_id or (
            None if event.get("is_error") else event.get("session_id")
        )
        # `total_cost_usd` counts earlier runs of a resumed session too.
        if "model_usage_since_last_result" in event:
            models = table(event, "model_usage_since_last_result")
            spent = sum(number(table(usage).get("costUSD")) or 0 for usage in models.values())
            self.cost_usd = (self.cost_usd or 0) + spent
        else:
            models, self.usage = table(event, "modelUsage"), Usage()
            self.cost_usd = number(event.get("total_cost_usd", event.get("cost_usd")))
        for model, usage in models.items():
            self.usage.add(model, Tokens(*counts(usage, _TOKEN_FIELDS)))
