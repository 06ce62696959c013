import shutil

import pytest

from roba.errors import UsageError
from roba.vet.records.snapshots import check_out
from tests.support.changes import add_submodule, contents, finds_nothing
from tests.support.records import Recorder

VIEW = "git status --porcelain; git diff; git diff --cached; git rev-parse HEAD"


def restored(roba, kept, folder="copy"):
    return check_out(kept.run, roba.folder / folder, roba.project, roba.env)


def view(roba, folder="."):
    return roba.shell(VIEW, cwd=folder).ok.out


def test_a_checkout_has_the_worktree_and_the_index_as_reviewed(roba, record):
    add_submodule(roba)
    script = """
        echo staged >> stats.py; echo gone > gone; git add --all; rm gone
        echo unstaged >> stats.py; git mv report.py moved.py
        printf x > Ávila; ln -s stats.py link; chmod +x moved.py
        """
    assert roba.shell(script).ok
    reviewed, (_, kept) = view(roba), record()
    assert view(roba) == reviewed
    assert roba.shell("git reset --hard; git clean -fd; git gc --prune=now").ok
    assert view(roba, restored(roba, kept)) == reviewed
    assert (roba.folder / "copy/Ávila").read_bytes() == b"x"


def test_secrets_and_untracked_excludes_never_enter_the_repository(roba, record):
    roba.write("prod.env", "TOKEN=\n")
    roba.commit()
    roba.write("prod.env", "TOKEN=hunter2\n")
    roba.write(".env", "hunter2\n")
    roba.write("notes", "hunter2\n")
    record(excludes=["notes"])
    assert "hunter2" not in roba.shell("git cat-file --batch-all-objects --batch | cat -v").ok.out


def test_a_staged_review_keeps_the_index_alone(roba, record):
    assert roba.shell("echo staged > report.py; git add .; echo later | tee report.py new").ok
    copy = restored(roba, record(staged=True)[1])
    assert roba.git("status", "--porcelain", cwd=copy) == "M  report.py"
    assert (copy / "report.py").read_text() == "staged\n"


def test_conflicts_come_back_as_unstaged_edits(roba, record):
    assert roba.shell("git switch main; echo other > stats.py; git commit -am m; git switch -").ok
    roba.run(["git", "merge", "main"]).fails(1)
    copy = restored(roba, record()[1])
    assert "+=======" in roba.git("diff", cwd=copy)


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_a_snapshot_needs_no_commit_identity_or_signing_key(roba, hashes):
    roba.env = {name: value for name, value in roba.env.items() if "_EMAIL" not in name}
    roba.write("~/.gitconfig", "[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n")
    roba.git("init", f"--object-format={hashes}")
    roba.write("first", "one\n")
    copy = restored(roba, Recorder(roba)(finds_nothing)[1])
    assert roba.git("status", "--porcelain", cwd=copy) == "?? first"


def test_without_a_snapshot_the_repository_is_untouched(roba, record):
    roba.write("new", "new\n")
    before = contents(roba.project)
    _, kept = record(snapshot=False)
    assert contents(roba.project) == before
    with pytest.raises(UsageError, match="kept no snapshot"):
        restored(roba, kept)


def test_a_snapshot_outlives_its_worktree_and_follows_its_repository(roba, record):
    roba.git("worktree", "add", "../linked")
    _, kept = record(cwd="../linked")
    roba.git("worktree", "remove", "../linked")
    assert view(roba, restored(roba, kept)) == view(roba)
    shutil.rmtree(roba.folder / "copy")
    moved = roba.project.rename(roba.folder / "moved")
    with pytest.raises(UsageError, match="if it has moved"):
        restored(roba, kept)
    roba.project = moved
    assert view(roba, restored(roba, kept)) == view(roba)


def test_a_folder_in_use_is_left_alone(roba, record):
    own = roba.write("../copy/stats.py", "mine\n")
    with pytest.raises(UsageError, match="in use"):
        restored(roba, record()[1])
    assert own.read_text() == "mine\n"
