"""A schema that claude accepts, made from one that it may not.

Claude takes only draft-07 keywords, and the API only a plain object. So the schema is loosened,
never tightened, and what it loses is told to the model in words. roba judges by the original.
"""

import json
import re
from typing import Any

WRAPPER_KEY = "value"

# Not `pattern` or `uniqueItems`, which can take claude far too long, nor `multipleOf`, which it
# works out in binary.
_COPIED = {"type", "const", "title", "description"}
_NUMBERS = {
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
    "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
}  # fmt: skip
_DEFINITIONS = ("$defs", "definitions")
_UNSAID = {"$schema", "$id", "id", "$comment"}
_LOCAL_REFERENCE = re.compile(r"#/(\$defs|definitions)/([\w.-]+)")


def needs_wrapper(schema: Any) -> bool:
    """Return whether the answer must be wrapped in an object, the only top level the API takes."""
    is_object = isinstance(schema, dict) and schema.get("type") == "object"
    return not is_object or bool(schema.keys() & {"anyOf", "oneOf", "allOf", "$ref", "enum"})


def schema_for_claude(schema: Any) -> dict[str, Any]:
    """Return the loosened schema that is sent to claude."""
    root = schema if isinstance(schema, dict) else {}
    if not needs_wrapper(schema):
        return _Loosener(root, "#").loosen(root)
    loose = _Loosener(root, f"#/properties/{WRAPPER_KEY}").loosen(root)
    definitions = {key: loose.pop(key) for key in _DEFINITIONS if key in loose}
    wrapper = {"type": "object", "properties": {WRAPPER_KEY: loose}, "required": [WRAPPER_KEY]}
    return wrapper | definitions


def _is_plain_enum(values: list[Any]) -> bool:
    """Return whether the values are distinct and not empty. Otherwise claude drops the schema."""
    return 0 < len(values) == len(set(map(_hashable, values)))


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _hashable(inner)) for key, inner in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


class _Loosener:
    """Copies the keywords that claude accepts, and moves the others into `description`."""

    def __init__(self, root: dict[str, Any], root_pointer: str) -> None:
        self._root, self._root_pointer = root, root_pointer

    def loosen(self, schema: dict[str, Any]) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        lost = {}
        for key, value in schema.items():
            if (entry := self._entry(key, value, schema)) is not None:
                kept |= entry
            elif key not in _UNSAID:
                lost[key] = value
        if lost:
            note = f"Must also meet: {json.dumps(lost, ensure_ascii=False)}"
            kept["description"] = f"{kept.get('description', '')} {note}".strip()
        return kept

    def _inner(self, schema: Any) -> Any:
        return self.loosen(schema) if isinstance(schema, dict) else bool(schema)

    def _entry(self, key: str, value: Any, siblings: dict[str, Any]) -> dict[str, Any] | None:
        """Return one keyword in the form that claude accepts, or None if it has none."""
        if key == "enum":
            return {key: value} if _is_plain_enum(value) else None
        if key in _COPIED or (key in _NUMBERS and not isinstance(value, bool)):
            return {key: value}
        if key == "required" and isinstance(value, list):
            return {key: value}
        if key in ("properties", *_DEFINITIONS) and isinstance(value, dict):
            return {key: {name: self._inner(inner) for name, inner in value.items()}}
        if key in ("anyOf", "allOf") or (key == "oneOf" and "anyOf" not in siblings):
            return {"allOf" if key == "allOf" else "anyOf": [self._inner(inner) for inner in value]}
        # These two apply to what their sibling leaves over, so they go when it goes.
        sibling = {"items": "prefixItems", "additionalProperties": "patternProperties"}.get(key)
        if sibling and sibling not in siblings and not isinstance(value, list):
            return {key: self._inner(value)}
        return self._reference(value) if key == "$ref" else None

    def _reference(self, pointer: str) -> dict[str, Any] | None:
        if pointer == "#":
            return {"$ref": self._root_pointer}
        match = _LOCAL_REFERENCE.fullmatch(pointer)
        return {"$ref": pointer} if match and match[2] in self._root.get(match[1], {}) else None
