"""Reading JSON or TOML that may not have the shape that it should."""

from typing import Any


def at(value: Any, *path: str | None) -> Any:
    """Return the value at a path of keys in nested dicts, or None if there is none."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def dict_at(value: Any, *path: str) -> dict[str, Any]:
    """Return the dict at a path of keys, or an empty one if something else is there."""
    found = at(value, *path)
    return found if isinstance(found, dict) else {}
