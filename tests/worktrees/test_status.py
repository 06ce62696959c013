"""`roba worktree list`."""

import pytest

from tests.support.model import call, say, stall
from tests.support.sandbox import finish, wait_until


def listed(roba):
    entries = roba("worktree", "list", "--json").ok.result
    return {entry["path"].rpartition("/")[2]: entry for entry in entries}


@pytest.fixture(autouse=True)
def repository(roba):
    roba.write("a.txt", "one\n")
    roba.commit()


def test_a_workers_result_is_shown_merged_and_removed(roba, model):
    work = "echo b > b.txt; git add b.txt; git commit -qm b; echo c | tee c.txt a.txt"
    model.script(call("Bash", command=work), say("done"))
    session = roba("--full-auto", "--json", "-w=task", "do it").ok.result["session_id"]
    main, task = listed(roba).values()
    facts = "branch", "commits_ahead", "uncommitted_files", "last_session", "is_live"
    assert [task[name] for name in facts] == ["worktree-task", 1, 2, session, False]
    assert [main[name] for name in facts] == ["main", 0, 0, None, False]
    shown = roba("worktree", "list").ok.out
    assert session[:8] in shown
    assert (task["remove_command"], task["remove_obstacle"]) == (None, "it has 1 unmerged commit")
    for label in ("merge:", "remove:"):
        command = roba("worktree", "list").ok.out.partition(label)[2].splitlines()[0]
        assert str(roba.project) not in command
        assert roba.shell(command).ok
    assert roba.has("b.txt")
    assert roba.has("c.txt")
    assert (list(listed(roba)), roba.git("branch")) == (["project"], "* main")


def test_a_run_is_live_until_it_ends_and_again_when_resumed(roba, model):
    model.script(stall())
    for count, flags in enumerate((["-w=task"], ["-c", "-w=task"]), 1):
        run = roba.start(*flags, "-p", "wait")
        wait_until(lambda count=count: len(model.requests) == count)
        assert [entry["is_live"] for entry in listed(roba).values()] == [False, True]
        run.terminate()
        finish(run)
        assert not listed(roba)["task"]["is_live"]


def test_a_lock_is_live_only_for_the_very_process_that_took_it(roba):
    script = """
        git worktree add -q ../held; git worktree add -q ../stale
        start=$(cut -d' ' -f22 /proc/$PPID/stat)
        git worktree lock --reason "claude session held (pid $PPID start $start)" ../held
        git worktree lock --reason "claude session stale (pid $PPID start 1)" ../stale
    """
    assert roba.shell(script).ok
    assert [name for name, entry in listed(roba).items() if entry["is_live"]] == ["held"]


def test_odd_worktrees_are_listed_and_run_nothing(roba):
    trap = roba.program("trap", f"touch {roba.folder}/ran; cat")
    script = f"""
        git worktree add -q --detach "../it's odd"; git worktree add -q ../gone; rm -r ../gone
        cd "../it's odd"; echo '* filter=x' > .gitattributes; echo two > a.txt
        git config core.fsmonitor {trap}; git config filter.x.clean {trap}
    """
    assert roba.shell(script).ok
    entries = listed(roba)
    assert not (roba.folder / "ran").exists()
    odd, gone = entries["it's odd"], entries["gone"]
    assert (odd["uncommitted_files"], gone["uncommitted_files"]) == (2, None)
    assert roba.shell("git config --unset core.fsmonitor").ok
    assert roba.shell(odd["merge_command"]).ok
    for entry in (listed(roba)["it's odd"], gone):
        assert roba.shell(entry["remove_command"]).ok
    assert (list(listed(roba)), (roba.project / "a.txt").read_text()) == (["project"], "two\n")


def test_worktrees_are_listed_with_their_states(roba):
    roba("worktree", "list", cwd="../home").fails(1, "not a git repository")
    head = roba.git("rev-parse", "HEAD")
    roba.git("worktree", "add", "--lock", "--reason", "in use", "-b", "side", "../é side")
    roba.git("worktree", "add", "--detach", "../gone")
    (roba.folder / "gone/.git").unlink()
    main, gone, side = roba("worktree", "list", "--json").ok.result
    assert (main["is_main"], main["branch"], main["head"]) == (True, "main", head)
    assert (gone["is_detached"], gone["is_prunable"], gone["branch"]) == (True, True, None)
    assert (side["path"], side["lock_reason"]) == (str(roba.folder / "é side"), "in use")
    rows = roba("worktree", "list").ok.out.splitlines()
    assert rows[2].split()[1:] == ["(detached)", head[:7], "0", "-", "-", "[prunable]"]
