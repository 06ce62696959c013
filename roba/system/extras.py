"""The parts of roba whose libraries are optional."""

from importlib.util import find_spec

from roba.errors import ConfigError

_MODULES = {
    "providers": ("pydantic_ai", "anthropic", "openai"),
    "goose": ("mcp",),
    "uploads": ("boto3",),
    "broker": ("boto3", "itsdangerous", "starlette", "uvicorn"),
}


def require_extra(extra: str, purpose: str) -> None:
    """Raise, with the command that installs it, unless the extra's libraries are installed."""
    if not all(map(find_spec, _MODULES[extra])):
        # A bare `roba[...]` would ask PyPI, where that name is not this project's.
        raise ConfigError(
            f"{purpose} needs roba's `{extra}` extra. In a checkout of roba, run: "
            f"pip install '.[{extra}]'"
        )
