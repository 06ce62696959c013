"""Whole batches, with the real claude."""

import shutil
import signal
import threading
import time

import pytest

import roba as api
from roba.batch.batch import Batch
from roba.batch.inputs import of_text
from roba.batch.job import GO_ON
from roba.batch.limits import Limits, Shard
from roba.batch.task import BatchTask
from roba.config.pool import load_pool
from roba.config.resolve import resolve
from tests.batch.support import ask_many, by_item, item_of, lines_of, outcomes
from tests.support.model import Failure, call, say, stall
from tests.support.sandbox import finish, wait_until
from tests.support.screen import watch
from tests.support.stand_in import stand_in

FIX = "Fix <{{item}}>"
BATCH = ("batch", "--input", "todo.txt", "-o", "results.jsonl")
LIMITED = Failure(429, "rate_limit_error")


def results(roba):
    return (roba.project / "results.jsonl").read_text() if roba.has("results.jsonl") else ""


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr("roba.batch.limits.WAITS", (0.3, 0.1))


def test_a_failure_spoils_no_other_and_only_it_is_redone(roba, model):
    roba.write("todo.txt", 'a\nb\n{"key": broken\n')
    model.script(by_item())
    check = ("--check", 'test "$ROBA_ITEM" = a || test -e mended')
    first = roba(*BATCH, *check, FIX).fails(64, "failed: b: the check", "1 done · 2 failed")
    assert (first.out, first.err.count("KIND")) == ("", 1)
    assert outcomes(results(roba)) == [("a", "ok"), ("b", "check"), ('{"key": broken', "usage")]
    roba.write("todo.txt", "a\nb\n")
    roba.write("mended")
    assert "2 inputs, 1 already done, 1 to run" in roba(*BATCH, "--dry-run", FIX).ok.out
    summary = roba(*BATCH, *check, "--json", FIX).ok.result
    assert (summary["skipped"], summary["succeeded"], summary["left"]) == (1, 1, 0)
    assert sorted(map(item_of, model.requests)) == ["a", "b", "b"]
    last = lines_of(results(roba))[-1]
    assert (last["key"], last["version"], last["result"]["result"]) == ("b", 1, "fixed b")


def test_only_what_was_done_is_skipped(roba):
    stand_in(roba, 'result("fine")')
    rules, file = roba.write("rules.md", "Be brief"), roba.write("a.py", "one")

    def redone(prompt="Fix {{goal}}", goal="x", **settings):
        given = [{"key": "k", "goal": goal, "file": "a.py"}]
        shared = {"out": "r.jsonl", "prepend": [rules], "attach": ["{{file}}"]}
        return bool(list(ask_many(roba, prompt, given, **shared | settings)))

    assert [redone(), redone(model="opus", max_turns=9, readonly=True)] == [True, False]
    assert [redone(goal="y"), redone(goal="y"), redone()] == [True, False, True]
    file.write_text("two")
    assert [redone(), redone()] == [True, False]
    for part, other in [
        ("prompt", {"prompt": "Test {{goal}}"}),
        ("prompt", {"prepend": [roba.write("other.md", "Be long")]}),
        ("prompt", {"append_system_prompt": "Be long"}),
        ("policy", {"writable": True}),
        ("policy", {"deny_tool": ["Grep"]}),
    ]:
        with pytest.raises(api.UsageError, match=f"results of another {part}"):
            redone(**other)
        assert not redone(keep_done=True, **other)
    roba.commit()
    diffed = {"out": "d.jsonl", "git_diff": True}
    roba.write("other.md", "Be exact")
    assert [redone(**diffed), redone(**diffed)] == [True, False]
    roba.write("other.md", "Be kind")
    with pytest.raises(api.UsageError, match="results of another prompt"):
        redone(**diffed)


@pytest.mark.parametrize("worktree", [False, True])
def test_a_runs_own_edit_does_not_make_its_file_a_new_input(roba, model, worktree):
    file = roba.write("a.py", "one\n")
    roba.commit()
    model.script(call("Bash", command="echo two > a.py"), say("done"))
    settings = {"out": "r.jsonl", "full_auto": True, "worktree": worktree}
    assert len(list(ask_many(roba, FIX, [file], **settings))) == 1
    assert not list(ask_many(roba, FIX, [file], **settings))
    file.write_text("two\n")  # as a merge would
    assert not list(ask_many(roba, FIX, [file], **settings))
    file.write_text("three\n")
    assert len(list(ask_many(roba, FIX, [file], **settings))) == 1


def test_a_failed_input_is_redone_in_its_worktree(roba, model):
    roba.commit()
    work = [call("Bash", command=f"touch {name}") for name in "ab"]
    model.script(work[0], say("done"), work[1], say("done"))
    settings = {"out": "r.jsonl", "full_auto": True, "worktree": True, "check": ["test -e b"]}
    [failed], [passed] = (list(ask_many(roba, FIX, ["k"], **settings)) for _ in range(2))
    assert failed.error.kind == "check"
    assert [file.path for file in passed.answer.changes.files] == ["a", "b"]
    assert len(list((roba.project / ".claude/worktrees").iterdir())) == 1


def test_jobs_bound_the_runs_and_each_has_its_worktree(roba, model):
    roba.write("kept.txt")
    roba.commit()
    together, lock, counts = threading.Barrier(2, timeout=60), threading.Lock(), [0]

    def work(request):
        with lock:
            counts.append(counts[-1] + (-1 if request.tool_results else 1))
        if request.tool_results:
            return say("done")
        if item_of(request) != "c":
            together.wait()
        return call("Bash", command='echo "$ROBA_KEY" > made.txt')

    model.script(work)
    flags = ("--jobs=2", "--full-auto", "--patch-out", "{{key}}.patch", "-w")
    done = roba("batch", *flags, FIX, stdin="a\nsrc/b c\nc\n").ok
    changes = {line["key"]: line["result"]["roba"]["changes"] for line in lines_of(done.out)}
    assert (max(counts), len({each["branch"] for each in changes.values()})) == (2, 3)
    for key, each in changes.items():
        assert (roba.project / each["folder"] / "made.txt").read_text() == f"{key}\n"
    assert len(list(roba.project.glob("*.patch"))) == 3
    assert not roba.has("made.txt")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_after_a_signal_the_same_command_does_the_rest(roba, model, ending):
    roba.write("todo.txt", "a\nb\nc\n")
    base = roba.commit()
    work = call("Bash", command="echo x > made.txt; git add .; git commit -m made")
    model.script(say("done"), work, stall())
    command = (*BATCH, "-j1", "-w", "--full-auto", '--setup=echo "$ROBA_KEY" >> ~/setups', FIX)
    batch = roba.start(*command)
    wait_until(lambda: len(model.requests) == 3)
    roba(*command).fails(75, "another batch")
    batch.send_signal(ending)
    stopped = finish(batch)
    wait_until(lambda: not roba.processes())
    if ending == signal.SIGINT:
        stopped.fails(130, "1 not run")
    model.script(by_item())
    assert roba(*command).ok
    a, cancelled, b, c = lines_of(results(roba))
    assert [item_of(request) for request in model.requests] == ["a", "b", "b", "b", "c"]
    assert model.requests[3].tool_results, "the paid turn is not made again"
    assert cancelled["error"]["session_id"] == b["result"]["session_id"]
    costs = {cancelled["error"]["cost_usd"], *(x["result"]["roba"]["cost_usd"] for x in (a, b, c))}
    assert len({round(cost, 9) for cost in costs}) == 1, "each line has one answered request"
    changes = b["result"]["roba"]["changes"]
    assert (changes["base"], len(changes["commits"]), len(changes["files"])) == (base, 1, 1)
    assert (roba.home / "setups").read_text() == "a\nb\nc\n"


@pytest.mark.parametrize("worktree", [False, True])
def test_a_run_goes_on_only_with_the_same_task_in_a_folder_of_its_own(roba, model, worktree):
    roba.commit()
    model.script(call("Glob", pattern="*"), Failure(401, "authentication_error"))
    with pytest.raises(api.AuthError):
        list(ask_many(roba, FIX, ["a"], out="results.jsonl", no_retry=True, worktree=worktree))

    def goes_on(prompt=FIX, **typed):
        pool, limits = load_pool(roba.project, roba.env), Limits(1, None, Shard(1, 1))
        task = BatchTask(resolve(pool, roba.env, {"worktree": worktree} | typed), [prompt])
        with Batch(task, [of_text("a")], roba.project / "results.jsonl", limits) as batch:
            return batch.first_job().resume_or_begin()[1] == GO_ON

    assert (goes_on(), goes_on(writable=True)) == (True, worktree)
    assert not any([goes_on("Do not fix <{{item}}>"), goes_on(fresh=True)])
    assert not any([goes_on(worktree=not worktree), goes_on(worktree="other")])
    if worktree:
        shutil.rmtree(roba.project / ".claude/worktrees")
        assert not goes_on()


def test_the_cap_covers_earlier_commands_too(roba, model):
    model.script(say("dear", usage={"output_tokens": 20_000}))
    [first] = ask_many(roba, FIX, ["a"], out="results.jsonl")
    cap = first.cost_usd * 2.5
    roba.write("todo.txt", "a\nb\nc\nd\n")
    for _ in range(2):
        error = roba(*BATCH, "--json", "--max-total-usd", cap, FIX).error
        assert (error["kind"], error["batch"]["left"], len(model.requests)) == ("budget", 2, 2)


@pytest.mark.parametrize(
    ("failure", "kind"),
    [(Failure(401, "authentication_error"), "auth"), (Failure(404, "not_found_error"), "other")],
)
def test_a_refused_key_or_model_stops_everything(roba, model, failure, kind):
    def answer(request):
        wait_until(lambda: len(model.requests) > 1)
        return failure if item_of(request) == "a" else stall()

    model.script(answer)
    seen = []
    with pytest.raises(api.RobaError) as raised:
        seen.extend(ask_many(roba, FIX, ["a", "b", "c"], jobs=2, no_retry=True))
    assert [(each.key, each.error.kind) for each in seen] == [("a", kind), ("b", "cancelled")]
    assert raised.value.kind == kind


def test_after_a_rate_limit_the_run_goes_on_from_where_it_was(roba, model, short_waits):
    roba.commit()
    write = call("Write", file_path=str(roba.project / "made.txt"), content="x\n")
    model.script(LIMITED, write, LIMITED, say("done"))
    [result] = ask_many(roba, FIX, ["a"], no_retry=True, writable=True, setup=["echo >> set-up"])
    assert (result.answer.text, len(model.requests)) == ("done", 4)
    assert model.last.tool_results, "the paid turn is not made again"
    assert [file.path for file in result.answer.changes.files] == ["made.txt"]
    assert (roba.project / "set-up").read_text() == "\n"


def test_a_rate_limit_holds_the_other_runs_and_new_ones(roba, model):
    times = {}

    def answer(request):
        item = item_of(request)
        times.setdefault(item, []).append(time.monotonic())
        if len(times[item]) > 1 or item == "c":
            return say("done")
        wait_until(lambda: len(times) > 1)
        if item == "a":
            return Failure(429, "rate_limit_error", headers={"retry-after": "3"})
        time.sleep(1)
        return call("Glob", pattern="*")

    model.script(answer)
    assert all(result.ok for result in ask_many(roba, FIX, ["a", "b", "c"], jobs=2))
    assert min(times["b"][1], times["c"][0]) - times["a"][0] > 2.9


def test_an_outage_that_lasts_stops_the_batch(roba, short_waits):
    stand_in(roba, 'result("overloaded", is_error=True, api_error_status=529); sys.exit(1)')
    seen = []
    with pytest.raises(api.UnavailableError):
        seen.extend(ask_many(roba, FIX, list("abcdef"), jobs=1))
    assert [result.key for result in seen] == ["a", "b", "c"]


def test_closing_the_iterator_ends_the_runs_and_keeps_their_lines(roba, model):
    def answer(request):
        wait_until(lambda: len(model.requests) > 1)
        return by_item(b=stall())(request)

    model.script(answer)
    many = ask_many(
        roba, FIX, [{"key": 1, "item": "a"}, "b", "c"], jobs=2, out="results.jsonl", writable=True
    )
    first = next(many)
    many.close()
    assert (first.key, first.answer.text, roba.processes()) == ("1", "fixed a", [])
    assert outcomes(results(roba)) == [("1", "ok"), ("b", "cancelled")]
    assert lines_of(results(roba))[1]["error"]["changes"]["files"] == []


def test_an_agent_that_claude_does_not_know_stops_the_batch(roba):
    seen = []
    with pytest.raises(api.RobaError, match="nobody"):
        seen.extend(ask_many(roba, FIX, ["a", "b"], jobs=1, agent="nobody"))
    assert len(seen) == 1


def test_every_fork_starts_from_the_same_session(roba, model):
    assert roba("the background").ok
    assert roba("batch", "-j1", "-c", "--fork", FIX, stdin="a\nb").ok
    assert "the background" in model.last
    assert "Fix <a>" not in model.last


@pytest.mark.parametrize(
    "wrong", [{"jobs": 0}, {"jobs": "2"}, {"max_total_usd": -1}, {"shard": "3/2"}, {"modle": "x"}]
)
def test_a_wrong_argument_is_raised_at_the_call(roba, wrong):
    with pytest.raises(api.UsageError, match=next(iter(wrong))):
        ask_many(roba, FIX, ["a"], **wrong)


def test_a_terminal_shows_progress(roba):
    stand_in(roba, 'time.sleep(0.3); result("fine", total_cost_usd=0.25)')
    roba.write("todo.txt", "a\nb\n")
    screen = watch(roba, *BATCH, "-j1", FIX)
    assert "[########--------] 1/2 done · 0 failed · $0.2500 · " in screen.raw
    assert "s left" in screen.raw
    assert [line.rpartition(" · ")[0] for line in screen.lines] == ["2 done · $0.5000"]


def test_a_dry_run_makes_nothing(roba, model):
    roba.write("src/a.py")
    roba.write("src/b.py")
    roba.user_config("[alias.fix]\nargs = ['file']\ntemplate = 'Mend ${file}'")
    flags = ("-C", "src", "batch", "--each", "*.py", "-o", "out/r.jsonl", "--dry-run", "--json")
    shown = roba(*flags, "fix").ok.result
    assert (shown["inputs"], shown["prompt"]) == (2, "Mend a.py")
    assert (model.requests, roba.has("src/out")) == ([], False)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["Fix"], "no inputs in stdin"),
        (["--input", "missing", "Fix"], "cannot read missing"),
        (["--each", "*.rs", "Fix"], "no file matches"),
        (["--input", "todo.txt", "-o", "todo.txt", "Fix"], "name one file"),
        (["--input", "todo.txt", "fix", "this"], "quote it: roba batch 'fix this'"),
    ],
)
def test_a_wrong_command(roba, arguments, problem):
    roba.write("todo.txt", "a\n")
    assert problem in roba("batch", "--json", *arguments).fails(64).error["message"]
