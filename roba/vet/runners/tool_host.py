"""The conversation logic that all protocols share: tools, limits, reminders and submission."""

import contextlib
import json
import re
import time
import uuid
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from roba.errors import RobaError, UnusableError
from roba.system.files import MIB
from roba.vet.runners.task import Task, Tool, ToolError, TooLongError, parse_output

SESSION_HEADER = "X-Agent-Session-Id"
RESPONSE_LIMIT = 16 * MIB
SUBMIT = "submit"

_CONVERSATION_BYTES = 3_000_000
_WRAP_UP = (
    f"Stop exploring. Call `{SUBMIT}` now with what you have, and leave out what is unchecked."
)
_REMINDER = (
    f"Nothing has been received. Only a complete call of the tool `{SUBMIT}` counts, even if you "
    "have nothing to report. Call it now, and keep it short if your reply was cut off."
)
_RECEIVED = "Received. End your turn."
_SILENT = "it did not submit a result; try again, or another model"
_CUT = "its reply was cut off before it submitted; raise --max-output-tokens"
_JSON_REQUEST = "Write your result now as one JSON object with this schema, and nothing else: "
# Each match is at least one token in every common tokenizer.
_PIECE = re.compile(r"[^\w\s]?[^\W\d]+|\d+|[^\w\s]+")
_SMALLEST_WINDOW = 2048
_BARE_INSTRUCTIONS = 256
_WINDOWS: set[tuple[Hashable, int]] = set()
"""Token counts at which each model has truncated a prompt, so a smaller overflow is seen too."""


class Chat(NamedTuple):
    """An open conversation with a model, in any protocol."""

    say: Callable[[str], None]
    """Sends a message, and lets the model work until it ends its turn or the host interrupts."""
    ask_for_json: Callable[[str], None] | None = None
    """Sends a message with the schema as the response format, and submits the reply."""


class ToolHost:
    """Serves a task's tools to the model, adds `submit`, and enforces the task's limits."""

    def __init__(self, task: Task) -> None:
        self.task = task
        description = "Hand in your result. This ends your work, and nothing else is read."
        self.tools = [*task.tools, Tool(SUBMIT, description, task.schema, self._submit)]
        self.headers = dict.fromkeys(
            filter(None, (SESSION_HEADER, task.seat.session_header)), str(uuid.uuid4())
        )
        self.submitted: dict[str, Any] | None = None
        self.is_done = self.has_wrapped_up = False
        self.was_cut = False
        """Whether the last reply ended at the limit of output tokens."""
        self._has_objected = False
        self._bad_submissions = 0
        self.truncation = TruncationDetector((task.seat.access.url, task.seat.model))
        self.truncation.add(task.instructions + task.prompt)
        self._last_turn = task.limits.turns + task.limits.attempts

    def call(self, name: str, arguments: Any) -> tuple[str, bool]:
        """Run a tool, and return the text for the model and whether it is an error."""
        try:
            text = self._tool(name).run(_without_lone_surrogates(arguments))
        except ToolError as problem:
            return str(problem), True
        except RecursionError:
            return "The arguments are nested too deeply.", True
        self.truncation.add(text)
        return text, False

    def interrupts(self) -> bool:
        """Return whether to interrupt the model now and ask it to wrap up.

        Runners poll this several times a second. It raises if the pass has failed for good.
        """
        limits = self.task.limits
        limits.enforce()
        if self._bad_submissions >= limits.attempts:
            raise UnusableError(f"none of its {limits.attempts} submissions met the schema")
        if self.task.meter.turns > self._last_turn:
            raise UnusableError("it used up its turns without submitting; raise --max-turns")
        return not self.has_wrapped_up and time.monotonic() >= limits.wrap_up_at

    def keep(self, response: bytearray, chunk: bytes) -> None:
        """Append a chunk to a recorded response, up to the size limit."""
        response += chunk[: RESPONSE_LIMIT - len(response)]

    def _tool(self, name: str) -> Tool:
        """Look up a tool, or raise a ToolError if it is unknown or no longer available."""
        if self.is_done and name != SUBMIT:
            raise ToolError("Your result is in. End your turn.")
        tool = next((tool for tool in self.tools if tool.name == name), None)
        if not tool:
            raise ToolError(f"There is no tool {name}.")
        if name not in (SUBMIT, "report_finding") and self._is_closed():
            raise ToolError(_WRAP_UP)
        return tool

    def _is_closed(self) -> bool:
        """Return whether the model must stop exploring, and record why the first time."""
        meter, limits = self.task.meter, self.task.limits
        if not meter.stop_reason:
            if limits.is_over_budget():
                meter.stop_reason = "token_budget"
            elif meter.turns > limits.turns or self.truncation.bytes > _CONVERSATION_BYTES:
                meter.stop_reason = "budget_exhausted"
            else:
                return False
            self._last_turn = meter.turns + limits.attempts
        return True

    def _submit(self, arguments: dict[str, Any]) -> str:
        """Take the model's result. An invalid one is refused, and a doubtful one queried once."""
        try:
            output = parse_output(self.task.output, arguments)
        except ToolError as problem:
            self._bad_submissions += 1
            raise ToolError(f"This does not meet the schema: {problem}. Submit again.") from None
        if self.is_done and self.submitted:
            self.submitted = _joined(self.submitted, arguments)
            return _RECEIVED
        self.submitted = arguments
        if not self._has_objected and (objection := self.task.objection(output)):
            self._has_objected = True
            raise ToolError(f"{objection} Submit again.")
        self.is_done = True
        return _RECEIVED


def converse(host: ToolHost, chat: Chat) -> dict[str, Any]:
    """Send the prompt, remind the model until it submits, and return what it submitted."""
    message, reminders = host.task.prompt, host.task.limits.reminders
    try:
        while True:
            host.was_cut = False
            chat.say(message)
            if host.submitted is not None:
                return host.submitted
            if host.interrupts():
                host.has_wrapped_up, host.task.meter.stop_reason = True, "deadline"
                message = _WRAP_UP
            elif reminders:
                message, reminders = _REMINDER, reminders - 1
            else:
                return _last_try(host, chat)
    except RobaError:
        if host.submitted is not None:  # the failure came after a usable result
            return host.submitted
        raise


def _last_try(host: ToolHost, chat: Chat) -> dict[str, Any]:
    """Ask a model that never submitted for plain JSON, and raise if that fails too."""
    silence = UnusableError(_CUT if host.was_cut else _SILENT)
    if chat.ask_for_json:
        with contextlib.suppress(RobaError):  # not every server takes a format
            chat.ask_for_json(_JSON_REQUEST + json.dumps(host.task.schema))
    if host.submitted is None:
        raise silence
    host.task.meter.note = f"never called `{SUBMIT}`, and gave its result in a forced format"
    return host.submitted


def _joined(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """Merge two submissions: lists are concatenated, and other fields keep their first value.

    Some models submit once for each finding.
    """
    lists = {
        key: first[key] + more
        for key, more in second.items()
        if isinstance(more, list) and isinstance(first.get(key), list)
    }
    return second | first | lists


def _without_lone_surrogates(arguments: Any) -> Any:
    """Replace lone surrogates, which JSON can express but UTF-8 cannot encode."""
    return json.loads(json.dumps(arguments, ensure_ascii=False).encode(errors="replace"))


class TruncationDetector:
    """Detects a server that silently truncates prompts, from the token counts it reports."""

    def __init__(self, model: Hashable) -> None:
        self._model = model
        self.bytes = self._pieces = 0
        self._is_trusted = False

    def add(self, text: str) -> None:
        """Count text that is sent to the model."""
        self.bytes += len(text.encode(errors="replace"))
        self._pieces += _PIECE.subn("", text)[1]

    def require_whole(self, tokens: int) -> None:
        """Raise TooLongError if `tokens` is too few for all the text that was sent."""
        least = min(self._pieces * 4 // 5, self.bytes // 6)
        is_a_windows_size = tokens >= _SMALLEST_WINDOW - 1 and 1 in (
            tokens.bit_count(),
            (tokens + 1).bit_count(),
        )
        if is_a_windows_size:
            least = max(self._pieces, self.bytes // 3)
        # A count that is too small for any window is a placeholder, unless earlier ones were true:
        # then the server has dropped whole messages.
        smallest = _BARE_INSTRUCTIONS if self._is_trusted else _SMALLEST_WINDOW // 2
        is_at_a_window = (
            self._model,
            tokens,
        ) in _WINDOWS and _SMALLEST_WINDOW <= tokens < self.bytes // 3
        if is_at_a_window or (smallest <= tokens < least and least >= _SMALLEST_WINDOW):
            _WINDOWS.add((self._model, tokens))
            raise TooLongError(
                f"the server cut the prompt: it read {tokens} tokens of {self.bytes} bytes. Give "
                "the model a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), or lower "
                "--max-diff-bytes"
            )
        self._is_trusted |= tokens >= least
