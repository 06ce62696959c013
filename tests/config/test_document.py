import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roba.config import document
from roba.config.pool import FILE_LIMIT, read_file
from roba.errors import ConfigError

CLEAN = """\
effort = "high"
model = "opus"
max_budget_usd = 2
continue = false
[alias."résumé"]
template = '''
Résume
${@}'''
"""


def load(text):
    return document.validate(document.parse(text, "the file"), "the file")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
        CLEAN.replace('"high"', '" High "').replace('"opus"', '"opus "'),
        CLEAN.replace("false", '"false"'),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(roba, saved):
    data = read_file(roba.write("roba.toml", saved.encode()), in_project=True).data
    assert data == load(CLEAN)
    assert data["alias"]["résumé"]["template"] == "Résume\n${@}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model = ", "is not valid TOML"),
        ("\nmodel = “opus”", "line 2, column 9). There is a LEFT DOUBLE QUOTATION MARK"),
        ('model\xa0= "opus"', "NO-BREAK SPACE"),
        ("```toml\n", "Remove the Markdown fence"),
        ('prepend = ["docs\\style.md"]', "'single quotes'"),
        ('modle = "x"', "unknown key `modle`. Did you mean `model`? Valid: add_dir, agent,"),
        ("Allow-Tool = []", "Did you mean `allow_tool`?"),
        ("[profiles.a]", "Did you mean `profile`?"),
        ("[profile.unused]\nwriteable = true", "in [profile.unused], unknown key `writeable`"),
        ("[profile.a]\ntrusted = []", "`trusted` belongs at the top level"),
        ("[alias.a]\nreadonly = true", 'put "--readonly" in its `flags`'),
        ("[alias]\na = 1", "`alias.a` must be a table, as in [alias.NAME]"),
        ('profile = "review"', "`profile` must be a table"),
        ('session_id = "x"', "pass --session-id"),
        ("trust = true", "pass --trust"),
        ('deny_tool = "Bash"', "`deny_tool` must be a list of strings"),
        ("deny_tool = [1]", "found [1]"),
        ("git_log = true", "must be a whole number, 0 or more; found true"),
        ('max_turns = "8"', "found '8'"),
        ("max_budget_usd = inf", "must be a number above 0"),
        (f"max_budget_usd = 1{'0' * 400}", "must be a number above 0"),
        ('readonly = "no"', "must be true or false"),
        ('effort = "huge"', "must be one of low, medium, high, xhigh, max"),
        ('model = "a\\u0000"', "`model` must be a string"),
        ("[vars]\nN = 1", "whose values are strings"),
    ],
    ids=lambda value: value[:20],
)
def test_an_error_names_the_file_the_key_and_the_remedy(text, message):
    with pytest.raises(ConfigError, match=f"^the file.*{re.escape(message)}"):
        load(text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"#" * (FILE_LIMIT + 1), "larger than the limit of 1 MiB"),
        (b"a." * 400_000 + b"a = 1", "more than 32 dotted parts"),
        (b"[" + b'"a" . ' * 100_000 + b"a]", "more than 32 dotted parts"),
        (b"a = " + b"[" * 100_000, "too deeply nested"),
        (b"timeout = " + b"9" * 100_000, "too large"),
        ("model = 'x'".encode("utf-16"), "save it as UTF-8"),
    ],
    ids=["size", "key", "header", "nesting", "number", "utf-16"],
)
def test_a_file_past_a_limit_is_refused(roba, content, message):
    with pytest.raises(ConfigError, match=message):
        read_file(roba.write("roba.toml", content), in_project=True)


scalars = st.sampled_from([True, 0, -1, 3, 2.5, "", "high", "plan"])
settings = st.dictionaries(
    st.sampled_from([*document.TOP_FIELDS, "nonsense"]),
    scalars | st.lists(scalars, max_size=2) | st.fixed_dictionaries({"name": scalars}),
    max_size=1,
)
EDITOR = jsonschema.Draft7Validator(document.json_schema())


@given(settings | settings.map(lambda table: {"profile": {"a": table}}))
def test_the_schema_for_editors_agrees_with_the_parser(data):
    try:
        document.validate(data, "the file")
    except ConfigError:
        assert not EDITOR.is_valid(data)
    else:
        assert EDITOR.is_valid(data)
