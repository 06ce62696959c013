"""Lines of text: split as git splits them, and measured."""


def lines_of(text: str) -> list[str]:
    """As git counts them: a form feed or a lone carriage return ends none."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def size_of(text: str) -> int:
    """In bytes, with a line end."""
    return len(text.encode()) + 1
