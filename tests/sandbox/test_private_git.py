"""A sandboxed worker in a worktree has git to itself."""

import contextlib

import pytest

from roba.errors import RobaError
from tests.sandbox.confined import inside, leftovers, require_bubblewrap
from tests.support.model import call, say
from tests.support.sandbox import wait_until

TASK = ".claude/worktrees/task"
WORKER = ("--full-auto", "--sandbox", "--json", "-w=task")
COMMIT = "commit() { echo $1 > ${2:-$1}; git add -A; git commit -qm $1; }; "
USERS_STATE = """
    git for-each-ref | grep -v worktree-task; git stash list; git status --short; git diff --cached
    git reflog main; git fsck --no-dangling --no-progress 2>&1
"""


@pytest.fixture(autouse=True)
def repository(roba):
    require_bubblewrap()
    script = """
        git init -qb main; commit base; git branch mine; git tag v1
        echo .claude/ >> .git/info/exclude
        echo stashed > base; git stash -q; echo staged > staged; git add staged
    """
    assert roba.shell(COMMIT + script).ok


@contextlib.contextmanager
def worker(roba):
    """A shell in the sandbox of one run in the worktree."""
    if not roba.has(TASK):
        roba.git("worktree", "add", "-qb", "worktree-task", TASK)
    with inside(roba, "--full-auto", cwd=TASK) as sandbox:
        yield lambda script: sandbox.ok(f"set -e; {COMMIT}{script}")


def subjects(roba, name="worktree-task", **details):
    return roba.git("log", "--format=%s", name, **details).split()


def advice(roba):
    return roba("worktree", "list", "--json").ok.result[1]


def test_only_its_own_branch_changes(roba, model):
    before = roba.shell(USERS_STATE).ok.out
    careless = """
        git stash; git stash pop; git branch -D mine; git tag -d v1; git tag v2
        git switch -qc side; commit one; git switch -q worktree-task; commit two; git rebase -q side
        git update-ref refs/heads/main HEAD; git reflog expire --all --expire=now
        git gc --prune=now
        commit three; echo draft > base; git add base; git status --short
    """
    common = "cd $(git rev-parse --git-common-dir); echo junk > index; rm -rf objects/* refs; true"
    model.script(call("Bash", command=COMMIT + careless), call("Bash", command=common), say("done"))
    changes = roba(*WORKER, "go").ok.result["roba"]["changes"]
    assert "No stash entries" in model.requests[1].tool_results[0]
    assert roba.shell(USERS_STATE).ok.out == before
    assert subjects(roba) == ["three", "two", "one", "base"]
    assert (len(changes["commits"]), roba.git("status", "--short", cwd=TASK)) == (3, "M  base")


def test_a_commit_survives_sigkill(roba, model):
    model.script(call("Bash", command=f"{COMMIT}commit work; touch done; sleep 300"), say("done"))
    process = roba.start(*WORKER, "go")
    wait_until(lambda: roba.has(f"{TASK}/done"))
    process.kill()
    process.communicate()
    wait_until(lambda: leftovers(roba) == [roba.project / ".claude"] and not roba.processes())
    assert subjects(roba) == ["work", "base"]


def test_the_next_run_has_its_stash_its_branches_and_its_unfinished_rebase(roba):
    with worker(roba) as run:
        run(
            "git switch -qc side; commit theirs base; git switch -q worktree-task; commit ours base"
        )
        run("echo kept > kept; git stash -qu; ! git rebase side")
    assert subjects(roba) == ["ours", "base"]
    assert advice(roba)["merge_obstacle"] == "a rebase is unfinished there"
    with worker(roba) as run:
        run("echo both > base; git add base; git rebase --continue")
    assert subjects(roba) == ["ours", "theirs", "base"]
    assert roba.git("branch", "--show-current", cwd=TASK) == "worktree-task"
    roba.git("branch", "--force", "mine", "worktree-task")
    assert "refs/stash" in advice(roba)["remove_obstacle"]
    with worker(roba) as run:
        assert run("git stash pop > /dev/null; cat kept") == "kept"


def test_work_on_another_branch_is_kept(roba):
    with worker(roba) as run:
        run("git switch -qc fix; commit one")
        assert subjects(roba) == ["one", "base"]
        run("git switch -q worktree-task; commit two; git switch -q fix")
    assert (subjects(roba), subjects(roba, "HEAD", cwd=TASK)) == (["two", "base"], ["one", "base"])


def test_a_commit_of_the_users_is_not_overwritten(roba):
    with worker(roba) as run:
        assert roba.shell(f"{COMMIT}commit mine", cwd=TASK).ok
        with pytest.raises(RobaError, match=r"cannot be copied .* they end at [0-9a-f]{40}"):
            run("commit work")
    assert subjects(roba) == ["mine", "base"]


def test_nothing_in_the_private_folder_misleads_or_harms_the_repository(roba):
    assert roba.shell(f"{COMMIT}git init -q ../other; cd ../other; commit private").ok
    other = roba.git("rev-parse", "HEAD", cwd="../other")
    before = roba.shell(USERS_STATE).ok.out
    with worker(roba) as run:
        run(f"""
            own=$(git rev-parse --absolute-git-dir); cd "$own/../.."; echo junk > "$own/index"
            rm -rf objects/{other[:2]}; ln -s {roba.folder}/other/.git/objects/{other[:2]} objects/
            echo {roba.folder}/other/.git/objects >> objects/info/alternates; mkfifo refs/heads/pipe
            echo 'ref: refs/heads/mine' > "$own/HEAD"
        """)
        with pytest.raises(RobaError, match="cannot be copied"):
            run(f"echo {other} > {roba.project}/.git/refs/heads/worktree-task")
    assert roba.shell(USERS_STATE).ok.out == before
    assert roba.shell(f"git cat-file -e {other}").code
    assert roba.git("status", "--short", "--branch", cwd=TASK) == "## worktree-task"


def test_what_claude_links_into_the_worktree_can_be_read(roba, model):
    roba.write("packages/index.js", "installed")
    roba.write("~/.claude/settings.json", {"worktree": {"symlinkDirectories": ["packages"]}})
    own = roba(*WORKER, "--no-require-changes", "--check=cat packages/index.js", "go").ok.result
    assert own["roba"]["checks"][0]["output"] == "installed"


def test_a_worktree_of_a_bare_repository_is_used_again_and_merged_where_it_began(roba, model):
    assert roba.shell("git clone -q --bare . ../bare; git -C ../bare worktree add -q ../m mine").ok
    for name in ("one", "two"):
        model.script(call("Bash", command=f"{COMMIT}commit {name}"), say("done"))
        changes = roba(*WORKER, "go", cwd="../m").ok.result["roba"]["changes"]
    assert len(changes["commits"]) == 2
    assert roba.shell(changes["merge_command"]).ok
    assert subjects(roba, "mine", cwd="../m") == ["two", "one", "base"]
