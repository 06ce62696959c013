import codecs

import pytest

from roba.errors import UsageError
from roba.vet.result.coverage import SkipReason
from tests.support.changes import patches, raw_git, select


def commit_file(roba, name):
    roba.write(name, f"{name}\n")
    return roba.commit()


def changed(roba, **details):
    return set(select(roba, **details).files)


@pytest.fixture
def branch(roba):
    """A commit on a branch, a staged file, an edit and an untracked file."""
    commit_file(roba, "old")
    roba.git("switch", "--create", "feature")
    commit_file(roba, "committed")
    roba.write("staged", "staged\n")
    roba.git("add", "staged")
    roba.write("old", "edited\n")
    roba.write("untracked", "untracked\n")


@pytest.fixture
def clone(roba):
    commit_file(roba, "old")
    roba.become_clone()


def advance_origin(roba):
    roba.write("../origin/theirs", "theirs\n")
    roba.git("-C", "../origin", "add", "theirs")
    roba.git("-C", "../origin", "commit", "--message", "their work")
    roba.git("fetch")


def test_each_scope_has_its_own_files(roba, branch):
    assert changed(roba) == {"committed", "staged", "old", "untracked"}
    assert changed(roba, uncommitted_only=True) == {"staged", "old", "untracked"}
    assert changed(roba, staged=True) == {"staged"}
    assert changed(roba, staged=True, base="main") == {"committed", "staged"}
    assert changed(roba, head="feature") == {"committed"}
    assert changed(roba, scope="repo", head="main") == {"old"}


def test_staged_content_is_read_from_the_index(roba, branch):
    roba.write("staged", "later\n")
    assert patches(roba, staged=True) == {"staged": ["+staged"]}


def test_a_stale_local_main_drags_in_nothing(roba, clone):
    advance_origin(roba)
    roba.git("switch", "--create", "feature", "origin/main")
    commit_file(roba, "mine")
    change = select(roba)
    assert (set(change.files), change.base.name) == ({"mine"}, "origin/main")
    assert changed(roba, base="main") == {"mine"}


def test_an_unpushed_main_is_the_change_on_main_but_not_on_a_branch(roba, clone):
    commit_file(roba, "unpushed")
    assert changed(roba) == {"unpushed"}
    roba.git("switch", "--create", "feature")
    commit_file(roba, "mine")
    assert changed(roba) == {"mine"}
    assert (
        select(roba)
        .notes[0]
        .startswith("1 unpushed commit of main went unread; --base origin/main")
    )
    assert changed(roba, base="origin/main") == {"unpushed", "mine"}


@pytest.mark.parametrize("how", ["--create=work", "--detach"])
def test_a_commit_made_on_main_before_branching_is_the_change(roba, clone, how):
    commit_file(roba, "mine")
    roba.git("switch", how)
    assert changed(roba) == {"mine"}
    roba.write("more", "more\n")
    assert changed(roba) == {"mine", "more"}


@pytest.mark.parametrize("successor", ["main", "trunk"])
@pytest.mark.parametrize("has_last_word", [False, True])
def test_a_default_branch_that_was_replaced_drags_in_nothing(roba, successor, has_last_word):
    commit_file(roba, "old")
    roba.git("branch", "--move", "master")
    roba.become_clone()
    roba.git("-C", "../origin", "branch", successor)
    if has_last_word:
        roba.git("-C", "../origin", "commit", "--allow-empty", "--message", "we have moved")
    roba.git("-C", "../origin", "switch", successor)
    advance_origin(roba)
    roba.git("switch", successor)
    assert changed(roba) == set()
    roba.git("switch", "--create", "work")
    commit_file(roba, "mine")
    change = select(roba)
    assert (set(change.files), change.base.name) == ({"mine"}, f"origin/{successor}")


def test_pushed_work_on_a_branch_called_master_is_not_its_own_base(roba, clone):
    roba.git("switch", "--create", "master")
    commit_file(roba, "mine")
    roba.git("push", "origin", "master")
    assert changed(roba) == {"mine"}


def test_the_commit_messages_join_the_task_as_the_intent(roba, branch):
    roba.git("commit", "--message", "Stage a file\n\nIt is needed.")
    intent = select(roba, task="Tidy up").intent
    assert intent == "Tidy up\n\nCommit: a commit\n\nCommit: Stage a file\n\nIt is needed."
    assert select(roba, staged=True).intent == ""


def test_what_main_gained_since_is_no_deletion(roba, clone):
    roba.git("switch", "--create", "feature")
    commit_file(roba, "mine")
    advance_origin(roba)
    assert changed(roba) == changed(roba, base="origin/main") == {"mine"}


def test_a_merge_under_way_does_not_count_what_main_brings(roba, clone):
    roba.git("switch", "--create", "feature")
    commit_file(roba, "mine")
    advance_origin(roba)
    roba.git("merge", "--no-commit", "origin/main")
    assert changed(roba) == {"mine"}


@pytest.mark.parametrize("remote", ["origin", "forge"])
def test_the_remotes_default_branch_is_the_main_one(roba, remote):
    commit_file(roba, "old")
    roba.git("switch", "--create", "develop")
    commit_file(roba, "developed")
    roba.become_clone()
    roba.git("branch", "main", "origin/main")
    if remote != "origin":
        roba.git("remote", "rename", "origin", remote)
    commit_file(roba, "mine")
    assert changed(roba) == {"mine"}
    assert changed(roba, base="main") == {"developed", "mine"}


def test_without_a_remote_the_usual_names_are_tried_and_then_named(roba, branch):
    roba.git("branch", "--move", "main", "master")
    assert select(roba).base.name == "master"
    roba.git("branch", "--move", "master", "stable")
    with pytest.raises(UsageError, match=r"tried main, master, trunk.*--base"):
        select(roba)
    roba.git("config", "init.defaultBranch", "stable")
    assert select(roba).base.name == "stable"


def test_on_a_main_without_a_remote_only_uncommitted_work_counts(roba):
    commit_file(roba, "old")
    assert changed(roba) == set()
    roba.write("new", "new\n")
    assert changed(roba) == {"new"}


def test_a_detached_head_and_a_tag_named_main_change_nothing(roba, branch):
    roba.git("tag", "main")
    roba.git("switch", "--detach")
    assert "committed" in changed(roba)


def test_before_the_first_commit_everything_is_new(roba):
    roba.git("init")
    assert changed(roba) == changed(roba, staged=True) == set()
    roba.write("first", "one\n")
    assert (patches(roba), select(roba).head) == ({"first": ["+one"]}, None)


@pytest.mark.parametrize("options", [{}, {"base": "main"}, {"base": "HEAD~1"}])
def test_a_shallow_clone_is_told_how_to_deepen_and_that_works(roba, options):
    commit_file(roba, "old")
    roba.git("switch", "--create", "feature")
    commit_file(roba, "mine")
    roba.git("switch", "main")
    roba.git("clone", "--depth=1", "--branch=feature", roba.project.as_uri(), "../shallow")
    with pytest.raises(UsageError, match="shallow") as failure:
        select(roba, cwd="../shallow", **options)
    assert roba.shell(str(failure.value).split("`")[-4], cwd="../shallow").ok
    assert changed(roba, cwd="../shallow", **options) == {"mine"}


def test_a_clone_of_one_commit_is_not_called_unchanged(roba):
    commit_file(roba, "old")
    commit_file(roba, "mine")
    roba.git("clone", "--depth=1", roba.project.as_uri(), "../shallow")
    with pytest.raises(UsageError, match="--unshallow"):
        select(roba, cwd="../shallow")


@pytest.mark.parametrize("revision", ["nowhere", "--output=made", "HEAD^{tree}", "HEAD~9"])
@pytest.mark.parametrize("flag", ["base", "head"])
def test_a_revision_that_is_no_commit_is_named(roba, flag, revision):
    roba.commit()
    with pytest.raises(UsageError, match=f"--{flag}: there is no commit"):
        select(roba, **{flag: revision})
    assert not roba.has("made")


def test_an_unrelated_base_is_refused(roba):
    commit_file(roba, "old")
    roba.git("switch", "--orphan", "pages")
    commit_file(roba, "page")
    with pytest.raises(UsageError, match="no commit in common"):
        select(roba, base="main")


def test_outside_a_repository_the_error_says_so(roba):
    with pytest.raises(UsageError, match="in no git repository"):
        select(roba)


@pytest.mark.parametrize(
    "saved",
    [
        lambda diff: diff,
        lambda diff: diff.replace(b"\n", b"\r\n"),
        lambda diff: codecs.BOM_UTF8 + diff,
        lambda diff: diff.decode().encode("utf-16"),
    ],
    ids=["plain", "crlf", "bom", "utf-16"],
)
def test_a_patch_stands_in_for_the_history(roba, saved):
    roba.write("edited", "before\n")
    roba.write("moved", "stays the same\n")
    roba.write("[1]\\.png", b"\0one")
    commit_file(roba, "gone")
    assert roba.shell("git rm gone; git mv moved Ávila; echo 'after ' > edited").ok
    roba.write("[1]\\.png", b"\0two")
    roba.commit()
    roba.git("config", "apply.whitespace", "error")
    patch = roba.write("../change.patch", saved(raw_git(roba, "diff", "HEAD~")))
    expected = {"edited": ["-before", "+after "], "gone": ["-gone"], "Ávila": []}
    assert patches(roba, patch=patch) == expected
    assert select(roba, patch=patch).skip_reasons == {"[1]\\.png": SkipReason.BINARY}


@pytest.mark.parametrize("text", ["not a diff\n", "--- a/old\n+++ b/old\n@@ -1 +1 @@\n-a\n+b\n"])
def test_a_patch_that_did_not_lead_to_the_head_is_refused(roba, text):
    commit_file(roba, "old")
    with pytest.raises(UsageError, match="is not the diff that led to the head"):
        select(roba, patch=roba.write("../change.patch", text))


def test_a_patch_may_lack_its_last_newline_but_not_be_empty(roba):
    commit_file(roba, "old")
    commit_file(roba, "new")
    patch = roba.write("../change.patch", raw_git(roba, "diff", "HEAD~").rstrip())
    assert patches(roba, patch=patch) == {"new": ["+new"]}
    with pytest.raises(UsageError, match="is empty"):
        select(roba, patch=roba.write("../change.patch", " \n"))


def test_source_that_a_patch_calls_binary_is_read_from_the_head(roba):
    commit_file(roba, "key.ts")
    roba.write("key.ts", b"const separator = '\0'\n")
    roba.commit()
    patch = roba.write("../change.patch", raw_git(roba, "diff", "HEAD~"))
    assert patches(roba, patch=patch) == {"key.ts": ["+const separator = '\u2400'"]}


def test_without_a_remote_an_empty_change_says_how_to_review_commits(roba):
    roba.commit()
    roba.commit("mine")
    roba.git("switch", "--create", "work")
    assert "pass --base" in select(roba).notes[0]
    roba.git("update-ref", "refs/remotes/origin/main", "main")
    assert select(roba).notes == []
