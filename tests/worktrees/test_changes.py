"""What a run changed. A shell script stands where the model would work."""

import contextlib
import os
import shutil

import pytest

from roba.errors import TimeLimitError
from roba.system.git import GitError
from roba.system.process import Deadline
from roba.worktrees import baseline as module
from roba.worktrees import comparison
from roba.worktrees.baseline import take_baseline
from roba.worktrees.filters import CommandPrefix
from roba.worktrees.records import Start


def patient():
    pass


def work(roba, script, folder=".", with_patch=True):
    with take_baseline(roba.project / folder, roba.env, patient) as baseline:
        assert roba.shell(script, cwd=folder).ok
        return baseline.changes(patient, with_patch)


def counts(changes):
    return {file.path: (file.added, file.removed) for file in changes.files}


def contents(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts)
    return {
        path.relative_to(folder): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), os.access(path, os.X_OK))
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def replayed(roba, script):
    """The changes, once their patch has turned a copy of the old folder into the new one."""
    copy = shutil.copytree(roba.project, roba.folder / "copy", symlinks=True)
    changes = work(roba, script)
    assert roba.run(["git", "apply"], stdin=changes.patch, cwd=copy).ok
    assert contents(copy) == contents(roba.project)
    return changes


@pytest.fixture
def base(roba):
    for name in ("a.txt", "b.txt", "src/c.txt", "lib/d.txt"):
        roba.write(name, "one\ntwo\n")
    roba.write(".gitignore", "*.log\n.env\n")
    return roba.commit()


def test_the_patch_replays_every_kind_of_change(roba, base):
    changes = replayed(
        roba,
        r"""
        echo three >> a.txt; git commit -qam first; git mv b.txt moved.txt; git commit -qm second
        chmod +x a.txt; printf '\0\1' > image; ln -s nowhere link; : > empty
        rm src/c.txt; mkdir src/c.txt; printf 'no end' > src/c.txt/inner
        mv lib real; ln -s real lib; printf 'dos\r\n' > $'odd "\t\n\xff*'; echo x > ./-rf
        """,
    )
    assert changes.as_json() | {"files": None} == {
        "folder": str(roba.project),
        "branch": "main",
        "base": base,
        "commits": [roba.git("rev-parse", "HEAD~"), roba.git("rev-parse", "HEAD")],
        "files": None,
    }
    expected = {"a.txt": (1, 0), "b.txt": (0, 2), "image": (None, None), 'odd "\t\n\\xff*': (1, 0)}
    assert counts(changes).items() >= expected.items()
    assert changes.summary() == "13 files changed (+10 -6), 2 commits on main"


def test_what_was_there_before_is_not_counted(roba, base):
    assert roba.shell(
        "echo mine >> a.txt; echo s > staged; git add staged; rm b.txt; seq 3 > notes"
    ).ok
    assert roba.shell(
        "echo key > .env; mkdir logs; echo old > logs/old.log; echo i > i; git add -N i"
    ).ok
    script = """
        echo more | tee -a a.txt notes; touch src/c.txt; echo x | tee new.log logs/new.txt
        echo new.log > .gitignore; mkdir -p .claude/worktrees/w; echo x > .claude/worktrees/w/f
    """
    assert counts(work(roba, script)) == {
        ".gitignore": (1, 2),
        "a.txt": (1, 0),
        "logs/new.txt": (1, 0),
        "notes": (1, 0),
    }


@pytest.mark.parametrize(
    ("script", "is_change"),
    [
        ("touch a.txt; git add -A", False),
        ("git commit -q --allow-empty -m nothing", False),
        ("git commit -qam 'the earlier edit'", True),
        ("echo x > forced.log; git add -f forced.log; git commit -qm forced forced.log", True),
    ],
)
def test_only_a_difference_in_files_is_a_change(roba, base, script, is_change):
    roba.write("b.txt", "an earlier edit\n")
    changes = work(roba, script)
    assert bool(changes) == is_change
    assert list(counts(changes)) == (["forced.log"] if "forced" in script else [])


def test_an_edit_of_the_same_size_in_the_same_second_is_seen(roba, base):
    assert counts(work(roba, r"printf 'ONE\ntwo\n' > a.txt")) == {"a.txt": (1, 1)}


@pytest.mark.parametrize(
    ("setup", "branch", "has_base"),
    [
        ("true", None, False),
        ("git init -qb new", "new", False),
        ("git init -q; git add .; git commit -qm a; git checkout -q --detach", None, True),
        ("git init -qb big --object-format=sha256; git add .; git commit -qm a", "big", True),
        ("git init -qb m; git add .; git commit -qm a; git update-index --split-index", "m", True),
        (
            "git init -qb m; git add .; git commit -qm a; git checkout -qb o; echo o > f;"
            "git commit -qam o; git checkout -q m; echo m > f; git commit -qam m; ! git merge o",
            "m",
            True,
        ),
    ],
)
def test_any_state_of_a_folder(roba, setup, branch, has_base):
    roba.write("f", "one\n")
    assert roba.shell(setup).ok
    changes = replayed(roba, "echo two >> f")
    assert (changes.branch, bool(changes.base)) == (branch, has_base)
    assert counts(changes) == {"f": (1, 0)}


def test_each_answer_starts_from_the_baseline(roba, base):
    with take_baseline(roba.project, roba.env, patient) as baseline:
        assert roba.shell("echo x > new; rm a.txt").ok
        assert list(counts(baseline.changes(patient))) == ["a.txt", "new"]
        assert roba.shell("git checkout -q a.txt; echo new >> .gitignore").ok
        assert list(counts(baseline.changes(patient))) == [".gitignore"]


def test_a_first_commit(roba):
    roba.git("init", "-q")
    changes = work(roba, "echo x > f; git add f; git commit -qm first")
    assert (len(changes.commits), counts(changes)) == (1, {"f": (1, 0)})


def test_paths_start_at_the_top_of_the_checkout(roba, base):
    changes = work(roba, "echo x | tee -a c.txt ../a.txt", folder="src")
    assert (changes.folder, list(counts(changes))) == (roba.project, ["a.txt", "src/c.txt"])


def test_the_users_line_endings_and_ignore_files_hold(roba, base):
    roba.write("~/.config/git/ignore", "*.swp\n")
    assert roba.shell("git config core.autocrlf true; rm a.txt; git checkout -q a.txt").ok
    roba.write(".git/info/exclude", "*.tmp\n")
    script = r"printf 'three\r\n' >> a.txt; touch x.swp x.tmp"
    assert counts(work(roba, script)) == {"a.txt": (1, 0)}


def test_files_in_inner_repositories_count(roba, base):
    make = "git init -q {0}; seq 2 > {0}/f; git -C {0} add f; git -C {0} commit -qm a"
    assert roba.shell(";".join(map(make.format, ("module", "loose", "doomed")))).ok
    assert roba.shell("git add module 2>&1; git commit -qm module").ok
    script = f"echo 3 | tee -a module/f loose/f; {make.format('made')}"
    expected = {"module/f": (1, 0), "loose/f": (1, 0), "made/f": (2, 0)}
    assert counts(replayed(roba, script)) == expected
    assert counts(work(roba, "rm -rf doomed")) == {"doomed": (None, None)}


def test_nothing_of_the_repository_is_written(roba, base):
    roba.write("untracked", "x")
    before = {p: p.read_bytes() for p in roba.project.glob(".git/**/*") if p.is_file()}
    assert work(roba, "echo x | tee a.txt new")
    assert {p: p.read_bytes() for p in roba.project.glob(".git/**/*") if p.is_file()} == before
    assert not list((roba.folder / "tmp").iterdir())


PLANT = """
plant() {
  for key in core.fsmonitor filter.x.clean filter.x.process diff.x.textconv diff.external \\
      core.pager core.sshCommand remote.origin.uploadpack; do git config "$@" $key $TRAP; done
}
"""


def test_no_planted_program_runs(roba, base):
    roba.env["TRAP"] = str(roba.program("trap", f"touch {roba.folder}/ran; cat"))
    assert roba.shell("git worktree add -q ../w; cd ../w; git clone -q . sub; git add sub 2>&1").ok
    script = f"""{PLANT}
        git init -q ../other; git init -q made
        echo '* filter=x diff=x' | tee .gitattributes sub/.gitattributes made/.gitattributes
        echo x | tee -a a.txt sub/a.txt
        for hook in post-index-change reference-transaction; do
          cp $TRAP ../project/.git/hooks/$hook; done
        for config in ../project/.git/config sub/.git/config made/.git/config \\
          ../other/.git/config ~/.gitconfig $(find $TMPDIR -name config); do plant -f $config; done
        echo 'gitdir: ../other/.git' > .git; cp $TRAP {roba.bin}/git
    """
    changes = work(roba, script, folder="../w")
    assert not (roba.folder / "ran").exists()
    assert (changes.branch, counts(changes)["a.txt"], counts(changes)["sub/a.txt"]) == (
        "w",
        (1, 0),
        (1, 0),
    )


def test_large_files_are_not_read(roba, base):
    assert roba.shell("truncate -s 50G kept grown deleted").ok
    changes = work(roba, "echo >> grown; rm deleted; truncate -s 50G new", with_patch=False)
    assert counts(changes) == dict.fromkeys(["deleted", "grown", "new"], (None, None))


def test_the_patch_holds_a_large_new_file_and_names_what_it_lacks(roba, base, monkeypatch):
    monkeypatch.setattr(comparison, "FILE_LIMIT", 100)
    assert roba.shell("seq 100 > old").ok
    changes = work(roba, "seq 100 | tee -a old new")
    assert counts(changes) == {"new": (100, 0), "old": (None, None)}
    assert changes.not_in_patch == ("old",)


def test_robas_own_output_is_no_change(roba, base):
    with (roba.project / "results.jsonl").open("a"):
        assert not work(roba, "echo line >> results.jsonl")


def test_a_git_that_hangs_obeys_the_deadline(roba, base):
    with take_baseline(roba.project, roba.env, patient) as baseline:
        os.mkfifo(roba.project / "src/.gitignore")
        with pytest.raises(TimeLimitError):
            baseline.changes(Deadline(0.3).enforce)
    assert not roba.processes()


def test_a_huge_folder_without_git_is_refused(roba, monkeypatch):
    monkeypatch.setattr(module, "_PLAIN_FOLDER_LISTING_BYTES", 10)
    roba.write("a file with a long name")
    with pytest.raises(GitError, match="no git repository, and is too large"):
        work(roba, "true")


def test_work_that_has_begun_is_compared_with_its_commit(roba):
    for name in ("edited", "removed", "restored", "untouched"):
        roba.write(name, "old\n")
    roba.write(".gitignore", "ignored\n")
    base = roba.commit()
    roba.write("restored", "new\n")
    roba.write("committed", "new\n")
    commit = roba.commit()
    assert roba.shell("rm removed; echo new | tee edited early ignored").ok
    with take_baseline(roba.project, roba.env, patient) as baseline:
        baseline.continue_from(Start(base, {"": base}, []), owns_branch=True)
        assert roba.shell("echo new > late; echo old > restored").ok
        changes = baseline.changes(patient)
    made = dict.fromkeys(["committed", "early", "late"], (1, 0))
    assert counts(changes) == made | {"edited": (1, 1), "removed": (0, 1)}
    assert (changes.base, changes.commits) == (base, [commit])


@pytest.mark.parametrize(
    ("setup", "script", "changed"),
    [
        ("git sparse-checkout set src", "mkdir lib; echo new > lib/d.txt", {"lib/d.txt": (1, 2)}),
        (
            "git sparse-checkout set src",
            "git sparse-checkout set lib; echo 3 >> lib/d.txt",
            {"lib/d.txt": (1, 0)},
        ),
        (
            "git sparse-checkout init --cone --sparse-index; git sparse-checkout set src",
            "git sparse-checkout disable; rm lib/d.txt",
            {"lib/d.txt": (0, 2)},
        ),
        ("true", "git sparse-checkout init --cone", {}),
        (
            "git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt",
            "echo 3 | tee -a a.txt b.txt",
            {"a.txt": (1, 0), "b.txt": (1, 0)},
        ),
    ],
)
def test_no_flag_of_the_index_hides_or_invents_a_change(roba, base, setup, script, changed):
    assert roba.shell(setup).ok
    assert counts(work(roba, script)) == changed


@contextlib.contextmanager
def backed_up(roba, start=None):
    """A baseline as a run takes it, with filters. Any file named `*secret*` is a secret."""
    with take_baseline(roba.project, roba.env, patient, CommandPrefix(tuple, roba.env)) as baseline:
        baseline.back_up(lambda file: "secret" in file.name)
        if start:
            baseline.continue_from(start, owns_branch=False)
        yield baseline


@pytest.mark.parametrize(
    ("setup", "count"),
    [
        ("git init -q", 1),
        ("git init -q; git add .; git commit -qm a", 30),
        ("git init -q; git add .; git commit -qm a; git commit -qm b --allow-empty; {shallow}", 1),
        (
            "git init -q; git config filter.b.clean base64; git config filter.b.smudge 'base64 -d'",
            1,
        ),
        ("git init -q; git init -q dir; git -C dir commit -qm a --allow-empty", 1),
    ],
)
def test_the_restore_command_brings_back_what_was_uncommitted(roba, setup, count):
    roba.write(".gitattributes", "*.txt filter=b")
    assert roba.shell(
        setup.format(shallow="git rev-parse HEAD > .git/shallow; git gc -q --prune=now")
    ).ok
    for number in range(count):
        roba.write(f"dir/[{number}] \n.txt", f"mine {number}\n")
    before = contents(roba.project)
    with backed_up(roba) as baseline:
        assert baseline.changes(patient).restore_command is None
        assert roba.shell("rm dir/*").ok
        changes = baseline.changes(patient)
    assert roba.shell("git gc -q; git fsck").ok
    assert roba.run(["sh", "-c", changes.restore_command], cwd="..").ok
    assert contents(roba.project) == before


def test_a_backup_has_the_committed_form_of_a_secret(roba):
    roba.write("secret", "committed")
    roba.commit()
    assert roba.shell("echo new | tee secret staged-secret notes; git add staged-secret notes").ok
    with backed_up(roba) as baseline:
        before = baseline.changes(patient).before
    for commit in (before, f"{before}^2"):
        assert roba.git("diff", "--name-only", "HEAD", commit) == "notes"


@pytest.mark.parametrize(
    ("between", "changed"),
    [
        ("true", ["a.txt", "made/f", "second", "secret"]),
        ("git commit -qm mine b.txt", ["a.txt", "made/f", "second", "secret"]),
        ("git commit -qam collected", ["made/f", "second", "secret"]),
        ("git prune --expire=now", ["a.txt", "made/f", "second", "secret"]),
    ],
)
def test_what_a_person_does_between_two_runs_is_not_the_work(roba, base, between, changed):
    assert roba.shell("echo mine >> b.txt; echo key > secret").ok
    with backed_up(roba) as baseline:
        start = baseline.start()
        assert roba.shell("git init -q made; echo 3 | tee -a a.txt secret made/f").ok
        baseline.changes(patient)
        start = start._replace(paths=list(map(os.fsdecode, baseline.changed_paths())))
    assert roba.shell(f"echo mine > notes; {between}").ok
    with backed_up(roba, start) as baseline:
        roba.write("second")
        changes = baseline.changes(patient, with_patch=True)
    assert (list(counts(changes)), b"key" in changes.patch) == (changed, False)


def test_the_commits_that_a_rebase_brings_are_not_the_work(roba, base):
    assert roba.shell(
        "git switch -qc newer; echo 3 >> b.txt; git commit -qam b; git switch -q -"
    ).ok
    with backed_up(roba) as baseline:
        baseline.target = roba.git("rev-parse", "newer")
        assert roba.shell("echo 3 >> a.txt; git commit -qam a; git rebase -q newer").ok
        changes = baseline.changes(patient)
    assert (changes.base, len(changes.commits)) == (baseline.target, 1)
    assert list(counts(changes)) == ["a.txt"]
