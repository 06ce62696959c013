"""Load the user's JSON Schema, and validate the answer against it."""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from roba.claude.schema import WRAPPER_KEY, needs_wrapper, schema_for_claude
from roba.errors import ConfigError, UnusableError
from roba.run import schema_validator
from roba.system.files import MIB, read_text
from roba.system.json_data import at
from roba.system.process import Child, Tick

SIZE_LIMIT = MIB
NESTING_LIMIT = 64
_KNOWN_DRAFT = re.compile(r"https?://json-schema.org/draft(-0[467]|/2019-09|/2020-12)/schema#?")
_FENCED = re.compile(r"(`{3,}+)\w*+[ \t\r]*+\n(.*)\n[ \t]*+\1", re.DOTALL)


class AnswerSchema:
    """A valid JSON Schema for the answer. A `tick` argument can end a wait by raising."""

    def __init__(self, schema: Any) -> None:
        """Check the schema, and raise ValueError if it could not validate an answer."""
        if not _has_schema_shape(schema):
            raise ValueError("it must be an object, whose `$schema` is a string")
        if _depth(schema) > NESTING_LIMIT:
            raise ValueError(f"it is nested more than {NESTING_LIMIT} deep")
        json.dumps(schema, allow_nan=False)  # Python reads NaN and Infinity, and claude does not
        self._schema = _with_valid_uris(_in_known_draft(schema))
        schema_validator.validator_for(self._schema)
        if _is_endless(schema):
            raise ValueError("it refers to itself without end")
        self._is_wrapped = needs_wrapper(schema)
        self._accepted: bytes | None = None
        self.for_claude = schema_for_claude(schema)

    @classmethod
    def load(cls, path: Path, tick: Tick = lambda: None) -> Self:
        try:
            return cls(json.loads(read_text(path, SIZE_LIMIT, tick=tick)))
        except (ValueError, RecursionError) as problem:
            raise ConfigError(f"{path} is not a valid JSON Schema: {problem}") from None

    def judge(self, submitted: Any, tick: Tick = lambda: None) -> str | None:
        """Return what the model must fix in the input of its answer tool, if anything."""
        problem = self._problem(self._unwrapped(submitted), tick)
        return problem and f"The answer does not meet the schema: {problem}. Submit it again."

    def answer_in(self, result: dict[str, Any], tick: Tick = lambda: None) -> Any:
        """Return the valid answer in claude's result: its structured output, or its text."""
        if (submitted := result.get("structured_output")) is not None:
            value = self._unwrapped(submitted)
        else:
            text = str(result.get("result") or "").strip()
            fenced = _FENCED.fullmatch(text)
            try:
                value = json.loads(fenced[2] if fenced else text, parse_constant=_not_json)
            except (ValueError, RecursionError):
                raise UnusableError("the model answered in prose, not by the schema") from None
        if problem := self._problem(value, tick):
            raise UnusableError(f"the answer does not meet the schema: {problem}")
        return value

    def _unwrapped(self, submitted: Any) -> Any:
        is_wrapper = self._is_wrapped and isinstance(submitted, dict) and WRAPPER_KEY in submitted
        return submitted[WRAPPER_KEY] if is_wrapper else submitted

    def _problem(self, value: Any, tick: Tick) -> str | None:
        try:
            line = json.dumps([self._schema, value], ensure_ascii=False, allow_nan=False)
        except (ValueError, RecursionError):
            return "it has a number that is too large, or is nested too deeply"
        if (request := f"{line}\n".encode(errors="replace")) == self._accepted:
            return None
        if not (problem := _verdict(request, tick)):
            self._accepted = request
        return problem


def _verdict(request: bytes, tick: Tick) -> str | None:
    """Validate in a child process, which a time limit can stop, and return the problem if any."""
    argv, verdict = [sys.executable, "-P", schema_validator.__file__], b""
    with Child(argv, Path("/"), os.environ) as child:
        child.send(request)
        for chunk in child.output():
            tick()
            verdict += chunk
        if child.status:
            cause = child.stderr.rpartition("\n")[2] or f"status {child.status}"
            return f"it could not be checked ({cause})"
    problem: str | None = json.loads(verdict)
    return problem


def _in_known_draft(schema: Any) -> Any:
    """Drop an unknown `$schema`, so that the latest draft applies."""
    draft = at(schema, "$schema") or ""
    if "draft-03" in draft:
        raise ValueError("draft 3 is too old; use draft 4 or later")
    if not draft or _KNOWN_DRAFT.fullmatch(draft):
        return schema
    return {key: value for key, value in schema.items() if key != "$schema"}


def _with_valid_uris(part: Any, key: str = "") -> Any:
    """Percent-encode each `$ref` and `$id`, since generators write `#/$defs/Page<User>`."""
    if key in ("$ref", "$id") and isinstance(part, str):
        return quote(part, safe="%#/?:@!$&'()*+,;=")
    if isinstance(part, list) and key != "enum":
        return [_with_valid_uris(each) for each in part]
    if isinstance(part, dict) and key != "const":
        has_keywords = key not in ("properties", "$defs", "definitions")
        return {
            name: _with_valid_uris(inner, name if has_keywords else "")
            for name, inner in part.items()
        }
    return part


def _has_schema_shape(schema: Any) -> bool:
    if isinstance(schema, dict):
        return isinstance(schema.get("$schema", ""), str)
    return isinstance(schema, bool)


def _not_json(constant: str) -> None:
    raise ValueError(constant)


def _depth(value: Any) -> int:
    def children(values: list[Any]) -> Iterator[Any]:
        for each in values:
            if isinstance(each, dict | list):
                yield from each.values() if isinstance(each, dict) else each

    depth, level = 0, [value]
    while level := list(children(level)):
        depth += 1
    return depth


def _is_endless(root: Any) -> bool:
    """Return whether the schema's references loop without reaching a part of the answer."""
    sound: set[int] = set()

    def circles(part: Any, trail: set[int]) -> bool:
        if not isinstance(part, dict) or id(part) in sound:
            return False
        inner = [each for key in ("allOf", "anyOf", "oneOf") for each in part.get(key, [])]
        if (pointer := str(part.get("$ref"))).startswith("#"):
            inner.append(at(root, *pointer.split("/")[1:]) if pointer[1:2] in "/" else None)
        if id(part) in trail or any(circles(each, trail | {id(part)}) for each in inner):
            return True
        sound.add(id(part))
        return False

    return circles(root, set())
