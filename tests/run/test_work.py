"""A run's work: the way back, where it counts from, and its commit."""

import re

import pytest

from tests.support.model import call, say, stall
from tests.support.sandbox import wait_until

WORKER = ("--full-auto", "--json")


@pytest.fixture(autouse=True)
def repository(roba):
    roba.write("app.py", "old\n")
    roba.write("lib.py", "old\n")
    roba.commit()


def doing(model, *commands):
    """Has the model run each command in an attempt of its own."""
    model.script(*(reply for each in commands for reply in (call("Bash", command=each), say("ok"))))


def paths(changes):
    return [file["path"] for file in changes["files"]]


def committed(roba, name="HEAD"):
    return roba.git("show", "--name-only", "--format=", name).split()


def test_uncommitted_work_can_be_had_back_and_no_secret_is_kept(roba, model):
    mine = """
        echo staged > app.py; git add app.py; echo edited >> app.py; rm lib.py
        echo notes > 'my *notes'; echo TOKEN=hunter2 > .env; mkdir denied; echo hunter2 > denied/f
    """
    state = "git status --short -- . :!.env :!denied; git diff; cat my*; git for-each-ref"
    before = roba.shell(mine + state).ok.out
    doing(model, "git reset -q --hard && git clean -qfd && git gc -q --prune=now")
    done = roba("--full-auto", "--deny-tool=Read(denied/**)", "go").ok
    assert "deleted .env, denied/f, of which there is no backup" in done.err
    assert "hunter2" not in roba.shell("git cat-file --batch-all-objects --batch | strings").ok.out
    assert roba.shell(done.err.partition("uncommitted edits:\n")[2]).ok
    assert roba.shell(state).ok.out == before


@pytest.mark.parametrize("place", ["checkout", "worktree", "plain folder"])
def test_a_resumed_run_counts_from_where_the_work_began(roba, model, place):
    if place == "plain folder":
        assert roba.shell("rm -rf .git").ok
        roba.env["ROBA_TRUST"] = "1"
    more = ["-w=task"] if place == "worktree" else []
    folder = roba.project / (".claude/worktrees/task" if more else ".")
    flags = [*WORKER, *more, "--patch-out=../p.diff", "--require-changes", "--setup=echo >> setups"]
    model.script(call("Bash", command="echo one | tee first app.py"), stall())
    error = roba(*flags, "--max-turns=1", "go").fails(5).error
    assert "merge_command" not in error["changes"]
    (folder / "lib.py").write_text("a person's edit\n")
    doing(model, "echo two | tee -a second app.py")
    changes = roba(*flags, "-c", "-p", "go on").ok.result["roba"]["changes"]
    assert paths(changes) == ["app.py", "first", "second"]
    assert (folder / "setups").read_text() == "\n"
    assert roba.run(["git", "apply", "--reverse", roba.folder / "p.diff"], cwd=folder).ok
    assert (folder / "app.py").read_text() == "old\n"


def test_a_killed_runs_work_counts_and_is_committed_under_its_own_subject(roba, model):
    model.script(call("Bash", command="touch first"), stall())
    process = roba.start(*WORKER, "-w=task", "--setup=touch installed", "# Add two files\nplease")
    wait_until(lambda: len(model.requests) == 2)
    process.kill()
    process.communicate()
    wait_until(lambda: not roba.processes())
    doing(model, "touch second")
    changes = roba(*WORKER, "-w=task", "--commit", "go on").ok.result["roba"]["changes"]
    assert paths(changes) == committed(roba, "worktree-task") == ["first", "second"]
    assert roba.git("log", "-1", "--format=%s", "worktree-task") == "Add two files"

    assert roba.shell(changes["merge_command"]).ok
    doing(model, "touch third")
    assert paths(roba(*WORKER, "-w=task", "next").ok.result["roba"]["changes"]) == ["third"]


def test_a_commit_has_the_runs_files_alone_and_a_hook_is_a_check(roba, model):
    assert roba.shell("echo staged > lib.py; git add lib.py; touch notes").ok
    hook = roba.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch cache; ! grep TODO app.py")
    hook.chmod(0o755)
    leaving = "echo TODO > app.py; mkdir __pycache__; touch .env 'a[1]' __pycache__/app.pyc"
    doing(model, leaving, "rm app.py; mkdir app.py; touch app.py/x")
    flags = ["--commit", "--commit-message=fix: it", "--check=touch report", "--check-retries=1"]
    own = roba(*WORKER, *flags, "go").ok.result["roba"]
    assert [(each["command"], each["exit_code"]) for each in own["checks"]] == [
        ("touch report", 0),
        ("git commit", 1),
        ("touch report", 0),
    ]
    assert own["changes"]["commits"] == [roba.git("rev-parse", "HEAD")]
    assert paths(own["changes"]) == [".env", "__pycache__/app.pyc", "a[1]", "app.py", "app.py/x"]
    assert committed(roba) == ["a[1]", "app.py", "app.py/x"]
    assert roba.git("log", "-1", "--format=%s") == "fix: it"
    left = "M  lib.py\n?? .env\n?? __pycache__/\n?? cache\n?? notes\n?? report"
    assert roba.git("status", "--short") == left
    assert ".env is not committed" in own["warnings"][0]


def test_work_that_fails_is_not_committed(roba, model):
    doing(model, "echo new > app.py")
    error = roba(*WORKER, "-w", "--commit", "--check=false", "go").fails(3).error
    assert (error["changes"]["commits"], "merge_command" in error["changes"]) == ([], False)
    nobody = dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"], "")
    roba(*WORKER, "--commit", "go", env=nobody).fails(78, "user.name")
    roba("--commit", "go").fails(64, "--writable")
    assert len(model.requests) == 2


def test_the_merge_takes_only_the_work_to_the_branch_where_it_began(roba, model):
    roba.git("switch", "-qc", "feature")
    doing(model, "echo new > app.py; rm lib.py; git add -A")
    flags = ["-w=task", "--setup=touch .env installed", "--check=touch report"]
    changes = roba(*WORKER, *flags, "Change the app").ok.result["roba"]["changes"]
    roba.git("switch", "-q", "main")
    for _ in range(2):
        assert roba.shell(changes["merge_command"]).ok
    assert roba.git("log", "--format=%s", "main..feature") == "Change the app"
    assert committed(roba, "feature") == ["app.py", "lib.py"]
    roba.git("switch", "-q", "main")
    assert roba.shell(roba("worktree", "list", "--json").ok.result[1]["remove_command"]).ok
    assert roba.git("branch", "--format=%(refname:short)").split() == ["feature", "main"]


def test_a_worktree_that_lacks_the_users_edits_and_changes_nothing_fails(roba):
    task = roba.write("task.md", "fix the failing test")
    done = roba("--writable", "-w", "-f", task).ok
    assert re.search(r"on the branch (\S+)", done.err)[1] in roba.git("branch")
    roba.write("test_app.py", "assert False")
    roba("--writable", "-w", "-f", task).fails(3, "test_app.py", "--no-require-changes")
    assert roba("--writable", "-w", "--no-require-changes", "-f", task).ok


def test_a_session_whose_worktree_is_gone_does_not_edit_the_checkout(roba, model):
    session = roba(*WORKER, "-w=task", "go").ok.result["session_id"]
    roba.git("worktree", "remove", "--force", "--force", ".claude/worktrees/task")
    roba("--writable", f"-c={session}", "go on").fails(64, "--no-worktree")
    assert len(model.requests) == 1


def test_the_answer_is_printed_though_the_patch_cannot_be_saved(roba, model):
    doing(model, "touch made")
    assert roba("--full-auto", "--patch-out=/dev/full", "go").fails(1, "No space").out == "ok\n"
