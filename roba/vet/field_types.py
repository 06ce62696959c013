"""Pydantic types for the reviewer's settings, and error messages for invalid values."""

import contextlib
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
)

from roba.config.duration import parse_seconds
from roba.errors import ConfigError, RobaError
from roba.suggest import unknown_name

_RESERVED_HEADER = re.compile(
    r".*(auth|api-?key|token|secret|cookie).*|(content|accept|proxy|anthropic|openai|x-stainless)"
    r"(-.*)?|host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|user-agent"
    r"|x-agent-session-id",
    re.IGNORECASE,
)
_WORDING = {
    "missing": "it is not set",
    "model_type": "should be a table",
    "dict_type": "should be a table",
    "list_type": 'should be a list, such as ["a", "b"]',
    "string_pattern_mismatch": "should be one line of text, and not empty",
}


class Table(BaseModel):
    """Base class of a group of settings: immutable, and strict about unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


def _seconds(value: Any) -> Any:
    return parse_seconds(str(value))


def _lowercase(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _reject_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _one_or_many(value: Any) -> Any:
    return value.split("+") if isinstance(value, str) else value


def _url(text: str) -> str:
    """Validate an HTTP(S) URL, and return it without a trailing slash."""
    import httpx2 as httpx

    if re.search("//[^/]*@|[?#]", text):
        raise ValueError("leave credentials, a query and a fragment out of the URL")
    with contextlib.suppress(ValueError, httpx.InvalidURL):
        url = httpx.URL(text)
        is_plain = text.isprintable() and " " not in text and urlsplit(text).port != 0
        if url.scheme in ("http", "https") and url.host and is_plain:
            return str(url).rstrip("/")
    raise ValueError("use a URL such as https://example.com/v1")


def _header(name: str) -> str:
    """Validate the name of a header that a user may add to requests."""
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("use a header name, such as x-session")
    if _RESERVED_HEADER.fullmatch(name):
        raise ValueError("that header carries credentials or is set already; choose another")
    return name


def _variable(name: str) -> str:
    """Validate the name of an environment variable, and reject what looks like a key."""
    # Some keys, such as `gsk_…`, are valid variable names, and roba prints variable names.
    is_like_a_key = any(
        re.search(r"\d", run) and not run.isupper() for run in re.findall(r"[^_]{20,}", name)
    )
    if is_like_a_key or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError("give the name of a variable, not its value")
    return name


def usable_key(source: str, key: str, destination: str) -> str:
    """Return the stripped key, or raise a ConfigError naming `source` if it cannot be sent."""
    if not (key := key.strip()):
        raise ConfigError(f"{source} is empty or unset; put the key for {destination} there")
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{source} has characters that no key has; copy the key again")
    return key


LOWERCASE = BeforeValidator(_lowercase)
Seconds = Annotated[
    float, BeforeValidator(_seconds), Field(le=1e8), WithJsonSchema({"type": ["number", "string"]})
]
Count = Annotated[int, Field(ge=0), BeforeValidator(_reject_bool)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_reject_bool)]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]+$")]
Names = Annotated[
    list[Name],
    BeforeValidator(_one_or_many),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]
Url = Annotated[str, AfterValidator(_url)]
Header = Annotated[str, AfterValidator(_header)]
Variable = Annotated[str, AfterValidator(_variable)]
Protocol = Annotated[Literal["claude", "chat", "responses", "anthropic", "goose"], LOWERCASE]
Effort = Annotated[Literal["low", "medium", "high", "xhigh", "max"], LOWERCASE]

T = TypeVar("T", bound=Table)


def checked(
    shape: type[T],
    values: Mapping[str, Any],
    locate: Callable[[list[str]], str],
    error: type[RobaError],
) -> T:
    """Validate `values` as `shape`, and raise `error` for the first invalid one.

    `locate` turns a field's path into the flag, key or variable that the user wrote. The message
    never shows the value, which may be a secret.
    """
    try:
        return shape.model_validate(values)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
    path = [str(part) for part in problem["loc"] if part != "[key]" and not isinstance(part, int)]
    if problem["type"] == "extra_forbidden":
        message = unknown_name("key", path[-1], _keys_at(shape, path[:-1]))
    else:
        message = _WORDING.get(problem["type"]) or re.sub(
            "^(Value error, |Input )", "", problem["msg"]
        )
    raise error(f"{locate(path)}: {message}")


def _keys_at(shape: type[Table], path: list[str]) -> list[str]:
    """Return the valid keys of the nested table at `path`."""
    for key in path:
        if field := shape.model_fields.get(key):
            kinds = (field.annotation, *get_args(field.annotation))
            shape = next(k for k in kinds if isinstance(k, type) and issubclass(k, Table))
    return list(shape.model_fields)
