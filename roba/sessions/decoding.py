"""Reading only the wanted fields of a log's line, which is several times faster than all of it."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec

from roba.claude.wire import decode

Shape = TypeVar("Shape", bound=msgspec.Struct)


def shaped(lines: Iterable[bytes], shape: type[Shape]) -> Iterator[tuple[bytes, Shape]]:
    """Each line that has that shape, with its fields."""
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
