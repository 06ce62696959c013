"""Lines of text: split as git splits them, measured, and numbered for a model."""


def lines_of(text: str) -> list[str]:
    """As git counts them: a form feed or a lone carriage return ends none."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def size_of(text: str) -> int:
    """In bytes, with a line end."""
    return len(text.encode()) + 1


def numbered(lines: list[str], first: int = 1) -> str:
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))
