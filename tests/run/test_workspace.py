"""A worker's folder: set up before the model works, and compared afterwards."""

import shutil

import pytest

from tests.support.model import call, say, stall

WORKER = ("--writable", "--json")


@pytest.fixture(autouse=True)
def repository(roba):
    roba.write("app.py", "old\n")
    roba.write(".gitignore", ".env\n")
    roba.commit()


def writing(path, content="new\n"):
    return call("Write", file_path=path, content=content)


def test_the_envelope_and_the_patch_hold_the_runs_changes_and_no_others(roba, model):
    roba.write("app.py", "the user's edit\n")
    model.script(writing("made.py"), say("done"))
    flags = ["--setup=touch installed", "--check=touch report", "--patch-out=../fix.patch"]
    changes = roba(*WORKER, *flags, "--require-changes", "go").ok.result["roba"]["changes"]
    assert roba.git("show", f"{changes.pop('before')}:app.py") == "the user's edit"
    assert changes == {
        "folder": str(roba.project),
        "branch": "main",
        "base": roba.git("rev-parse", "HEAD"),
        "commits": [],
        "files": [{"path": "made.py", "added": 1, "removed": 0}],
    }
    roba.git("clean", "--force")
    roba.git("apply", "../fix.patch")
    assert roba.git("status", "--short").split() == ["M", "app.py", "??", "made.py"]


def test_a_run_that_changes_nothing_can_fail_for_it(roba):
    error = roba(*WORKER, "--require-changes", "--check=touch report", "go").fails(3).error
    assert (error["changes"]["files"], error["partial"]) == ([], "scripted answer")


def test_a_failed_run_reports_its_changes_and_saves_its_patch(roba, model):
    model.script(writing("made.py"), stall())
    error = roba(*WORKER, "--max-turns=1", "--patch-out=fix.patch", "go").fails(5).error
    assert [file["path"] for file in error["changes"]["files"]] == ["made.py"]
    assert "+new" in (roba.project / "fix.patch").read_text()


def test_a_run_that_cannot_write_has_no_changes(roba, model):
    assert "changes" not in roba("--json", "go").ok.result["roba"]
    roba("--require-changes", "go").fails(64, "--writable")
    assert len(model.requests) == 1


@pytest.mark.parametrize("more", [[], ["--worktree=task"]], ids=["checkout", "worktree"])
def test_a_failed_setup_ends_the_run_before_any_request(roba, model, more):
    failed = roba(*WORKER, *more, "--setup", "touch half; echo no network; exit 7", "go")
    changes = failed.fails(1, "status 7", "no network").error["changes"]
    assert (changes["branch"], changes["files"]) == ("worktree-task" if more else "main", [])
    assert (model.requests, roba.processes()) == ([], [])


def test_a_worktree_is_set_up_once_and_is_not_staged(roba, model):
    roba.write(".env", "KEY=1\n")
    model.script(call("Read", file_path=".env"), writing("made.py"), say("done"))
    setup = f"sleep 0.3; cp {roba.project}/.env .; echo >> {roba.folder}/setups"
    check = "test -e $TMPDIR/tried || { touch $TMPDIR/tried; false; }"
    flags = ["--worktree=task", f"--setup={setup}", f"--check={check}", "--check-retries=1"]
    flags.append("--also-allow=Read(.env)")
    changes = roba(*WORKER, *flags, "go").ok.result["roba"]["changes"]
    assert "KEY=1" in model.requests[1].tool_results[0]
    assert (roba.folder / "setups").read_text() == "\n"
    assert changes["folder"] == str(roba.project / ".claude/worktrees/task")
    assert (changes["branch"], len(changes["files"])) == ("worktree-task", 1)
    roba.git("add", "-A")
    assert roba.git("status", "--short") == ""


def test_the_commits_of_a_removed_worktree_are_not_dropped(roba):
    folder = roba.project / ".claude/worktrees/task"
    roba.git("worktree", "add", "--lock", "-b", "worktree-task", folder)
    roba.git("commit", "--allow-empty", "--message=unmerged", cwd=folder)
    work = roba.git("rev-parse", "worktree-task")
    shutil.rmtree(folder)
    refusal = roba("--worktree=task", "go").fails(64, "1 unmerged commit")
    assert roba.shell(refusal.err.split("`")[1]).ok
    assert roba(*WORKER, "--worktree=task", "go").ok.result["roba"]["changes"]["base"] == work


@pytest.mark.parametrize(("base", "has_feature"), [(None, True), ("fresh", False)])
def test_a_worktree_starts_at_head_unless_the_user_chose(roba, base, has_feature):
    roba.become_clone()
    roba.git("switch", "--create", "feature")
    roba.write("feature.py")
    roba.commit()
    if base:
        roba.write("~/.claude/settings.json", {"worktree": {"baseRef": base}})
    assert roba("--worktree=task", "go").ok
    assert roba.has(".claude/worktrees/task/feature.py") == has_feature


@pytest.mark.parametrize(
    "line",
    [
        'setup = ["touch ran"]',
        'plugin_dir = ["."]',
        'agents = "{}"',
        'settings = "{}"',
        'patch_out = "ran"',
    ],
)
def test_a_clone_needs_trust_for_what_runs_or_writes(roba, line):
    roba.write("roba.toml", line)
    roba.become_clone()
    roba("--writable", "go").fails(77, line.split()[0], "roba trust")
    assert not roba.has("ran")
