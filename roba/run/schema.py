"""The user's JSON Schema: checked before the run, and held against the answer."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from jsonschema import Draft3Validator, Draft202012Validator, FormatChecker, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from roba.claude.schema import WRAPPER_KEY, needs_wrapper, schema_for_claude
from roba.errors import ConfigError, UnusableError
from roba.system.files import MIB, read_text

SIZE_LIMIT = MIB
NESTING_LIMIT = 64
# The formats that need no further package, so that a verdict is the same on every machine.
_FORMATS = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))
_ENDLESS = "the schema refers to itself without end, or the answer is nested too deeply"
_FENCED = re.compile(r"\s*(`{3,})\w*\s*\n(.*)\n\s*\1\s*", re.DOTALL)


class AnswerSchema:
    def __init__(self, schema: Any) -> None:
        """Raises ValueError for a schema that could not judge an answer."""
        if not _has_schema_shape(schema):
            raise ValueError("it must be an object, whose `$schema` is a string")
        if _depth(schema) > NESTING_LIMIT:
            raise ValueError(f"it is nested more than {NESTING_LIMIT} deep")
        json.dumps(schema, allow_nan=False)  # Python reads NaN and Infinity, and claude does not
        dialect = validator_for(schema, default=Draft202012Validator)
        if dialect is Draft3Validator:
            raise ValueError("draft 3 is too old; use draft 4 or later")
        _require_sound(schema, dialect)
        self._validator = dialect(schema, registry=Registry(), format_checker=_FORMATS)
        if self._problem(None) == _ENDLESS:
            raise ValueError("it refers to itself without end")
        self._is_wrapped = needs_wrapper(schema)
        self.for_claude = schema_for_claude(schema)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls(json.loads(read_text(path, SIZE_LIMIT)))
        except (ValueError, RecursionError) as problem:
            raise ConfigError(f"{path} is not a valid JSON Schema: {problem}") from None

    def judge(self, submitted: Any) -> str | None:
        """What the model must mend in the input of its answer tool, if anything."""
        problem = self._problem(self._unwrapped(submitted))
        return problem and f"The answer does not meet the schema: {problem}. Submit it again."

    def answer_in(self, result: dict[str, Any]) -> Any:
        if (submitted := result.get("structured_output")) is not None:
            value = self._unwrapped(submitted)
        else:
            text = str(result.get("result") or "")
            fenced = _FENCED.fullmatch(text)
            try:
                value = json.loads(fenced[2] if fenced else text, parse_constant=_not_json)
            except (ValueError, RecursionError):
                raise UnusableError("the model answered in prose, not by the schema") from None
        if problem := self._problem(value):
            raise UnusableError(f"the answer does not meet the schema: {problem}")
        return value

    def _unwrapped(self, submitted: Any) -> Any:
        is_wrapper = self._is_wrapped and isinstance(submitted, dict) and WRAPPER_KEY in submitted
        return submitted[WRAPPER_KEY] if is_wrapper else submitted

    def _problem(self, value: Any) -> str | None:
        try:
            error = best_match(self._validator.iter_errors(value))
        except RecursionError:
            return _ENDLESS
        return error and f"at {error.json_path}, {error.message[:500]}"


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


def _require_sound(schema: Any, dialect: Any) -> None:
    """A `$ref` can lead to a part of the file that the meta-schema passes over."""
    draft: Specification[Any] = specification_with(dialect.META_SCHEMA["$schema"])
    seen: set[int] = set()
    _require_valid(schema, dialect, "$")
    root = draft.create_resource(schema)
    pending = list(_references(root, Registry().resolver_with_root(root), seen))
    while pending:
        reference, resolver = pending.pop()
        try:
            target = resolver.lookup(reference)
        except (Unresolvable, ValueError, TypeError):
            raise ValueError(f"`{reference}` is not in this file; inline it") from None
        if id(target.contents) not in seen:
            _require_valid(target.contents, dialect, reference)
            pending += _references(draft.create_resource(target.contents), target.resolver, seen)


def _require_valid(schema: Any, dialect: Any, place: str) -> None:
    try:
        dialect.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"at {place}{error.json_path[1:]}, {error.message[:300]}") from None


def _references(part: Resource[Any], resolver: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    seen.add(id(part.contents))
    if isinstance(part.contents, dict):
        keywords = part.contents.keys() & {"$ref", "$dynamicRef"}
        yield from ((str(part.contents[keyword]), resolver) for keyword in keywords)
        for inner in part.subresources():
            is_table = isinstance(inner.contents, dict)
            yield from _references(inner, resolver.in_subresource(inner), seen) if is_table else ()
