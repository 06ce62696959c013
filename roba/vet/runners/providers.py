"""The chat, responses and anthropic protocols, spoken over HTTP at any base URL."""

import asyncio
import contextlib
import threading
from asyncio import sleep
from collections.abc import Iterator

import httpx2 as httpx
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from roba.claude.wire import decode
from roba.errors import RobaError, UnavailableError, UnusableError
from roba.pricing.tokens import Tokens, Usage
from roba.system import http
from roba.system.json_data import at
from roba.system.process import POLL_SECONDS
from roba.vet.runners import provider_errors
from roba.vet.runners.endpoint import RecordingTransport
from roba.vet.runners.libraries import model_for
from roba.vet.runners.quirks import ServerQuirks
from roba.vet.runners.task import TooLongError
from roba.vet.runners.tool_host import SUBMIT, Chat, ToolHost

# The libraries' modules import each other, which can deadlock when passes start side by side.
_IMPORTING = threading.Lock()


@contextlib.contextmanager
def provider_chat(host: ToolHost) -> Iterator[Chat]:
    """Yield a chat with the seat's HTTP endpoint."""
    with asyncio.Runner() as loop:
        chat = _ProviderChat(host)
        try:
            yield Chat(
                lambda message: loop.run(chat.say(message)),
                lambda message: loop.run(chat.ask_for_json(message)),
            )
        finally:
            loop.run(chat.client.aclose())


class _ProviderChat:
    """One conversation over HTTP: its history, its tool loop and its retries."""

    def __init__(self, host: ToolHost) -> None:
        self._host, self._task, self._seat = host, host.task, host.task.seat
        self._quirks = ServerQuirks(self._seat)
        self._recorder = RecordingTransport(host, self._quirks)
        self.client = httpx.AsyncClient(timeout=None, transport=self._recorder)
        self._use_protocol(self._seat.protocol)
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.schema,
                strict=False,
            )
            for tool in host.tools
        ]
        self._parameters = ModelRequestParameters(function_tools=tools)
        self._history: list[ai.ModelMessage] = []

    def _use_protocol(self, protocol: str) -> None:
        self._quirks.protocol = protocol
        with _IMPORTING:
            self._model, self._settings = model_for(self._seat, protocol, self.client)

    async def say(self, message: str) -> None:
        """Send a message, and answer tool calls until the model ends its turn."""

        self._add([ai.UserPromptPart(self._content(message))])
        while not self._host.is_done and (reply := await self._next_reply()):
            self._history.append(reply)
            calls, events = reply.tool_calls, self._recorder.events(b"reasoning_details")
            self._quirks.keep_reasoning(calls[0].tool_call_id if calls else "", events)
            if not calls:
                return
            self._add([self._result_of(call) for call in calls])

    def _content(self, message: str) -> str | list[ai.UserContent]:
        """Mark the shared start of the first message. OpenAI's protocols find it by themselves."""
        prefix = self._task.caching.prefix
        if self._history or not prefix or self._seat.protocol != "anthropic":
            return message
        return [prefix, ai.CachePoint(), message.removeprefix(prefix)]

    async def ask_for_json(self, message: str) -> None:
        """Ask for the result as a JSON reply in a server-enforced format, and submit it."""
        if (last := self._recorder.last) and last.headers.get("server") == "llama.cpp":
            self._use_protocol("chat")  # in its other protocols it ignores a format
        output = OutputObjectDefinition(self._task.schema, name=SUBMIT)
        self._parameters = ModelRequestParameters(output_mode="native", output_object=output)
        self._add([ai.UserPromptPart(message)])
        if (reply := await self._next_reply()) and (result := decode((reply.text or "").encode())):
            self._host.call(SUBMIT, result)

    async def _next_reply(self) -> ai.ModelResponse | None:
        """Request the next reply. Return None if the host interrupts, or the reply is cut off."""
        request = asyncio.create_task(self._request_with_retries())
        try:
            while not request.done():
                if self._host.interrupts():
                    return None
                await asyncio.wait([request], timeout=POLL_SECONDS)
        finally:
            request.cancel()
            await asyncio.wait([request])
        reply = request.result()
        self._host.truncation.require_whole(reply.usage.input_tokens)
        ending, is_lowered = _finish_reason(reply), self._quirks.cap < self._seat.max_output_tokens
        if is_lowered:
            self._task.meter.note = (
                f"had room for {self._quirks.cap} output tokens; that --max-output-tokens would "
                "spare the refused requests"
            )
        if ending == "refused":
            raise UnusableError("the provider refused to answer")
        if ending == "context_full" or (ending == "output_cap" and is_lowered):
            raise TooLongError.with_detail("its reply was cut off for want of room")
        # Over Responses, llama.cpp calls a cut reply complete.
        self._host.was_cut = ending == "output_cap" or reply.usage.output_tokens == self._quirks.cap
        return reply if reply.parts and ending == "whole" else None

    def _add(self, parts: list[ai.ModelRequestPart]) -> None:
        self._history.append(ai.ModelRequest(parts, instructions=self._task.instructions))

    def _result_of(self, call: ai.ToolCallPart) -> ai.ToolReturnPart:
        text, failed = self._host.call(call.tool_name, call.args_as_dict())
        said = f"Error: {text}" if failed else text
        return ai.ToolReturnPart(call.tool_name, said, call.tool_call_id)

    async def _request_with_retries(self) -> ai.ModelResponse:
        """Make a request, retrying after an outage or after adapting to the server's quirks."""

        failures = 0
        while True:
            try:
                return await self._request()
            except UnavailableError as error:
                if failures + 1 == self._task.limits.attempts:
                    raise
                await sleep(http.pause_after(error, failures, self._recorder.asked_wait))
                failures += 1
            except RobaError:
                if not self._quirks.adapt(self._recorder.complaint):
                    raise

    async def _request(self) -> ai.ModelResponse:
        self._recorder.reset()
        try:
            async with (
                asyncio.timeout(self._task.limits.request_seconds or None),
                model_request_stream(
                    self._model,
                    self._history,
                    model_settings=self._settings,
                    model_request_parameters=self._parameters,
                ) as stream,
            ):
                async for _ in stream:
                    self._task.meter.has_response = True
                response = stream.get()
        except Exception as cause:  # three libraries and a server, each with its own ways to fail
            raise self._recorder.failure(cause) from None
        self._count(response)
        if _finish_reason(response) == "broken":
            raise UnavailableError(f"the stream from {self._seat.access.url} ended early")
        self._task.meter.turns += 1
        return response

    def _count(self, response: ai.ModelResponse) -> None:
        """Add a response's tokens to the pass's meter."""
        used, meter = response.usage, self._task.meter
        cached = used.cache_read_tokens, used.cache_write_tokens
        tokens = Tokens(used.input_tokens - sum(cached), used.output_tokens, *cached)
        meter.usage = Usage.sum([meter.usage, Usage({self._seat.model: tokens})])


def _finish_reason(reply: ai.ModelResponse) -> provider_errors.FinishReason:
    """Classify why a reply ended, from the server's raw reason, since the library knows few."""
    word = at(reply.provider_details, "finish_reason") or reply.finish_reason
    return provider_errors.classify_finish_reason(str(word or ""))
