"""Decode only the wanted fields of a log's lines, which is several times faster than all."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Annotated, TypeVar

import msgspec

from roba.claude.wire import decode
from roba.pricing.tokens import Tokens

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**40)] | None
Shape = TypeVar("Shape", bound=msgspec.Struct)


class _CacheWrites(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: _Count = 0


class _ServerTools(msgspec.Struct, gc=False):
    web_search_requests: _Count = 0


class ApiUsage(msgspec.Struct, gc=False):
    """The API's `usage` object, of a response or of one server-side iteration of it."""

    type: str | None = None
    model: str | None = None
    input_tokens: _Count = 0
    output_tokens: _Count = 0
    cache_read_input_tokens: _Count = None
    cache_creation_input_tokens: _Count = 0
    cache_creation: _CacheWrites | None = None
    server_tool_use: _ServerTools | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[ApiUsage] | None" = None

    @property
    def counts(self) -> tuple[int, ...]:
        """The fields of `Tokens`, and then the web searches."""
        return (
            self.input_tokens or 0,
            self.output_tokens or 0,
            self.cache_read_input_tokens or 0,
            self.cache_creation_input_tokens or 0,
            (self.cache_creation and self.cache_creation.ephemeral_1h_input_tokens) or 0,
            (self.server_tool_use and self.server_tool_use.web_search_requests) or 0,
        )

    @property
    def prompt(self) -> int:
        """The number of input tokens, cached or not."""
        cached = (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)
        return cached + (self.input_tokens or 0)


class Message(msgspec.Struct, gc=False):
    usage: ApiUsage
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None


class ModelTotal(msgspec.Struct, rename="camel", gc=False):
    """One model's part of claude's running total."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    hourly: int = msgspec.field(default=0, name="cacheCreationEphemeral1hInputTokens")
    usd: float = msgspec.field(default=0, name="costUSD")

    @property
    def tokens(self) -> Tokens:
        return Tokens(*msgspec.structs.astuple(self)[:-1])


class Record(msgspec.Struct, rename="camel", gc=False):
    """The fields of one line of a log that bear on cost."""

    type: str
    subtype: str | None = None
    timestamp: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    # Of a response.
    message: Message | None = None
    request_ref: str | None = None
    request_id: str | None = None
    requested_model: str | None = None
    api_block_index: int | None = None
    # Of the running total that ends a launch.
    start_time: int | None = None
    model_usage: dict[str, ModelTotal] | None = None


def decode_lines(lines: Iterable[bytes], shape: type[Shape]) -> Iterator[tuple[bytes, Shape]]:
    """Yield each line that fits `shape`, with its decoded fields. Other lines are skipped."""
    decode_shape = msgspec.json.Decoder(shape).decode
    for line in lines:
        try:
            yield line, decode_shape(line)
        except (msgspec.ValidationError, RecursionError):
            continue
        except ValueError:
            # Claude cuts text between the halves of an emoji, and msgspec rejects such a half.
            with contextlib.suppress(msgspec.ValidationError):
                yield line, msgspec.convert(decode(line), shape)
