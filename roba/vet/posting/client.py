"""An HTTP client for a forge's REST API, with paging, retries and clear errors."""

import copy
import json
import time
from collections.abc import Callable, Iterator
from time import sleep
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from roba.claude.wire import decode
from roba.errors import ConfigError, RobaError, UnavailableError
from roba.system import http
from roba.system.files import MIB
from roba.system.json_data import at
from roba.vet.config.credentials import ApiAccess

T = TypeVar("T")

ATTEMPTS = 4
_SECONDS = 60
_RESPONSE_LIMIT = 64 * MIB
_MOST_PAGES = 200
_UNNAMED_WAIT = 60
"""What GitHub asks for after a secondary rate limit that names no time."""


class UncertainError(UnavailableError):
    """A POST failed, but may have taken effect, so it cannot simply be sent again."""


class Client:
    """Sends authenticated requests to one forge."""

    def __init__(self, access: ApiAccess, scheme: str, warn: Callable[[str], None]) -> None:
        self._access, self._url, self._warn = access, access.url or "", warn
        self._headers = {
            "authorization": f"{scheme} {access.key}",
            "accept": "application/json",
            "content-type": "application/json",
        }

    def to(self, url: str) -> "Client":
        """Return a client with the same token for another API of the same server."""
        other = copy.copy(self)
        other._url = url
        return other

    def ask(self, shape: type[T], method: str, path: str, content: Any = None) -> T:
        """Send a request, and validate its JSON response as `shape`."""
        return self._parsed(shape, self.send(method, path, content))

    def pages(self, shape: type[T], path: str, size: tuple[str, int]) -> Iterator[T]:
        """Yield the items of every page of a list. `size` is the page size's parameter and value.

        Pages are asked for by number: a `Link` header could lead the token elsewhere, or be
        dropped.
        """
        seen, previous = 0, b""
        for page in range(1, _MOST_PAGES + 1):
            answer = self.send("GET", f"{path}?{size[0]}={size[1]}&page={page}")
            if answer.body == previous:  # Gitea gives some lists whole, whatever the page
                return
            items, previous = self._parsed(list[shape], answer), answer.body  # type: ignore[valid-type]
            yield from items
            seen, total = seen + len(items), answer.headers.get("x-total-count", "")
            has_more = len(items) == size[1] or 'rel="next"' in answer.headers.get("link", "")
            if not (items and (has_more or (total.isdecimal() and seen < int(total)))):
                return
        raise RobaError(f"{self._url}{path} has more than {_MOST_PAGES} pages")

    def send(self, method: str, path: str, content: Any = None) -> http.Response:
        """Send a request, retrying if that is safe. An HTTP error has its status in `details`."""
        attempt = 0
        while True:
            answer = None
            try:
                if (answer := self._exchange(method, path, content)).is_success:
                    return answer
                raise self._refusal(answer)
            except UnavailableError as failure:
                if method == "POST" and not (answer and _is_throttled(answer)):
                    raise UncertainError(str(failure)) from None
                if attempt + 1 == ATTEMPTS:
                    raise
                self.pause(failure, attempt, _asked_wait(answer) if answer else None)
                attempt += 1

    def pause(self, failure: UnavailableError, attempt: int, asked: float | None = None) -> None:
        """Sleep before a retry, and warn if the wait is long."""
        if (seconds := http.pause_after(failure, attempt, asked)) > 5:
            self._warn(f"{failure}; waiting {seconds:.0f} s")
        sleep(seconds)

    def _exchange(self, method: str, path: str, content: Any) -> http.Response:
        url, body = self._url + path, None if content is None else json.dumps(content).encode()
        return http.within(
            _SECONDS,
            lambda: http.exchange(method, url, _RESPONSE_LIMIT, self._headers, body),
            UnavailableError(f"{self._url} took more than {_SECONDS} s; try later"),
        )

    def _parsed(self, shape: type[T], answer: http.Response) -> T:
        try:
            return TypeAdapter(shape).validate_json(answer.body)
        except ValidationError:
            raise ConfigError(
                f"{self._url} does not answer as a forge's API does; check --api-url and --forge"
            ) from None

    def _refusal(self, answer: http.Response) -> RobaError:
        body = decode(answer.body)
        words = [str(said) for key in ("message", "errors") if (said := at(body, key))]
        said = self._access.quoted(" ".join(words) or answer.body.decode(errors="replace"))
        error: RobaError
        if answer.location:
            error = ConfigError(
                f"{self._url} redirects, as for a renamed repository; check --repo and --api-url"
            )
        elif _is_throttled(answer):
            error = http.refusal(self._url, 429, said)
        else:
            token = f"{self._access.source}, which must be able to write to pull requests"
            error = http.refusal(self._url, answer.status, said, token)
        error.details["status"] = answer.status
        return error


def _is_throttled(answer: http.Response) -> bool:
    """Return whether a response is a rate limit, which GitHub may also send as a 403."""
    is_told = _asked_by_headers(answer) is not None or b"rate limit" in answer.body.lower()
    return answer.status == 429 or (answer.status == 403 and is_told)


def _asked_wait(answer: http.Response) -> float | None:
    """Return how many seconds a response asks the client to wait, if it does."""
    asked = _asked_by_headers(answer)
    return _UNNAMED_WAIT if asked is None and answer.status in (403, 429) else asked


def _asked_by_headers(answer: http.Response) -> float | None:
    reset, asked = answer.headers.get("x-ratelimit-reset", ""), http.asked_wait(answer.headers)
    if asked is None and answer.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return asked
