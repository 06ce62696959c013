"""Helpers that split text into lines as git does, and measure lines."""


def lines_of(text: str) -> list[str]:
    """Split text into lines as git does: only LF or CRLF ends a line."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def size_of(text: str) -> int:
    """Return the size of a line in bytes, counting its newline."""
    return len(text.encode()) + 1
