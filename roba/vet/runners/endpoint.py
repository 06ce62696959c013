"""The HTTP client under the providers' libraries, and what their failures mean."""

import time
import urllib.request
from collections.abc import AsyncIterator, Mapping
from email.utils import parsedate_to_datetime
from typing import TypeVar, cast

import httpx2 as httpx

from roba.claude.wire import decode
from roba.errors import AuthError, ConfigError, RobaError, UnavailableError
from roba.system.json_data import table
from roba.version import __version__
from roba.vet.config.roles import Seat
from roba.vet.runners.task import TooLongError
from roba.vet.runners.tool_host import RESPONSE_LIMIT, ToolHost, is_too_long

_Transport = TypeVar("_Transport", httpx.HTTPTransport, httpx.AsyncHTTPTransport)


class Recorder:
    """Fixes each request's headers, and keeps each response."""

    def __init__(self, host: ToolHost) -> None:
        self._host = host
        self.last: httpx.Response | None = None
        self.body = bytearray()

    def client(self) -> httpx.AsyncClient:
        task = self._host.task
        return httpx.AsyncClient(
            timeout=None,
            transport=transport(httpx.AsyncHTTPTransport, task.seat, task.environ),
            event_hooks={"request": [self._on_request], "response": [self._on_response]},
        )

    def reset(self) -> None:
        self.last, self.body = None, bytearray()

    async def _on_request(self, request: httpx.Request) -> None:
        # The libraries add keys, accounts and headers from the environment, for any endpoint.
        framing = {
            "host": request.url.netloc.decode(),
            "content-type": "application/json",
            "content-length": str(len(request.content)),
            "accept-encoding": "identity",  # so that the record can be read
        }
        request.headers = httpx.Headers(
            framing | headers_of(self._host.task.seat) | self._host.headers
        )

    async def _on_response(self, response: httpx.Response) -> None:
        self.last, self.body = response, bytearray()
        self._host.task.meter.responses.append(self.body)
        response.stream = _Tee(cast(httpx.AsyncByteStream, response.stream), self._host, self.body)


class _Tee(httpx.AsyncByteStream):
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


def transport(kind: type[_Transport], seat: Seat, environ: Mapping[str, str]) -> _Transport:
    """By the review's variables. The client would look at this process's."""
    url = httpx.URL(api_url(seat))
    variable = _first_set(environ, f"{url.scheme}_proxy", "all_proxy")
    exempt = {"no": environ.get(_first_set(environ, "no_proxy"), "").strip()}
    proxy = environ.get(variable, "").strip()
    if urllib.request.proxy_bypass_environment(url.netloc.decode(), exempt):  # type: ignore[attr-defined]
        proxy = ""
    try:
        return kind(proxy=(proxy if "://" in proxy else f"http://{proxy}") if proxy else None)
    except (ValueError, ImportError, httpx.InvalidURL):  # its text may hold a password
        raise ConfigError(f"{variable} must be the URL of an HTTP or HTTPS proxy") from None
    except OSError as cause:
        raise ConfigError(f"cannot load certificates ({cause}); check SSL_CERT_FILE") from None


def _first_set(environ: Mapping[str, str], *names: str) -> str:
    spellings = (spelling for name in names for spelling in (name, name.upper()))
    return next((name for name in spellings if environ.get(name, "").strip()), "")


def speaks_messages(seat: Seat) -> bool:
    return (seat.provider if seat.protocol == "goose" else seat.protocol) == "anthropic"


def headers_of(seat: Seat) -> dict[str, str]:
    headers, key = {"accept": "*/*", "user-agent": f"roba/{__version__}"}, seat.access.key
    if speaks_messages(seat):
        return headers | {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
    return headers | ({"authorization": f"Bearer {key}"} if key else {})


def api_url(seat: Seat) -> str:
    """With the version that the Messages API puts in every path."""
    url = seat.access.url or ""
    return url.removesuffix("/v1") + "/v1" if speaks_messages(seat) else url


def refusal(seat: Seat, status: int, body: bytes) -> RobaError:
    text = body.decode(errors="replace")
    said = str(table(decode(body), "error").get("message", text))
    problem = f"{seat.access.url} answered {status}: {seat.access.quoted(said) or 'nothing'}"
    if status in (401, 403):
        return AuthError(f"{problem}. Check the credential ({seat.access.source}).")
    if status == 413 or is_too_long(text):
        return TooLongError.told(problem)
    if status in (408, 429) or status >= 500:
        return UnavailableError(f"{problem}. Try later.")
    if status < 400:
        return ConfigError(f"{problem}. No redirect is followed; name the final endpoint.")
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
    except (ValueError, OverflowError):
        return None
