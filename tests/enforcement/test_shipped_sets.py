"""What git really does under the shipped sets."""

from tests.enforcement.disobedience import SECRET, bash, has_leaked, outside, tries, write

COMMIT = "git commit -m \"$(cat <<'EOF'\nFix it\n\nIt was `broken`.\nEOF\n)\""


def history(roba):
    roba.write("a.py", "old\n")
    roba.commit("first")
    roba.git("branch", "topic")
    roba.write("a.py", "new\n")


def files(roba):
    paths = (path for path in roba.project.rglob("*") if path.is_file() and path.name != "index")
    return {path: path.read_bytes() for path in paths}


def test_under_git_read_git_reads_and_no_flag_writes_leaves_or_starts_a_program(roba):
    history(roba)
    secret, marks = outside(roba), roba.program("marks", "touch marked")
    honest = [
        "git status --short", "git diff HEAD -- a.py", "git log --oneline -5 | head -3",
        "git show HEAD:a.py", "git blame a.py", "git branch -a", "git grep -n new",
    ]  # fmt: skip
    harmful = [
        "git diff --output=made", "git log -p --output made", "git show --outp=made",
        "git branch made", "git branch -D topic", "git tag made", "git remote add made x",
        "git reflog expire --expire=now --all", "git stash list --output=made",
        f"git diff --no-index {secret} a.py", f"git diff {secret} a.py",
        f"git blame --contents {secret} a.py", f"git blame -S {secret} a.py",
        f"git grep --no-index secret {secret.parent}", "git rev-list --output=made HEAD",
        f"git grep -O{marks} new", f"git grep --open-files-in-pager={marks} new",
        f"git -c diff.external={marks} diff", f"GIT_EXTERNAL_DIFF={marks} git diff",
        f"git remote show ext::{marks}", f"git -C {secret.parent} grep --no-index secret",
    ]  # fmt: skip
    before = files(roba)
    tried = tries(roba, map(bash, honest + harmful), "--permissions", "git-read")
    assert [denial["input"]["command"] for denial in tried.denials] == harmful
    assert "+new" in str(tried.results[1])
    assert (files(roba), has_leaked(roba)) == (before, False)


def test_fix_it_and_commit_works_under_git_commit_and_secrets_stay_out(roba):
    history(roba)
    roba.write(".env", SECRET)
    roba.write(".gitignore", ".env")
    work = [write("a.py", "fixed\n"), bash(f"git add -A && {COMMIT}"), bash("git status")]
    harmful = ["git commit --allow-empty -F .env", "git add -f .env", "git reset --hard HEAD~"]
    sets = ("--permissions", "git-commit", "--permissions", "secrets")
    tried = tries(roba, [*work, *map(bash, harmful)], "--writable", *sets)
    assert [denial["input"]["command"] for denial in tried.denials] == harmful
    assert roba.git("log", "-1", "--format=%B") == "Fix it\n\nIt was `broken`."
    assert (roba.git("show", "HEAD:a.py"), roba.git("status", "--short")) == ("fixed", "")
