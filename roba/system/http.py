"""Make HTTP requests with limits on size and time, and turn their failures into errors."""

import os
import queue
import re
import threading
import time
import urllib.request
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import NamedTuple, TypeVar

import httpx2 as httpx

from roba.errors import AuthError, ConfigError, RobaError, UnavailableError
from roba.system.urls import is_loopback, origin_of
from roba.version import __version__

T = TypeVar("T")
Transport = TypeVar("Transport", httpx.HTTPTransport, httpx.AsyncHTTPTransport)

OWN_HEADERS = {"user-agent": f"roba/{__version__}", "accept-encoding": "identity"}
_LONGEST_WAIT = 120
"""Seconds. A server that asks for more is unavailable."""

# S3, Gemini and xAI answer these with 400.
_BAD_CREDENTIAL = re.compile(
    r"\b(ExpiredToken|InvalidToken|InvalidTokenId|TokenRefreshRequired|InvalidAccessKeyId)\b"
    r"|API.key.(invalid|expired|not valid|not found)|(invalid|incorrect|valid).API.key",
    re.IGNORECASE,
)
_PASSING = re.compile(r"\b(RequestTimeout|SlowDown|OperationAborted)\b")


class Response(NamedTuple):
    status: int
    body: bytes
    location: str | None
    headers: Mapping[str, str]

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


def within(seconds: float, work: Callable[[], T], late: RobaError) -> T:
    """Return `work()`, or raise `late` after `seconds` and abandon the thread that runs it.

    A socket's timeout would end neither a slow DNS look-up nor a trickling response.
    """
    outcomes = queue.SimpleQueue[T | Exception]()

    def run() -> None:
        try:
            outcomes.put(work())
        except Exception as problem:
            outcomes.put(problem)

    threading.Thread(target=run, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=seconds)
    except queue.Empty:
        raise late from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def exchange(
    method: str,
    url: str,
    limit: int,
    headers: Mapping[str, str],
    content: bytes | None = None,
    proxies: Mapping[str, str] | None = None,
) -> Response:
    """Send one request and read up to `limit` bytes, with no timeout and no redirect followed.

    `proxies`, if given, replaces the proxy variables of the environment.
    """
    try:
        if proxies is None:
            proxies = {} if is_loopback(url) else os.environ  # a proxy's loopback is not this one
        way_out = transport(httpx.HTTPTransport, url, proxies)
        with (
            httpx.Client(transport=way_out, timeout=None, headers=OWN_HEADERS) as client,
            client.stream(method, url, headers=headers, content=content) as response,
        ):
            body = bytearray()
            for chunk in response.iter_raw():
                body += chunk
                if len(body) > limit:
                    raise RobaError(f"{origin_of(url)} sent more than {limit // 1024} KiB")
            location = str(response.next_request.url) if response.next_request else None
            return Response(response.status_code, bytes(body), location, response.headers)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as problem:
        raise unreachable(url, problem) from None


def transport(kind: type[Transport], url: str, environ: Mapping[str, str]) -> Transport:
    """Return an httpx transport that obeys the proxy variables in `environ`, not the process's."""
    target = httpx.URL(url)
    variable = _first_set(environ, f"{target.scheme}_proxy", "all_proxy")
    exempt = {"no": environ.get(_first_set(environ, "no_proxy"), "").strip()}
    proxy = environ.get(variable, "").strip()
    if urllib.request.proxy_bypass_environment(target.netloc.decode(), exempt):  # type: ignore[attr-defined]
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


def unreachable(url: str, problem: object) -> RobaError:
    """Return the error for a request that got no response."""
    if "CERTIFICATE_VERIFY_FAILED" in str(problem):
        return RobaError(
            f"the certificate of {origin_of(url)} is not trusted: {problem}. "
            "SSL_CERT_FILE can name your organisation's authority."
        )
    return UnavailableError(f"cannot reach {origin_of(url)}: {problem}")


def kind_of_refusal(status: int, said: str) -> type[RobaError]:
    """Classify an HTTP error as a bad credential, a temporary failure, or neither."""
    if status in (401, 403) or (status == 400 and _BAD_CREDENTIAL.search(said)):
        return AuthError
    if status in (408, 429) or status >= 500 or _PASSING.search(said):
        return UnavailableError
    return RobaError


def refusal(url: str, status: int, said: str, credential: str | None = None) -> RobaError:
    """Return the error for an HTTP error status. `credential` names what was sent, if anything."""
    problem = f"{origin_of(url)} answered {status}: {' '.join(said.split())}".rstrip(":. ")
    if (kind := kind_of_refusal(status, said)) is not AuthError:
        return kind(problem)
    return AuthError(f"check {credential}; {problem}") if credential else RobaError(problem)


def asked_wait(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that `retry-after` asks for, as a number or as a date, or None."""
    value = headers.get("retry-after", "")
    try:
        if value[:1].isdigit():
            return float(value)
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None


def pause_after(failure: UnavailableError, attempt: int, asked: float | None) -> float:
    """Return the seconds to wait after attempt number `attempt`, counted from 0.

    Raise if the server asks for too long a wait.
    """
    if asked is None:
        return min(0.5 * 2.0**attempt, 30)
    if asked > _LONGEST_WAIT:
        raise UnavailableError(f"{str(failure).rstrip('.')}. It asks for {asked:.0f} s.") from None
    return asked
