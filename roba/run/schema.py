"""The user's JSON Schema: checked before the run, and held against the answer."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from jsonschema import Draft202012Validator, FormatChecker, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from roba.claude.schema import WRAPPER_KEY, needs_wrapper, schema_for_claude
from roba.errors import ConfigError, UnusableError
from roba.files import MIB, read_text

SIZE_LIMIT = MIB
NESTING_LIMIT = 64
# The formats that need no further package, so that a verdict is the same on every machine.
_FORMATS = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))
_FENCED = re.compile(r"\s*(`{3,})\w*\s*\n(.*)\n\s*\1\s*", re.DOTALL)


class AnswerSchema:
    def __init__(self, schema: Any) -> None:
        """Raises ValueError for a schema that could not judge an answer."""
        if not _has_schema_shape(schema):
            raise ValueError("it must be an object, whose `$schema` is a string")
        if _depth(schema) > NESTING_LIMIT:
            raise ValueError(f"it is nested more than {NESTING_LIMIT} deep")
        dialect = validator_for(schema, default=Draft202012Validator)
        try:
            dialect.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"at {error.json_path}, {error.message[:300]}") from None
        resource = Resource.from_contents(schema, default_specification=DRAFT202012)
        _require_local_references(resource, Registry().resolver_with_root(resource))
        self._validator = dialect(schema, registry=Registry(), format_checker=_FORMATS)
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
            return "the schema refers to itself without end, or the answer is nested too deeply"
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


def _require_local_references(resource: Resource[Any], resolver: Any) -> None:
    resolver = resolver.in_subresource(resource)
    for keyword in ("$ref", "$dynamicRef"):
        if isinstance(resource.contents, dict) and (reference := resource.contents.get(keyword)):
            try:
                resolver.lookup(reference)
            except Unresolvable:
                raise ValueError(f"`{reference}` is not in this file; inline it") from None
    for inner in resource.subresources():
        _require_local_references(inner, resolver)
