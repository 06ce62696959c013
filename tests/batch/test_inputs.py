"""Inputs, their keys, and the prompt that each becomes. No claude is started."""

import json
import os

import pytest

from roba.batch import inputs
from roba.batch.batch import Batch
from roba.batch.job import Job
from roba.batch.limits import Limits, Shard
from roba.batch.task import BatchTask, config_for
from roba.config.pool import load_pool
from roba.config.resolve import resolve
from roba.errors import PolicyError, RobaError, UsageError

ALIASES = """
    [alias.pair]
    args = ["file", "goal"]
    template = "In ${file}, $(printf %s ${goal})"
    [alias.rest]
    template = "All of ${@}"
    [alias.bare]
    template = "No arguments"
    [alias.named]
    template = "See {{item}}"
"""
HOSTILE = "$(touch ran) `touch ran` {{secret}} ${goal} '\""


def batch_of(roba, content, *words, shard="1/1", name="todo.txt", **typed):
    pool = load_pool(roba.project, roba.env)
    alias = pool.alias(words[0]) if words else None
    task = BatchTask(resolve(pool, roba.env, typed), words[1:] if alias else words, alias)
    given = inputs.read_lines(roba.write(name, content)) if isinstance(content, bytes) else content
    return Batch(task, given, None, Limits(4, None, Shard.parse(shard))), task


def prompts(roba, content, *words, **details):
    """By key. For a bad input, its error."""
    batch, task = batch_of(roba, content, *words, **details)
    found = {}
    with batch:
        for given in batch.pending():
            try:
                found[given.key] = Job(task, given, batch.pause).prepare()[1].text
            except UsageError as problem:
                found[given.key] = f"! {problem}"
    return found


@pytest.mark.parametrize(
    "saved",
    [
        "a b\né\n",
        "\ufeffa b\r\né\r\n",
        "a b\ré",
        "\n  a b \t\n\n\ufeffé\n\n",
        "a b\né\na b\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(roba, saved):
    assert prompts(roba, saved.encode(), "Fix {{item}}") == {"a b": "Fix a b", "é": "Fix é"}


def test_a_json_line_gives_variables_and_a_key(roba):
    lines = [
        {"key": "one", "file": "a.py", "tags": ["x"]},
        {"key": 2, "file": "b\nc.py", "tags": True},
        {"file": "d.py", "tags": 1.5},
    ]
    text = "\n".join(map(json.dumps, lines))
    assert prompts(roba, text.encode(), "{{file}} {{tags}}") == {
        "one": 'a.py ["x"]',
        "2": "b\nc.py true",
        json.dumps(lines[2]): "d.py 1.5",
    }


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b'{"key": "b", "file": ', "line 2 of"),
        (b"[1]", "no JSON object"),
        (b"[" * 100_000, "no JSON object"),
        (b'{"key": [], "file": "x"}', "`key` must be"),
        (b'{"key": "b", "file": null}', "no field `file`"),
        (b'{"key": "a", "file": "another"}', "an earlier input has the key `a`"),
        (b'{"key": "b", "file": "caf\xe9"}', "not UTF-8"),
    ],
    ids=range(7),
)
def test_a_bad_line_fails_alone(roba, line, problem):
    text = b'{"key": "a", "file": "x"}\n%s\n{"file": "x", "key": "a"}' % line
    good, bad = prompts(roba, text, "{{file}}", name="todo.jsonl").values()
    assert good == "x"
    assert bad.startswith("! ")
    assert problem in bad


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("a\n".encode("utf-16"), "save it as UTF-8"),
        (b"x" * (11 << 20), "limit of 10 MiB"),
        (b'{\n  "key": "a"\n}', "jq -c"),
        (b'[{"key": "a"}]', "jq -c"),
    ],
    ids=["utf-16", "long", "indented", "array"],
)
def test_a_file_that_is_no_list_is_refused(roba, content, problem):
    with pytest.raises(UsageError, match=problem):
        prompts(roba, content, "{{item}}")


@pytest.mark.parametrize(
    ("given", "words", "prompt"),
    [
        (HOSTILE, ["Fix {{item}}"], f"Fix {HOSTILE}"),
        (HOSTILE, [], HOSTILE),
        (HOSTILE, ["translate"], f"{HOSTILE}\n\ntranslate"),
        (HOSTILE, ["pair", "a.py"], f"In a.py, {HOSTILE}"),
        (HOSTILE, ["pair", "{{item}}", "tidy"], f"In {HOSTILE}, tidy"),
        (HOSTILE, ["pair", "a", "b", "and {{item}}"], f"In a, b\n\nand {HOSTILE}"),
        (HOSTILE, ["rest", "x"], f"All of x {HOSTILE}"),
        (HOSTILE, ["bare"], f"{HOSTILE}\n\nNo arguments"),
        (HOSTILE, ["named"], f"See {HOSTILE}"),
        ({"goal": HOSTILE, "file": "a.py"}, ["pair"], f"In a.py, {HOSTILE}"),
        ({"file": "a.py"}, ["pair", "tidy"], "In a.py, tidy"),
        ({"goal": "tidy"}, ["pair"], "! the input has no field `file`"),
        ({"file": "a", "goal": "\0"}, ["pair"], "! the input holds a NUL"),
    ],
)
def test_an_input_reaches_the_prompt_once_and_as_text(roba, given, words, prompt):
    roba.user_config(ALIASES)
    [text] = prompts(roba, [inputs.of_value(given)], *words, vars={"secret": "leaked"}).values()
    assert text.startswith(prompt) if prompt[0] == "!" else text == prompt
    assert not roba.has("ran")


def test_a_file_is_attached_unless_the_prompt_names_it(roba):
    odd = os.fsdecode(b"[id] \xff.py")
    roba.write("a.py", "the text")
    roba.write(odd, "odd text")
    files = list(inputs.matching("*.py", roba.project, None))
    attached = prompts(roba, files, "judge")
    assert "the text" in attached["a.py"]
    assert "odd text" in attached[odd]
    assert prompts(roba, files, "judge {{item}}")["a.py"] == "judge a.py"
    found = prompts(roba, b"a\nb", "judge", attach=["{{item}}.py"])
    assert "the text" in found["a"]
    assert "no file matches b.py" in found["b"]


def test_an_input_cannot_lead_a_clones_attachment_outside(roba):
    roba.write("roba.toml", 'attach = ["{{item}}/../home/secret"]')
    roba.write("~/secret", "private")
    roba.become_clone()
    assert "private" not in prompts(roba, b".", "look")["."]


@pytest.mark.parametrize(
    ("prompt", "typed", "problem"),
    [
        ("Fix {{itme}}", {}, "Did you mean `item`"),
        ("Fix {{file}}", {}, "no input has a value for {{file}}"),
        ("Fix", {"check": ["pytest {{item}}"]}, r"\$ROBA_ITEM"),
        ("Fix", {"patch_out": "one.patch"}, "put {{key}} in the name"),
        ("Fix", {"continue": True}, "cannot share a session"),
        ("Fix", {"add_dir": ["missing"]}, "there is no folder"),
        ("-", {}, "-f FILE"),
    ],
)
def test_what_would_spoil_every_run_is_refused_first(roba, prompt, typed, problem):
    with pytest.raises(UsageError, match=problem):
        batch_of(roba, b"a\nb", prompt, **typed)


def test_a_variable_with_spaces_is_warned_of(roba):
    with batch_of(roba, b"a", "Fix {{ item }} in {{ other }}")[0] as batch:
        assert batch.warnings == ["{{ item }} stays text; to fill it, write {{item}}"]


def test_runs_whose_changes_matter_never_share_a_folder_at_once(roba):
    roba.commit()
    needed = {"writable": True, "require_changes": True}
    for worktree, jobs in ((False, 1), (True, 4)):
        with batch_of(roba, b"a", "Fix", worktree=worktree, **needed)[0] as batch:
            assert batch.limits.jobs == jobs


def test_the_sandbox_lets_the_input_through(roba):
    config = resolve(load_pool(roba.project, roba.env), roba.env, {"sandbox": True})
    own = config_for(config, inputs.of_value({"key": "k", "item": "i"}), None)
    assert [own.environ[name] for name in own.settings.sandbox_env] == ["k", "i"]


def test_a_repeated_input_is_a_warning(roba):
    with pytest.raises(RobaError, match="left out 1 repeated input"):
        batch_of(roba, b"a\na", "Fix", fail_on_warning=True)


def test_a_clone_cannot_widen_a_batch(roba):
    roba.write("roba.toml", "writable = true")
    roba.become_clone()
    with pytest.raises(PolicyError, match="roba trust"):
        batch_of(roba, b"a", "Fix")


def test_shards_split_by_key_whatever_the_order(roba):
    keys = [str(number) for number in range(90)]

    def part(order, shard):
        with batch_of(roba, map(inputs.of_text, order), "Fix", shard=shard)[0] as batch:
            return sorted(given.key for given in batch.pending())

    parts = [part(keys, f"{number}/3") for number in (1, 2, 3)]
    assert sorted(key for each in parts for key in each) == sorted(keys)
    assert min(map(len, parts)) > 15
    assert part(keys[::-1], "2/3") == parts[1]


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "1/0", "a/b", "-1/2"])
def test_a_shard_that_does_not_exist(text):
    with pytest.raises(UsageError, match="K from 1 to N"):
        Shard.parse(text)
