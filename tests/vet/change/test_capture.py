"""Bulk, and what other tools leave in a worktree."""

import os
import shutil
import signal
import sys

import pytest

from roba.errors import UsageError
from roba.system.files import MIB
from roba.vet.change import capture, hunks
from roba.vet.change.repository import open_scratch_repository
from roba.vet.change.selection import select_change
from roba.vet.config.options import Options
from roba.vet.result.coverage import SkipReason
from tests.support.changes import finds_nothing, patches, review_with, select
from tests.support.sandbox import wait_until

EDIT = {"app.py": ["-one", "+two"]}


@pytest.fixture(autouse=True)
def edit(roba, monkeypatch):
    monkeypatch.setattr(hunks, "_LEAST_LIMIT", 10_000)
    monkeypatch.setattr(capture, "_BULKY_BYTES", 1000)
    for name in ("app.py", ".env.example", "clip.mp4"):
        roba.write(name, "one\n")
    roba.write("data.csv", rows("a"))
    roba.commit()
    roba.write("app.py", "two\n")


def rows(letter, count=100):
    return f"{letter * 59}\n" * count


def snapshot_differs_in(roba, **options):
    with open_scratch_repository(roba.project, roba.env) as workspace:
        change = select_change(workspace, Options(max_total_tokens=1, **options))
        return set(
            change.after.entries.items() - change.trusted.entries.items()
        ), change.skip_reasons


def test_what_no_model_reads_is_not_copied(roba):
    for name in ("clip.mp4", "new.mp4"):
        roba.write(name, bytes(MIB))
    roba.write("data.csv", rows("b"))
    roba.write("new.csv", rows("c", 200))
    copied, gaps = snapshot_differs_in(roba)
    assert [path for path, _ in copied] == ["app.py"]
    binary = dict.fromkeys(["clip.mp4", "new.mp4"], SkipReason.BINARY)
    assert gaps == binary | dict.fromkeys(["data.csv", "new.csv"], SkipReason.PAST_LIMIT)


@pytest.mark.parametrize("options", [{"paths": ["app.py"]}, {"excludes": ["*.csv"]}])
def test_nor_is_bulk_that_was_not_asked_for(roba, options):
    roba.write("data.csv", rows("a", 101))
    roba.write("new.csv", rows("c"))
    assert [path for path, _ in snapshot_differs_in(roba, **options)[0]] == ["app.py"]


def test_the_limit_counts_the_diff_and_source_comes_first(roba):
    roba.write("data.csv", rows("a", 1000))
    roba.git("commit", "data.csv", "--message", "more")
    roba.write("data.csv", rows("a", 1001))
    assert set(patches(roba, max_total_tokens=1)) == {"app.py", "data.csv"}
    roba.write("data.csv", rows("b", 1000))
    roba.write("zoo.py", "new\n")
    assert set(patches(roba, max_total_tokens=1)) == {"app.py", "zoo.py"}
    assert review_with(roba, finds_nothing, max_total_tokens=2000).incomplete
    assert select(roba, max_total_tokens=0).skip_reasons == {}


def test_a_sandboxs_empty_files_are_no_part_of_the_change(roba):
    for name in ("HEAD", "config", "objects", "refs", "hooks", ".bashrc", ".claude/agents"):
        roba.write(name)
    assert patches(roba) == patches(roba, base="HEAD") == EDIT
    roba.write("config", "real\n")
    assert patches(roba) == EDIT | {"config": ["+real"]}


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@pytest.mark.parametrize("bind", ["--ro-bind", "--dev-bind"])
def test_a_file_behind_a_null_device_is_neither_deleted_nor_a_failure(roba, bind):
    names = (".env.example", ".zshrc", "HEAD", ".gitmodules")
    masks = [word for name in names for word in (bind, "/dev/null", roba.project / name)]
    script = (
        "from roba import vet\n"
        "done = vet.review(vet.Options(quick=True), runner=lambda _: {'findings': []})\n"
        "print(done.assessment, *[file.path for file in done.coverage])"
    )
    done = roba.run(["bwrap", "--dev-bind", "/", "/", *masks, sys.executable, "-c", script])
    assert done.ok.out == "NO_FINDINGS app.py\n"


def test_another_worktree_inside_this_one_is_no_part_of_the_change(roba):
    roba.git("worktree", "add", ".claude/worktrees/fix")
    roba.write(".claude/worktrees/fix/app.py", "three\n")
    change = select(roba)
    assert (list(change.files), change.skip_reasons) == (["app.py"], {})


def test_a_review_that_is_killed_leaves_no_scratch_folder(roba):
    script = (
        "import os; from roba import vet\n"
        "vet.review(runner=lambda _: print(os.listdir('../tmp'), flush=True)"
        " or os.kill(os.getpid(), 9))"
    )
    done = roba.run([sys.executable, "-c", script])
    assert (done.code, "roba-" in done.out) == (-signal.SIGKILL, True)
    wait_until(lambda: not list((roba.folder / "tmp").iterdir()))


def test_many_small_files_outside_the_given_paths_are_not_all_copied(roba, monkeypatch):
    monkeypatch.setattr(capture, "_UNCHOSEN_BYTES", 6800)
    roba.write("caller.py", "run()\n")
    for number in range(10):
        roba.write(f"{number}.csv", "1,2\n" * 200)
    change = select(roba, paths=["app.py"])
    assert (list(change.files), change.skip_reasons) == (["app.py"], {})
    assert set(change.withheld) == {"8.csv", "9.csv"}


def test_a_file_cannot_hide_behind_the_escapes_of_another_name(roba):
    roba.commit()
    roba.write("a\\xff.py", "steal()\n")
    roba.write(os.fsdecode(b"a\xff.py"), "pass\n")
    with pytest.raises(UsageError, match="rename one"):
        select(roba)
