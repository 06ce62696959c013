"""The HTTP client under the providers' libraries, and what their failures mean."""

import time
from collections.abc import AsyncIterator
from email.utils import parsedate_to_datetime
from typing import cast

import httpx2 as httpx

from roba.errors import AuthError, RobaError, UnavailableError, UnusableError
from roba.vet.runners.desk import RESPONSE_LIMIT, Desk
from roba.vet.seats import Seat

_KEPT_HEADERS = {
    "accept",
    "anthropic-version",
    "content-length",
    "content-type",
    "host",
    "user-agent",
}


class Recorder:
    """Fixes each request's headers, and keeps each response."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.last: httpx.Response | None = None
        self.body = bytearray()

    def client(self) -> httpx.AsyncClient:
        hooks = {"request": [self._on_request], "response": [self._on_response]}
        return httpx.AsyncClient(timeout=None, event_hooks=hooks)  # type: ignore[arg-type]

    def reset(self) -> None:
        self.last, self.body = None, bytearray()

    async def _on_request(self, request: httpx.Request) -> None:
        # The libraries add keys, accounts and headers from the environment, for any endpoint.
        kept = {name: value for name, value in request.headers.items() if name in _KEPT_HEADERS}
        request.headers = httpx.Headers(
            kept | credential_headers(self._desk.task.seat) | self._desk.headers
        )

    async def _on_response(self, response: httpx.Response) -> None:
        self.last, self.body = response, bytearray()
        self._desk.task.meter.responses.append(self.body)
        response.stream = _Tee(cast(httpx.AsyncByteStream, response.stream), self._desk, self.body)


class _Tee(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, desk: Desk, copy: bytearray) -> None:
        self._stream, self._desk, self._copy = stream, desk, copy

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._desk.keep(self._copy, chunk)
            if len(self._copy) == RESPONSE_LIMIT:
                raise httpx.ReadError("the response is larger than 16 MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def credential_headers(seat: Seat) -> dict[str, str]:
    if not (key := seat.access.key):
        return {}
    return (
        {"x-api-key": key} if seat.protocol == "anthropic" else {"authorization": f"Bearer {key}"}
    )


def api_url(seat: Seat) -> str:
    """With the version that the Messages API puts in every path."""
    url = seat.access.url or ""
    return url.removesuffix("/v1") + "/v1" if seat.protocol == "anthropic" else url


def refusal(seat: Seat, status: int, body: bytes) -> RobaError:
    said = body.decode(errors="replace")
    said = said.replace(seat.access.key, "[key]") if len(seat.access.key) >= 8 else said
    problem = f"{seat.access.url} answered {status}: {' '.join(said[:400].split())}"
    if status in (401, 403):
        return AuthError(f"{problem}. Check the credential ({seat.access.source}).")
    if status in (408, 429) or status >= 500:
        return UnavailableError(f"{problem}. Try later.")
    if status == 413:
        return UnusableError(f"the request is too large; {problem}")
    return RobaError(f"{problem}. Check the endpoint, the protocol and the model.")


def asked_wait(response: httpx.Response | None) -> float | None:
    """`retry-after` is either seconds or a date."""
    value = response.headers.get("retry-after", "") if response else ""
    try:
        return (
            float(value)
            if value[:1].isdigit()
            else parsedate_to_datetime(value).timestamp() - time.time()
        )
    except ValueError:
        return None
