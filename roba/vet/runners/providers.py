"""A pass over Chat Completions, Responses or Messages, at any base URL."""

import asyncio
import contextlib
import threading
import warnings
from asyncio import sleep
from collections.abc import Iterator
from typing import Any, cast

import httpx2 as httpx
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from roba.errors import ConfigError, RobaError, UnavailableError, UnusableError
from roba.pricing.tokens import Tokens, Usage
from roba.system.process import POLL_SECONDS
from roba.vet.config.roles import Seat
from roba.vet.runners.endpoint import Recorder, api_url, asked_wait, refusal
from roba.vet.runners.task import TooLongError
from roba.vet.runners.tool_host import Say, ToolHost, is_too_long

_LONGEST_WAIT = 120
# The libraries insist on a key, and take the environment's if they get none.
_NOT_SENT = "replaced-by-the-client"
# Their modules import each other, which can deadlock when passes start side by side.
_IMPORTING = threading.Lock()


@contextlib.contextmanager
def provider_chat(host: ToolHost) -> Iterator[Say]:
    with asyncio.Runner() as loop:
        chat = _Chat(host)
        try:
            yield lambda message: loop.run(chat.say(message))
        finally:
            loop.run(chat.client.aclose())


class _Chat:
    def __init__(self, host: ToolHost) -> None:
        self._host, self._task, self._recorder = host, host.task, Recorder(host)
        self.client = self._recorder.client()
        with _IMPORTING:
            self._model, self._settings = _model(host.task.seat, self.client)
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

    async def say(self, message: str) -> None:
        self._add([ai.UserPromptPart(message)])
        while not (self._host.is_done or self._host.interrupts()):
            request = asyncio.create_task(self._request_with_retries())
            try:
                while not request.done():
                    if self._host.interrupts():
                        return
                    await asyncio.wait([request], timeout=POLL_SECONDS)
            finally:
                request.cancel()
                await asyncio.wait([request])
            response = request.result()
            if response.finish_reason == "content_filter":
                raise UnusableError("the provider refused to answer")
            self._host.was_cut = response.finish_reason == "length"
            if self._host.was_cut or not response.parts:
                return  # half a tool call is none
            self._history.append(response)
            if not response.tool_calls:
                return
            self._add([self._result_of(call) for call in response.tool_calls])

    def _add(self, parts: list[ai.ModelRequestPart]) -> None:
        self._history.append(ai.ModelRequest(parts, instructions=self._task.instructions))

    def _result_of(self, call: ai.ToolCallPart) -> ai.ToolReturnPart:
        text, failed = self._host.call(call.tool_name, call.args_as_dict())
        return ai.ToolReturnPart(call.tool_name, "Error: " * failed + text, call.tool_call_id)

    async def _request_with_retries(self) -> ai.ModelResponse:
        for attempt in range(self._task.limits.attempts - 1):
            try:
                return await self._request()
            except UnavailableError as error:
                wait = asked_wait(self._recorder.last)
                if wait and wait > _LONGEST_WAIT:
                    raise UnavailableError(f"{error} It asks for {wait:.0f} s.") from None
                await sleep(min(0.5 * 2**attempt, 30) if wait is None else wait)
        return await self._request()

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
                    pass
                response = stream.get()
        except Exception as cause:  # three libraries and a server, each with its own ways to fail
            raise self._failure(cause) from None
        self._count(response)
        if response.finish_reason in (None, "error"):
            raise UnavailableError(f"the stream from {self._task.seat.access.url} ended early")
        self._task.meter.turns += 1
        return response

    def _failure(self, cause: BaseException) -> RobaError:
        seat, last = self._task.seat, self._recorder.last
        if last is not None and not last.is_success:
            return refusal(seat, last.status_code, bytes(self._recorder.body))
        if isinstance(cause, TimeoutError):
            return UnavailableError(f"{seat.access.url} took too long; raise --request-timeout")
        while cause.__cause__ and str(cause.__cause__):
            cause = cause.__cause__
        said = seat.access.quoted(str(cause) or type(cause).__name__)
        if is_too_long(said):
            return TooLongError.told(said)
        kind = last.headers.get("content-type", "") if last else ""
        if "html" in kind or "/json" in kind:
            return ConfigError(
                f"{seat.access.url} answered with {kind}, not a stream of events. "
                "Check the endpoint and the protocol."
            )
        return UnavailableError(f"the request to {seat.access.url} failed: {said}")

    def _count(self, response: ai.ModelResponse) -> None:
        used, meter = response.usage, self._task.meter
        cached = used.cache_read_tokens, used.cache_write_tokens
        tokens = Tokens(used.input_tokens - sum(cached), used.output_tokens, *cached)
        meter.usage = Usage.sum([meter.usage, Usage({self._task.seat.model: tokens})])


def _model(seat: Seat, client: httpx.AsyncClient) -> tuple[Model, ModelSettings]:
    """Each library takes about a second to import, so only the one in use is."""
    # A server's novel event or odd usage would put the library's warning on stderr.
    warnings.filterwarnings("ignore", module=r"pydantic_ai\.")
    shared: dict[str, Any] = {"api_key": _NOT_SENT, "http_client": client, "max_retries": 0}
    settings: dict[str, Any] = {"max_tokens": seat.max_output_tokens}
    model: Model
    if seat.protocol == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AsyncAnthropic(base_url=api_url(seat).removesuffix("/v1"), **shared)
        model = AnthropicModel(seat.model, provider=AnthropicProvider(anthropic_client=anthropic))
        settings |= {"anthropic_effort": seat.effort, "anthropic_cache_messages": True}
    else:
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile
        from pydantic_ai.providers.openai import OpenAIProvider

        provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=api_url(seat), **shared))
        kind = OpenAIChatModel if seat.protocol == "chat" else OpenAIResponsesModel
        profile = OpenAIModelProfile(
            openai_chat_streaming_requires_finish_reason=True,
            # What a model can do at a gateway is for the gateway to say.
            openai_chat_function_tools_require_reasoning_off=False,
        )
        model = kind(seat.model, provider=provider, profile=profile)
        settings["openai_reasoning_effort"] = seat.effort
        if seat.protocol == "responses":
            settings["openai_store"] = False
    return model, cast(ModelSettings, {k: v for k, v in settings.items() if v is not None})
