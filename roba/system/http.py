"""Requests that are bounded in size and time, and what a refusal means."""

import queue
import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import httpx2 as httpx

from roba.errors import AuthError, RobaError, UnavailableError
from roba.system.urls import is_loopback, origin_of
from roba.version import __version__

T = TypeVar("T")


class Response(NamedTuple):
    status: int
    body: bytes
    location: str | None


def within(seconds: float, work: Callable[[], T], late: RobaError) -> T:
    """A socket's timeout ends neither a slow look-up nor a trickle, so the work is left behind."""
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
    method: str, url: str, limit: int, headers: Mapping[str, str], content: bytes | None = None
) -> Response:
    """Follows no redirect. The caller minds the time."""
    own = {"user-agent": f"roba/{__version__}", "accept-encoding": "identity"}
    try:
        # Naming a transport turns the proxy variables off. A proxy's loopback is not this one.
        transport = httpx.HTTPTransport() if is_loopback(url) else None
        with (
            httpx.Client(transport=transport, timeout=None, headers=own) as client,
            client.stream(method, url, headers=headers, content=content) as response,
        ):
            body = bytearray()
            for chunk in response.iter_raw():
                body += chunk
                if len(body) > limit:
                    raise RobaError(f"{origin_of(url)} sent more than {limit // 1024} KiB")
            location = str(response.next_request.url) if response.next_request else None
            return Response(response.status_code, bytes(body), location)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as problem:
        raise unreachable(url, problem) from None


def unreachable(url: str, problem: Exception) -> RobaError:
    if "CERTIFICATE_VERIFY_FAILED" in str(problem):
        return RobaError(
            f"the certificate of {origin_of(url)} is not trusted: {problem}. "
            "SSL_CERT_FILE can name your organisation's authority."
        )
    return UnavailableError(f"cannot reach {origin_of(url)}: {problem}")


def refusal(url: str, status: int, said: str, credential: str | None = None) -> RobaError:
    """`credential` names what was sent, if anything."""
    problem = f"{origin_of(url)} answered {status}: {' '.join(said.split())}".rstrip(":. ")
    if status in (401, 403) and credential:
        return AuthError(f"check {credential}; {problem}")
    if status in (408, 429) or status >= 500:
        return UnavailableError(problem)
    return RobaError(problem)
