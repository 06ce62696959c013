"""Which finder suits a change, given the model that wrote it."""

import re
from collections.abc import Mapping

_FAMILIES = {
    "anthropic": ("claude", "opus", "sonnet", "haiku", "fable"),
    "openai": ("gpt", "chatgpt", "codex", "o"),
    "google": ("gemini", "gemma"),
    "meta": ("llama", "codellama"),
    "mistral": ("codestral", "devstral", "mixtral"),
    "xai": ("grok",),
}


def _words(model: str) -> list[str]:
    """A gateway's prefix, as in `router/gpt-5`, says nothing of the model."""
    return re.findall(r"[a-z]+", model.lower().rpartition("/")[2]) or [model]


def family(model: str) -> str:
    words = _words(model)
    known = (name for word in words for name, kin in _FAMILIES.items() if word in (name, *kin))
    return next(known, words[0])


def route(author: str, routes: Mapping[str, str]) -> str | None:
    folded = {key.strip().lower(): profile for key, profile in routes.items()}
    keys = (author.lower(), author.lower().rpartition("/")[2], _words(author)[0], family(author))
    return next((folded[key] for key in keys if key in folded), None)
