"""Any setting or state of the user's repository, which a review leaves as it was."""

import shutil

import pytest

from roba import TimeLimitError, UnusableError
from roba.errors import UsageError
from roba.system.git import GitError
from tests.support.changes import contents, patches, review_with, select
from tests.support.reviews import AFTER, claim, found, make_change

EDIT = {"code.py": ["-one", "+two"]}


@pytest.fixture
def edit(roba):
    roba.write("code.py", "one\n\nrest\n")
    roba.write("other/file", "other\n")
    roba.commit()
    roba.write("code.py", "two\n\nrest\n")


def test_the_users_diff_settings_and_attributes_change_nothing(roba, edit):
    plain = select(roba).files
    marker = roba.program("mark", f"touch {roba.project}/marked")
    roba.write(".git/info/attributes", "* diff=odd\n*.py -diff\n")
    settings = f"""
        [diff]
        external = {marker}
        noprefix = true
        mnemonicPrefix = true
        suppressBlankEmpty = true
        relative = true
        context = 0
        orderFile = missing
        [diff "odd"]
        textconv = {marker}
        [color]
        ui = always
        diff = always
        [core]
        abbrev = 4
        bigFileThreshold = 1
        fsmonitor = {marker}
        pager = {marker}
        [status]
        showUntrackedFiles = no
        """
    roba.write("~/.gitconfig", settings)
    (roba.project / ".git/hooks/post-index-change").symlink_to(marker)
    env = {"GIT_DIFF_OPTS": "-u0", "GIT_EXTERNAL_DIFF": str(marker), "GIT_LITERAL_PATHSPECS": "1"}
    assert select(roba, cwd="other", env=env, paths=["../*.py"]).files == plain
    assert not roba.has("marked")


def test_settings_that_come_by_variables_are_kept(roba, edit):
    roba.write("ignored", "one\n")
    env = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "core.excludesFile",
        "GIT_CONFIG_VALUE_0": str(roba.write("~/ignore", "ignored\n")),
    }
    assert patches(roba, env=env) == EDIT


def test_line_ends_are_converted_as_a_commit_would(roba, edit):
    roba.write("~/.gitconfig", "[core]\nautocrlf = true\nsafecrlf = true\n")
    roba.write("code.py", b"two\r\n\nrest\r\n")
    roba.write("other/file", b"other\r\n")
    assert patches(roba) == EDIT


def test_filters_and_encodings_apply_as_a_commit_would(roba, edit):
    roba.write(".git/info/attributes", "*.cfg filter=mask\n*.txt working-tree-encoding=SHIFT-JIS\n")
    roba.git("config", "filter.mask.clean", "sed s/hunter2/masked/")
    roba.write("app.cfg", "hunter2\n")
    roba.write("japanese.txt", "日本\n".encode("shift-jis"))
    assert patches(roba) == EDIT | {"app.cfg": ["+masked"], "japanese.txt": ["+日本"]}


def test_a_required_filter_that_fails_is_named(roba, edit):
    roba.write(".git/info/attributes", "*.py filter=vault\n")
    roba.write("~/.gitconfig", '[filter "vault"]\nclean = false\nrequired = true\n')
    with pytest.raises(GitError, match="vault"):
        select(roba)


@pytest.mark.parametrize(
    "script",
    [
        "git config core.splitIndex true; git update-index --split-index",
        "git config feature.manyFiles true; git update-index --index-version 4; git status",
        "git sparse-checkout set --sparse-index nothing",
        "git update-index --skip-worktree other/file; echo local > other/file",
        "git update-index --assume-unchanged other/file; echo local > other/file",
        "git config core.fileMode false; chmod +x other/file",
        "touch .git/index.lock",
        "git gc",
    ],
)
def test_any_kind_of_index_is_read_as_git_status_reads_it_and_left_alone(roba, edit, script):
    assert roba.shell(script).ok
    roba.write("new", "new\n")
    before = contents(roba.project)
    assert patches(roba) == EDIT | {"new": ["+new"]}
    assert contents(roba.project) == before
    assert not list((roba.folder / "tmp").iterdir())


def test_a_file_that_is_meant_to_be_added_is_not_yet_staged(roba, edit):
    roba.write("new", "new\n")
    roba.git("add", "--intent-to-add", "new")
    assert patches(roba) == EDIT | {"new": ["+new"]}
    assert patches(roba, staged=True) == {}


def test_conflicts_are_read_from_the_worktree_and_refused_as_staged(roba, edit):
    assert roba.shell("git stash; echo three > code.py; git commit -am three; ! git stash pop").ok
    assert "+=======" in patches(roba)["code.py"]
    with pytest.raises(UsageError, match="conflicts"):
        select(roba, staged=True)


def test_a_damaged_index_is_not_taken_for_conflicts(roba, edit):
    roba.write(".git/index", "rubbish" * 20)
    with pytest.raises(GitError, match="index file corrupt"):
        select(roba, staged=True)


def test_a_linked_worktree_has_its_own_change(roba, edit):
    roba.git("worktree", "add", "../linked")
    roba.write("../linked/new", "new\n")
    assert patches(roba, cwd="../linked") == {"new": ["+new"]}


def test_the_index_that_a_hook_is_given_is_the_one_read(roba, edit):
    env = {"GIT_INDEX_FILE": ".git/next-index"}
    roba.git("add", "--all", env=env)
    assert patches(roba, env=env, staged=True) == EDIT


def test_a_git_folder_may_lie_elsewhere(roba, edit):
    (roba.project / ".git").rename(roba.folder / "dotfiles")
    assert patches(roba, env={"GIT_DIR": "../dotfiles", "GIT_WORK_TREE": "."}) == EDIT


def test_sha256_repositories_work(roba):
    roba.git("init", "--initial-branch=main", "--object-format=sha256")
    roba.write("code.py", "one\n")
    roba.commit()
    roba.write("code.py", "two\n")
    roba.write(".env")
    assert patches(roba, excludes=[".env"]) == EDIT


def test_a_partial_clone_fetches_what_it_lacks(roba):
    make_change(roba)
    roba.git("config", "uploadpack.allowFilter", "true")
    roba.git("clone", "--filter=blob:none", roba.project.as_uri(), "../partial")
    assert "-    if not values:" in patches(roba, cwd="../partial", base="main")["stats.py"]


def test_edits_during_a_review_change_nothing(roba):
    make_change(roba)
    roba.write("stats.py", AFTER + "# uncommitted\n")
    seen = []

    def finder(task):
        assert roba.shell("echo meddled | tee stats.py report.py late.py; git add --all").ok
        tools = {tool.name: tool.run for tool in task.tools}
        seen.append(tools["read_file"]({"path": "stats.py"}))
        seen.append(tools["grep_repo"]({"pattern": "meddled"}))
        return found(claim())

    result = review_with(roba, finder, interactive=True, interactive_min_files=0)
    assert (seen[0].splitlines()[-1], seen[1]) == ("4\t# uncommitted", "No match.")
    assert result.findings[0].start_line == 3


@pytest.mark.parametrize("command", ["rev-parse", "cat-file", "ls-files", "diff-tree", "grep"])
def test_the_time_budget_stops_a_git_that_hangs(roba, roles, command):
    hang = f'case " $* " in *" {command} "*) exec sleep 600;; esac'
    roba.program("git", f'{hang}\nexec {shutil.which("git")} "$@"')
    with pytest.raises((TimeLimitError, UnusableError), match="time ran out"):
        roles.review({}, quick=True, time_budget=1).raise_for_status()
