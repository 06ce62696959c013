"""Validate a value by JSON Schema's own rules: decimal numbers, and ECMA-262 patterns.

Run as a program, it reads a schema and a value from one line, and prints what is wrong with the
value. That can take any time, and only a process can be stopped. It imports nothing of roba.
"""

import contextlib
import json
import re
import sys
from collections.abc import Callable
from typing import Any

import jsonschema_rs
import regress

_HINTS = (
    "date-time", "time", "duration", "hostname", "idn-hostname", "idn-email", "regex",
    "uri", "uri-reference", "uri-template", "iri", "iri-reference",
    "json-pointer", "relative-json-pointer",
)  # fmt: skip
"""The formats that are not enforced."""
_SHOWN_LENGTH = 250


class _Pattern:
    """The `pattern` keyword, with a second engine for what the validator's lacks, such as `[^]`."""

    def __init__(self, parent_schema: Any, value: Any, schema_path: Any) -> None:
        self._pattern, self._matches = value, _matcher(value)

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and not self._matches(instance):
            raise ValueError(f"{instance!r} does not match /{self._pattern}/")


def _matcher(pattern: str) -> Callable[[str], object]:
    """Return a test for the pattern: the validator's fast engine where it follows ECMA-262."""
    try:
        quick = jsonschema_rs.validator_for({"pattern": pattern}).is_valid
    except jsonschema_rs.ValidationError:
        return _exact_matcher(pattern)
    if "\\b" not in pattern.lower():
        return quick
    exact = _exact_matcher(pattern)  # for which only ASCII letters make a word
    return lambda text: quick(text) if text.isascii() else exact(text)


def _exact_matcher(pattern: str) -> Callable[[str], object]:
    for flags in ("u", ""):  # without `u`, a lone `{` and the like are text
        with contextlib.suppress(regress.RegressError):
            return regress.Regex(pattern, flags).find
    raise ValueError(f"/{pattern}/ is no ECMA-262 regex")


def validator_for(schema: Any) -> jsonschema_rs.Validator:
    """Return a validator. Raises ValueError for a schema that is not valid."""
    try:
        return jsonschema_rs.validator_for(
            schema,
            offline=True,
            validate_formats=True,
            formats=dict.fromkeys(_HINTS, lambda _: True) | {"uuid": _is_uuid},
            keywords={"pattern": _Pattern},
        )
    except jsonschema_rs.ValidationError as error:
        if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Referencing):
            raise ValueError(f"a `$ref` is not in this file; inline it: {error.message}") from None
        raise ValueError(_described(error)) from None


def _is_uuid(text: str) -> bool:
    """Check the format `uuid`, which generators also write in drafts before 2019-09."""
    return bool(re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text))


def problem_of(schema: Any, value: Any) -> str | None:
    """Return what is wrong with the value, or None if it is valid."""
    try:
        validator_for(schema).validate(value)
    except jsonschema_rs.ValidationError as error:
        return _described(error)
    return None


def _described(error: jsonschema_rs.ValidationError) -> str:
    """Describe an error. Of alternatives that all failed, describe the one that came furthest."""
    causes = (cause for branch in getattr(error.kind, "context", []) for cause in branch)
    deepest = max([error, *causes], key=lambda each: len(each.instance_path))
    if deepest is not error:
        return _described(deepest)
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.instance_path)
    message = error.message
    if len(message) > 2 * _SHOWN_LENGTH:
        message = f"{message[:_SHOWN_LENGTH]}…{message[-_SHOWN_LENGTH:]}"
    return f"at ${''.join(steps)}, {message}"


if __name__ == "__main__":
    print(json.dumps(problem_of(*json.loads(sys.stdin.buffer.readline()))))
