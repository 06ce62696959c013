"""`[vet]` and `[inference]` in `roba config`."""

import json
import re
import tomllib

import jsonschema
import pytest

from roba.cli.config_tools.lint import problems_in
from roba.config import document
from roba.config.pool import load_pool
from roba.errors import ConfigError
from roba.vet.config.options import Options, Tuning
from roba.vet.config.tables import ConfiguredRole, Profile, Prompts, Section, tables_in
from roba.vet.config.upload import Upload
from tests.support.sandbox import ROOT

SAMPLE = (ROOT / "config-samples/vet.toml").read_text("utf-8")
FULL = tomllib.loads(re.sub(r"(?m)^# (\w+ = )", r"\1", SAMPLE))
SECRETS = "[inference.a]\nprotocol = 'chat'\napi_key = 'hush'\n[vet.upload]\ntoken = 'hush'\n"


def findings(roba):
    pool = load_pool(roba.project, roba.env)
    return [found for file in pool.files for found in problems_in(file, pool, roba.env)]


def test_the_sample_has_a_valid_example_of_every_key():
    tables_in(FULL, "the sample")
    vet = FULL["vet"]
    for shape, tables in {
        Section: [vet],
        Profile: FULL["inference"].values(),
        ConfiguredRole: vet["roles"].values(),
        Prompts: [vet["prompts"]],
        Upload: [vet["upload"]],
    }.items():
        assert {key for table in tables for key in table} == shape.model_fields.keys()


def test_the_samples_defaults_are_the_real_ones():
    shown = tables_in(FULL, "the sample").vet
    options = Options(**shown.model_dump(include=set(Tuning.model_fields)))
    for name in ("floor", "diff_bytes", "context_bytes", "turns"):
        assert getattr(options, name) == getattr(Options(), name)
    for table in (shown, shown.upload):
        for key, field in type(table).model_fields.items():
            if field.default and isinstance(field.default, str | int | float):
                assert getattr(table, key) == field.default, key


def test_the_schema_has_the_tables_in_full(roba):
    schema = json.loads(roba("config", "schema").ok.out)
    jsonschema.Draft7Validator.check_schema(schema)
    editor = jsonschema.Draft7Validator(schema)
    editor.validate(FULL)
    for text in (
        "vet.jobz = 1",
        "vet.jobs = 0",
        "vet.upload.backend = 'ftp'",
        "vet.roles.critic = {}",
        "vet.roles.finder.pinn = true",
        "vet.prompts.finder = 'a'",
        "inference.a.protocol = 'grpc'",
    ):
        assert not editor.is_valid(tomllib.loads(text)), text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("vet.jobz = 1", "jobs"),
        ("inference.a.protocol = 'grpc'", "`inference.a.protocol`"),
        ("inference.main = {}\nvet.roles.finder.profile = 'mian'", "`main`"),
        ("vet.roles.finder.author_routes.openai = 'absent'", "`absent`"),
        ("vet.upload.enabled = true", "needs `vet.upload.endpoint`"),
        ("vet.prompts.judge = 'absent.j2'", "absent.j2"),
    ],
)
def test_the_lint_finds_a_fault(roba, text, words):
    roba.user_config(text)
    (found,) = findings(roba)
    assert (found.rule, found.severity) == ("vet", "error")
    assert words in found.message


def test_a_literal_secret_is_a_warning_where_others_can_read_it(roba):
    (own := roba.user_config(SECRETS)).chmod(0o600)
    assert findings(roba) == []
    own.chmod(0o644)
    assert [(f.rule, f.severity) for f in findings(roba)] == [("literal-secret", "warning")] * 2


@pytest.mark.parametrize("slip", ["", "tokn = 'hush'"], ids=["sound", "misspelt"])
def test_no_verb_prints_a_secret(roba, slip):
    roba.user_config(SECRETS + slip)
    for verb in ("show", "show --json", "explain", "lint --json"):
        outcome = roba("config", *verb.split())
        assert outcome.code == bool(slip and "lint" in verb)
        assert ("tokn" if slip else "api_key") in str(outcome)
        assert "hush" not in str(outcome)


@pytest.mark.parametrize(
    "text",
    [
        "[[inference]]\napi_key = 'hush'",
        "[[vet]]\nupload.token = 'hush'",
        "inference = 'hush'",
        "[model]\napi_key = 'hush'",
        "[vars.upload]\ntoken = 'hush'",
        "[profile.a.vet.upload]\ntoken = 'hush'",
        "[[vet.upload]]\ntoken = 'hush'",
        "inference.a.api_key = ['hush']",
        "inference.api_key = 'hush'",
        "inference.a.api_key = hush",
    ],
)
def test_a_secret_in_the_wrong_place_stays_out_of_the_error(text):
    with pytest.raises(ConfigError) as raised:
        tables_in(document.validate(document.parse(text, "the file"), "the file"), "the file")
    assert "hush" not in str(raised.value)


def test_a_plain_run_loads_none_of_it_whatever_the_user_file_has(roba):
    roba.user_config(SAMPLE)
    modules = roba.imports("hi")
    assert "roba.config.pool" in modules
    assert [name for name in modules if re.search(r"vet|skill|pydantic|boto|httpx", name)] == []
