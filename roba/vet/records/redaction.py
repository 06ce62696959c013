"""Removes credentials from records. An error may echo a key, and a change may contain one."""

import json
from collections.abc import Iterable, Iterator, Mapping

from roba.vet.config.credentials import SHORTEST_SECRET
from roba.vet.config.tables import VetConfig

_SECRET_ENDINGS = ("_API_KEY", "_TOKEN", "_SECRET", "_SECRET_KEY", "_ACCESS_KEY", "_PASSWORD")


class Redactor:
    """Replaces every credential that roba knows of with `[redacted]`."""

    def __init__(self, keys: Iterable[str], config: VetConfig, environ: Mapping[str, str]) -> None:
        known = {key.strip() for key in (*keys, *_configured(config, environ), *_exported(environ))}
        secrets = {key for key in known if len(key) >= SHORTEST_SECRET}
        quoted = {json.dumps(key, ensure_ascii=a)[1:-1] for key in secrets for a in (True, False)}
        forms = (form.encode(errors="replace") for form in secrets | quoted)
        self._forms = sorted(forms, key=len, reverse=True)

    def __call__(self, content: str | bytes) -> bytes:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        for form in self._forms:
            data = data.replace(form, b"[redacted]")
        return data


def _configured(config: VetConfig, environ: Mapping[str, str]) -> Iterator[str]:
    yield from config.vet.upload.secrets(environ)
    for profile in config.inference.values():
        yield profile.api_key.get_secret_value() if profile.api_key else ""
        yield environ.get(profile.api_key_env or "", "")


def _exported(environ: Mapping[str, str]) -> Iterator[str]:
    """Yield the values of the environment variables that are named like secrets."""
    for name, value in environ.items():
        if name.endswith(_SECRET_ENDINGS):
            yield value
        elif name.endswith("_CUSTOM_HEADERS"):  # a `Name: value` or `Name: Scheme value` a line
            yield from (
                line.split(":", 1)[-1].rstrip().split(" ")[-1] for line in value.split("\n")
            )
