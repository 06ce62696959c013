"""Inputs, their keys, and the prompt that each becomes. No claude is started."""

import json
import os
from pathlib import Path

import pytest

from roba.batch import inputs
from roba.batch.batch import Batch
from roba.batch.job import Job
from roba.batch.limits import Limits, Shard
from roba.batch.run_config import config_for, named_for
from roba.batch.task import BatchTask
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


def batch_of(roba, content, *words, shard="1/1", name="todo.txt", out=None, **typed):
    pool = load_pool(roba.project, roba.env)
    alias = pool.alias(words[0]) if words else None
    task = BatchTask(resolve(pool, roba.env, typed), words[1:] if alias else words, alias)
    given = content
    if isinstance(content, bytes):
        given = inputs.read_file(roba.write(name, content), task.needed_names, task.warnings.append)
    elif isinstance(content, str):
        given = task.matching(content, out)
    return Batch(task, given, out, Limits(4, None, Shard.parse(shard))), task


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


def test_a_list_in_utf_16_is_a_list(roba):
    assert list(prompts(roba, "a, b\r\né".encode("utf-16"), "{{item}}")) == ["a, b", "é"]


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
        ("a\n".encode("utf-16-le"), "save it as UTF-8"),
        (b"x" * (11 << 20), "limit of 10 MiB"),
        (b'{\n  "key": "a"\n}', "jq -c"),
        (b'[{"key": "a"}]', "jq -c"),
        (b'\n["a","b"]\n', "jq -c"),
        (b'["a",\n "b"]', "jq -c"),
        (b"[1, 2]", "jq -c"),
    ],
    ids=["utf-16", "long", "indented", "array", "strings", "wrapped", "numbers"],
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
    files = "*.py"
    attached = prompts(roba, files, "judge")
    assert "the text" in attached["a.py"]
    assert "odd text" in attached[odd]
    assert prompts(roba, files, "judge {{item}}")["a.py"] == "judge a.py"
    found = prompts(roba, b"a\nb", "judge", attach=["{{item}}.py"])
    assert "the text" in found["a"]
    assert "no file matches b.py" in found["b"]


def test_each_leaves_out_ignored_and_withheld_files_and_names_them(roba):
    roba.write(".gitignore", "venv/")
    roba.write("src/a.py")
    roba.commit()
    for name in ("venv/b.py", "src/prod.env", "src/private.py"):
        roba.write(name, "text")
    with batch_of(roba, "**/*", "judge", deny_tool=["Read(src/private.py)"])[0] as batch:
        assert [given.key for given in batch.pending()] == ["src/a.py"]
        assert batch.notes == ["--each: left out 1 file that git ignores: venv/b.py"]
        assert "left out src/private.py, src/prod.env, which the policy" in batch.warnings[0]
    assert list(prompts(roba, "venv/*", "judge")) == ["venv/b.py"]
    assert list(prompts(roba, "src/prod.env", "judge")) == ["src/prod.env"]
    with pytest.raises(UsageError, match="the policy withholds every file"):
        batch_of(roba, "src/*.env", "judge")


def test_a_worktrees_run_gets_paths_from_the_top_and_a_name_that_fits(roba):
    roba.write("src/a.py", "the text")
    roba.commit()
    roba.user_config("[alias.show]\nargs = ['file']\ntemplate = '${file} has $(cat ${file})'")
    roba.project /= "src"
    assert prompts(roba, "*.py", "show", worktree=True) == {"a.py": "src/a.py has the text"}
    assert prompts(roba, "*.py", "judge", worktree=True)["a.py"].startswith("File: src/a.py\n")
    flags = {"worktree": "n" * 40, "attach": ["{{item}}"]}
    batch, task = batch_of(roba, "*.py", "judge {{item}}", **flags)
    with batch:
        run, prompt = batch.first_job().prepare()
    assert "the text" in prompt.text
    assert prompt.text.endswith(f"judge {run.plan.config.environ['ROBA_ITEM']}")
    assert prompt.text.endswith("judge src/a.py")
    names = {named_for(task.config, "k" * 30 + end).settings.worktree for end in "ab"}
    assert [len(name) for name in names] == [64, 64]


ROWS = ["a, b|two\nlines", 'é|say "hi"']
CSV = 'title,body\n"a, b","two\nlines"\né,"say ""hi"""\n'
TSV = 'title\tbody\na, b\t"two\nlines"\né\t"say ""hi"""\n'
SEMICOLONS = TSV.replace("\t", ";")


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("t.csv", CSV, "utf-8"),
        ("t.CSV", CSV.replace("\n", "\r\n").rstrip(), "utf-8-sig"),
        ("t.csv", CSV.replace("\n", "\r"), "utf-8"),
        ("t.csv", SEMICOLONS, "utf-8"),
        ("t.csv", "sep=^\n" + TSV.replace("\t", "^"), "utf-8-sig"),
        ("t.csv", f";\nTasks, May;\n\n{SEMICOLONS};\n\n", "utf-8"),
        ("t.csv", f"{CSV}\ufeff{CSV}", "utf-8"),
        ("t.csv", CSV.replace("title,body", ' title , "body",,tag,tag'), "utf-8"),
        ("t.csv", CSV.replace('"\n', '",,\n'), "utf-8"),
        ("t.tsv", TSV.replace('"say ""hi"""', 'say "hi"'), "utf-8"),
        ("t.txt", TSV.replace("\n", "\r\n"), "utf-16"),
        ("piped", CSV, "utf-8"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(roba, name, text, encoding):
    found = prompts(roba, text.encode(encoding), "{{title}}|{{body}}", name=name)
    assert list(found.values()) == ROWS


@pytest.mark.parametrize(
    ("text", "prompt", "expected"),
    [
        ("key,a,,a\n7,x,y,z", "{{key}} {{a_2}} {{column_3}}", ["7 z y"]),
        ("a;b\n1;2", "Fix {{item}}", ['Fix {"a": "1", "b": "2"}']),
        ("item\nthis, that", "{{item}}", ["this, that"]),
        ('a\tb\n"Quoted" word\t"open\nx\ty', "{{a}}{{b}}", ['"Quoted" word"open', "xy"]),
        ("a,b\n1,2,3\n4", "{{a}}<{{b}}>", ["! line 2 of", "4<>"]),
        ("a,b\n1,caf\udce9\n4,5", "{{a}}", ["! line 2 of", "4"]),
    ],
)
def test_the_rows_of_an_untidy_table(roba, text, prompt, expected):
    found = prompts(roba, text.encode(errors="surrogateescape"), prompt, name="t.csv").values()
    assert [each[:11] if each[0] == "!" else each for each in found] == expected


@pytest.mark.parametrize(
    ("text", "prompt", "problem"),
    [
        (b'a,b\n1,"open\n2,3\n', "{{a}}", "line 2 of .* is not valid CSV"),
        (b"a,a\n1,2", "{{a}}", "several columns called a"),
        (b"first task\nsecond task", "{{item}}", "may be a header, a title or an input"),
        (b"Title,b\n1,2", "{{title}}", "Did you mean `Title`"),
    ],
)
def test_an_ambiguous_table_is_refused(roba, text, prompt, problem):
    with pytest.raises(UsageError, match=problem):
        batch_of(roba, text, prompt, name="t.csv")


def test_results_of_version_0_2_count_as_done(roba):
    stored = Path(__file__).with_name("results-0.2.0.jsonl").read_bytes()
    with batch_of(roba, b"a\nb", "Anything", out=roba.write("r.jsonl", stored))[0] as batch:
        [left] = batch.pending()
        assert (left.key, left.failed_run.worktree, batch.warnings) == ("b", "fix-b", [])
        assert batch.budget.spent > 0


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
        ("Fix {{item}}: {{description}}", {}, "no input has a value for {{description}}"),
        ("Fix {{item}} by {{due-date}}", {}, "no input has a value for {{due-date}}"),
        ("Fix {{ item }}", {}, "write {{item}}"),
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


def test_a_pipe_that_only_one_run_could_read_is_refused(roba):
    os.mkfifo(roba.project / "pipe")
    with pytest.raises(UsageError, match="only one run could read"):
        batch_of(roba, b"a\nb", "Fix", prepend=["pipe"])


def test_a_variable_with_spaces_is_warned_of(roba):
    with batch_of(roba, b"a", "Fix {{ item }} in {{ other }}, at {{key}}")[0] as batch:
        assert batch.warnings == ["{{ item }} stays text; to fill it, write {{item}}"]


@pytest.mark.parametrize("judge", [{"require_changes": True}, {"check": ["true"]}])
def test_runs_whose_changes_matter_never_share_a_folder_at_once(roba, judge):
    roba.commit()
    needed = {"writable": True, **judge}
    for worktree, jobs in ((False, 1), (True, 4)):
        with batch_of(roba, b"a", "Fix", worktree=worktree, **needed)[0] as batch:
            assert batch.limits.jobs == jobs


def test_the_sandbox_lets_the_input_through(roba):
    config = resolve(load_pool(roba.project, roba.env), roba.env, {"sandbox": True})
    given = inputs.of_value({"key": "k", "item": "i"})
    own = config_for(config, given, given, None)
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
