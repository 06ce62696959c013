import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft7Validator, Draft202012Validator

from roba.claude.schema import needs_wrapper
from roba.errors import ConfigError, TimeLimitError, UnusableError
from roba.run.schema import AnswerSchema
from roba.run.schema_validator import problem_of
from roba.system.process import Deadline
from tests.support.model import call, say

DRAFT = "https://json-schema.org/draft/2020-12/schema"
VERDICT = {
    "$schema": DRAFT,
    "type": "object",
    "properties": {
        "safe": {"type": "boolean", "x-note": "claude rejects this keyword"},
        "level": {"enum": ["low", "low"]},
        "contact": {"$ref": "#/$defs/address"},
    },
    "required": ["safe"],
    "$defs": {"address": {"type": "string", "format": "email"}},
}


def submit(**answer):
    return call("StructuredOutput", **answer)


def ask(roba, schema, *flags):
    return roba("--json-schema", roba.write("schema.json", schema), *flags, "hi")


def test_a_2020_12_schema_works_and_its_value_is_what_is_printed(roba, model):
    model.script(submit(safe=True))
    schema = b"\xef\xbb\xbf" + json.dumps(VERDICT, indent=2).replace("\n", "\r\n").encode()
    assert json.loads(ask(roba, schema, "--max-turns", "1", "--stream").ok.out) == {"safe": True}


def test_a_top_level_array_works_and_a_wrong_answer_goes_back_to_the_model(roba, model):
    model.script(submit(value=["one", "two"]), submit(value=["one", 2]))
    pair = {"type": "array", "prefixItems": [{"type": "string"}, {"type": "integer"}]}
    result = ask(roba, pair, "--json").ok.result
    assert result["structured_output"] == json.loads(result["result"]) == ["one", 2]
    assert result["roba"]["denials"] == []
    assert 'at $[1], "two" is not of type "integer"' in model.last.tool_results[0]


def test_a_long_integer_keeps_every_digit(roba, model):
    ids = [1234567890123456789, 1234567890123456788, -(10**30) - 1]
    model.script(submit(value=ids))
    schema = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}
    assert json.loads(ask(roba, schema).ok.out) == ids


def test_an_answer_that_claude_would_accept_is_still_held_to_the_schema(roba, model):
    model.script(submit(safe=True, contact="nobody"))
    assert ask(roba, VERDICT).fails(6, "schema").out == ""
    assert 'at $.contact, "nobody" is not a "email"' in model.last.tool_results[-1]


def test_prose_in_place_of_the_value_is_a_failure_that_keeps_the_prose(roba, model):
    model.script(say("It looks safe."))
    assert ask(roba, VERDICT, "--json").fails(6, "prose").error["partial"] == "It looks safe."


def test_a_bad_schema_is_refused_before_anything_is_spent(roba, model):
    ask(roba, {"type": "strnig"}).fails(78, "schema.json", "$.type")
    roba("--json-schema", "missing.json", "hi").fails(78, "missing.json")
    assert not model.requests


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{'type': 'object'}", "line 1"),
        ("[]", "must be an object"),
        ('{"$schema": 7}', "must be an object"),
        ('{"maximum": NaN}', "float"),
        ('{"maximum": 1e999}', "float"),
        ('{"pattern": "("}', "regex"),
        ('{"$ref": "#"}', "without end"),
        ('{"anyOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"$ref": "#"}}}', "without end"),
        ('{"$ref": "other.json"}', "not in this file"),
        ('{"items": {"$ref": "#/$defs/gone"}}', "not in this file"),
        ('{"items": {"$ref": "#/parts/a"}, "parts": {"a": {"$ref": "#/b"}}}', "'/b'"),
        ('{"items": {"$ref": "#/title"}, "title": "no schema"}', "no schema"),
        ('{"items": {"$ref": "#/allOf/x"}, "allOf": [{}]}', "not in this file"),
        ('{"$schema": "http://json-schema.org/draft-03/schema#"}', "draft 3"),
        pytest.param('{"not":' * 70 + "{}" + "}" * 70, "nested more than 64", id="deep"),
        pytest.param("[" * 100_000, "not a valid JSON Schema", id="bottomless"),
        pytest.param(" " * (2 << 20), "limit of 1 MiB", id="large"),
    ],
)
def test_a_schema_that_could_not_judge_an_answer_is_explained(tmp_path, text, words):
    (path := tmp_path / "schema.json").write_text(text)
    with pytest.raises(ConfigError, match=words):
        AnswerSchema.load(path)


@pytest.mark.parametrize(
    "schema",
    [
        {"items": {"$ref": "#/parts/a"}, "parts": {"a": {"type": "integer"}}},
        {"$id": "a b", "items": {"$ref": "#/$defs/É<T>"}, "$defs": {"É<T>": {"type": "integer"}}},
        {
            "items": {"$ref": "#/$defs/const"},
            "$defs": {"const": {"$ref": "#/$defs/P<T>"}, "P<T>": {"type": "integer"}},
        },
        {"items": {"$ref": "#number"}, "$defs": {"a": {"$anchor": "number", "type": "integer"}}},
        {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "integer"}]},
        {
            "$schema": "http://json-schema.org/draft-04/schema#",
            "items": {"type": "integer", "minimum": 0, "exclusiveMinimum": True},
            "additionalProperties": False,
        },
    ],
)
def test_older_drafts_and_any_reference_within_the_file_are_understood(schema):
    assert AnswerSchema(schema).judge({"value": [1]}) is None
    assert "integer" in AnswerSchema(schema).judge({"value": ["one"]})


@pytest.mark.parametrize("text", ['{"safe": false}', '\n```json\n{"safe": false}\n```\n'])
def test_json_given_as_text_counts_if_it_meets_the_schema(text):
    assert AnswerSchema(VERDICT).answer_in({"result": text}) == {"safe": False}
    with pytest.raises(UnusableError, match='"safe" is a required property'):
        AnswerSchema(VERDICT).answer_in({"result": text.replace("safe", "sane")})


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"multipleOf": 0.1}, 0.3, 0.35),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "format": "uuid"},
            "5d0c6c1e-7a43-4b8e-9f21-3e6a8b1d4c70",
            "5d0c",
        ),
        ({"type": "integer"}, 1.0, 1.5),
        ({"uniqueItems": True}, [1, True], [1, 1.0]),
        ({"pattern": r"^\p{L}+$"}, "Zoë", "R2D2"),
        ({"pattern": r"^(?<year>\d{4})-\d\d$"}, "2026-05", "May"),
        ({"pattern": r"^\d\w$"}, "1a", "١é"),
        ({"pattern": "^a$"}, "a", "a\n"),
        ({"pattern": "^.$"}, "😀", "\r"),
        ({"pattern": r"\bcaf\b"}, "café", "cafe"),
        ({"pattern": "^[^]$"}, "\n", ""),
        ({"pattern": r"^\${[\w-.]+}$"}, "${a-b.c}", "$a"),
        ({"pattern": r"^(?=.*\d)(?<x>.)\k<x>"}, "aa1", "ab1"),
        (
            {"patternProperties": {r"^\p{Lu}": {}}, "additionalProperties": False},
            {"É": 1},
            {"é": 1},
        ),
        ({"pattern": r"^(\w+\s?)*$"}, "a title", "word " * 100_000 + "!"),
        ({"uniqueItems": True}, [{"n": n} for n in range(50_000)], [{"n": 1}] * 50_000),
        ({"anyOf": [{"format": "uri"}], "format": "date"}, "2026-05-01", "May"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_numbers_and_patterns_are_json_schemas_own(schema, good, bad):
    assert problem_of(schema, good) is None
    assert 0 < len(problem_of(schema, bad)) < 600


def test_claude_accepts_what_json_schema_accepts(roba, model):
    parts = {"price": {"multipleOf": 0.01}, "name": {"pattern": r"^\p{L}+$"}}
    model.script(submit(price=19.99, name="Zoë"))
    answer = ask(roba, {"type": "object", "properties": parts}).ok.out
    assert json.loads(answer) == {"price": 19.99, "name": "Zoë"}


def test_a_check_that_would_never_end_ends_at_the_deadline():
    schema = AnswerSchema({"pattern": r"^(\w+\s?)*\b$"})
    with pytest.raises(TimeLimitError):
        schema.judge({"value": "a" * 100 + "é"}, Deadline(0.3).enforce)


@pytest.mark.parametrize("text", ["1e999", "[" * 400 + "]" * 400])
def test_an_answer_that_cannot_be_checked_is_not_passed(text):
    with pytest.raises(UnusableError):
        AnswerSchema({"type": "string"}).answer_in({"result": text})


def test_null_can_be_the_answer():
    assert AnswerSchema({"type": "null"}).answer_in({"structured_output": {"value": None}}) is None


NAMES = st.sampled_from(["a", "b", "value"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | NAMES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner),
    max_leaves=4,
)


def schemas_of(inner):
    several = st.lists(inner, min_size=1, max_size=2)
    keywords = {
        "type": st.sampled_from(["object", "array", "string", "integer"]),
        "enum": st.lists(VALUES, max_size=3),
        "required": st.lists(NAMES, unique=True, max_size=1),
        **dict.fromkeys(["properties", "patternProperties"], st.dictionaries(NAMES, inner)),
        **dict.fromkeys(["items", "additionalProperties", "not"], inner),
        **dict.fromkeys(["prefixItems", "oneOf", "anyOf", "allOf"], several),
    }
    pairs = st.one_of(st.tuples(st.just(key), value) for key, value in keywords.items())
    return st.lists(pairs, max_size=3).map(dict)


@given(st.recursive(st.booleans(), schemas_of, max_leaves=5), st.lists(VALUES, min_size=4))
def test_claude_is_given_a_draft_7_object_that_bars_no_valid_answer(schema, values):
    loose = AnswerSchema(schema).for_claude
    Draft7Validator.check_schema(loose)
    assert loose["type"] == "object"
    for value in filter(Draft202012Validator(schema).is_valid, values):
        Draft7Validator(loose).validate({"value": value} if needs_wrapper(schema) else value)
