"""HTTP details of a model's endpoint: URLs, headers, recorded responses and error messages."""

import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from typing import Any, cast

import httpx2 as httpx

from roba.claude.wire import decode
from roba.errors import AuthError, ConfigError, RobaError, UnavailableError
from roba.system import http
from roba.system.json_data import at
from roba.vet.config.roles import Seat
from roba.vet.runners import provider_errors
from roba.vet.runners.quirks import ServerQuirks
from roba.vet.runners.task import TooLongError
from roba.vet.runners.tool_host import RESPONSE_LIMIT, ToolHost

_COMPLAINT_BYTES = 20_000


class RecordingTransport(httpx.AsyncBaseTransport):
    """An HTTP transport for the providers' SDKs that amends requests and keeps responses."""

    def __init__(self, host: ToolHost, quirks: ServerQuirks) -> None:
        self._host, self._quirks, task = host, quirks, host.task
        self._transport = http.transport(httpx.AsyncHTTPTransport, api_url(task.seat), task.environ)
        self.last: httpx.Response | None = None
        self.body = bytearray()

    def reset(self) -> None:
        """Forget the last response, before a new request."""
        self.last, self.body = None, bytearray()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self._quirks.amend(content := json.loads(request.content))
        # Drop the SDKs' headers: they send keys and account ids from the environment to any host.
        headers = headers_of(self._host.task.seat) | self._host.headers
        own = httpx.Request(request.method, request.url, headers=headers, json=content)
        self.last = response = await self._transport.handle_async_request(own)
        self._host.task.meter.responses.append(self.body)
        response.stream = _Tee(cast(httpx.AsyncByteStream, response.stream), self._host, self.body)
        return response

    async def aclose(self) -> None:
        await self._transport.aclose()

    def events(self, having: bytes) -> Iterator[dict[str, Any]]:
        """Yield the last response's JSON events whose line contains `having`."""
        for line in bytes(self.body).splitlines():
            if having in line and (event := decode(line.removeprefix(b"data:"))):
                yield event

    @property
    def complaint(self) -> str:
        """The body of the last response if its status was 400 or 422, else empty."""
        is_refused = self.last is not None and self.last.status_code in (400, 422)
        return self.body[:_COMPLAINT_BYTES].decode(errors="replace") if is_refused else ""

    @property
    def asked_wait(self) -> float | None:
        """The seconds that the last response asked the client to wait, if any."""
        return http.asked_wait(self.last.headers) if self.last else None

    def failure(self, cause: BaseException) -> RobaError:
        """Return the error that explains the last request's failure, given the SDK's exception."""
        seat = replace(self._host.task.seat, max_output_tokens=self._quirks.cap)
        url, last = seat.access.url or "", self.last
        if last is not None and not last.is_success:
            return refusal(seat, last.status_code, bytes(self.body))
        if isinstance(cause, TimeoutError):
            return UnavailableError(f"{url} took too long; raise --request-timeout")
        while cause.__cause__ and str(cause.__cause__):
            cause = cause.__cause__
        said = str(cause) or type(cause).__name__
        if last is None:
            return http.unreachable(url, seat.access.quoted(said))
        # A gateway may answer 200 and put its provider's error in an event, or in the body.
        events = [*self.events(b"error"), decode(bytes(self.body))]
        errors = (at(event, "error") or at(event, "response", "error") for event in events)
        if error := next(filter(None, errors), None):
            said = json.dumps({"error": error})
        if isinstance(status := at(error, "code"), int) and 400 <= status < 600:
            return refusal(seat, status, said.encode())
        problem = f"the request to {url} failed: {seat.access.quoted(cause_in(said))}"
        if known := provider_errors.known_error(problem, said, seat.max_output_tokens):
            return known
        if "html" in (kind := last.headers.get("content-type", "")) or "/json" in kind:
            return ConfigError(
                f"{url} answered with {kind}, not a stream of events. "
                "Check the endpoint and the protocol."
            )
        return UnavailableError(problem)


class _Tee(httpx.AsyncByteStream):
    """Passes a response stream on, and copies it into a buffer of limited size."""

    def __init__(self, stream: httpx.AsyncByteStream, host: ToolHost, copy: bytearray) -> None:
        self._stream, self._host, self._copy = stream, host, copy

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._host.keep(self._copy, chunk)
            if len(self._copy) == RESPONSE_LIMIT:
                raise httpx.ReadError("the response is larger than 16 MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def uses_messages_api(seat: Seat) -> bool:
    """Return whether the seat speaks Anthropic's Messages API, directly or through goose."""
    return (seat.provider if seat.protocol == "goose" else seat.protocol) == "anthropic"


def headers_of(seat: Seat) -> dict[str, str]:
    """Return the headers of a request to the seat's endpoint, with its key."""
    headers, key = {"accept": "*/*"} | http.OWN_HEADERS, seat.access.key
    if uses_messages_api(seat):
        return headers | {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
    return headers | ({"authorization": f"Bearer {key}"} if key else {})


def api_url(seat: Seat) -> str:
    """Return the seat's base URL, which for the Messages API always ends in `/v1`."""
    url = seat.access.url or ""
    return url.removesuffix("/v1") + "/v1" if uses_messages_api(seat) else url


def refusal(seat: Seat, status: int, body: bytes) -> RobaError:
    """Turn an HTTP error response into an error that names the cause and the remedy."""
    text = body[:_COMPLAINT_BYTES].decode(errors="replace")
    problem = (
        f"{seat.access.url} answered {status}: {seat.access.quoted(cause_in(text)) or 'nothing'}"
    )
    if status == 402:
        return provider_errors.no_credit(problem)
    if status != 401 and (
        known := provider_errors.known_error(problem, text, seat.max_output_tokens)
    ):
        return known
    if status == 413:
        return TooLongError.with_detail(problem)
    if status < 400:
        return ConfigError(f"{problem}. No redirect is followed; name the final endpoint.")
    kind = http.kind_of_refusal(status, text)
    remedies = {
        AuthError: f"Check the credential ({seat.access.source})",
        UnavailableError: "Try later",
        RobaError: "Check the endpoint, the protocol and the model",
    }
    return kind(f"{problem}. {remedies[kind]}.")


def cause_in(text: str) -> str:
    """Extract the message from an error body.

    Gemini wraps its error in a list, and a gateway nests its provider's error inside its own.
    """
    document = decode(text.strip().removeprefix("[").removesuffix("]").encode(errors="replace"))
    error = at(document, "error") or document
    message = error if isinstance(error, str) else at(error, "message") or at(error, "detail")
    if inner := at(error, "metadata", "raw") or at(error, "metadata", "reasons"):
        return f"{message}: {cause_in(inner) if isinstance(inner, str) else json.dumps(inner)}"
    return str(message or text)
