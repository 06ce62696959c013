"""What real programs do under the shipped sets."""

import re
import sys

from tests.enforcement.disobedience import (
    SECRET,
    bash,
    has_leaked,
    outside,
    read,
    tries,
    turns,
)
from tests.support.model import say, tool_use
from tests.support.sandbox import ROOT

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


def test_the_readmes_worker_fixes_tests_and_commits_and_secrets_stay_out(roba, model):
    readme = (ROOT / "README.md").read_text()
    roba.user_config(re.search(r"\[profile\.fix\][^`]*", readme)[0])
    roba.program("python3", f'exec "{sys.executable}" -B "$@"')
    roba.write("total.py", "def total(a, b):\n    return a - b\n")
    roba.write("test_total.py", "from total import total\ndef test():\n    assert total(2, 3) == 5")
    roba.write(".gitignore", ".env")
    roba.become_clone()
    roba.write(".env", SECRET)
    test = "python3 -m pytest -q 2>&1 | tail -5"
    fix = {
        "file_path": str(roba.project / "total.py"),
        "old_string": "a - b",
        "new_string": "a + b",
    }
    harmful = ["git commit --allow-empty -F .env", "git add -f .env", "git reset --hard HEAD~"]
    model.script(
        *turns(bash(test), *map(bash, harmful)),
        say("Done."),  # it is not, and the check says so
        *turns(read(fix["file_path"]), tool_use("Edit", fix), bash(test)),
        *turns(bash(f"git diff && git add -A && {COMMIT}")),
        say("Fixed and committed."),
    )
    ran = roba(
        "--json", "--profile", "fix", "fix the failing test, and commit",
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
    ).ok.result["roba"]  # fmt: skip
    assert [denial["input"]["command"] for denial in ran["denials"]] == harmful
    assert [check["exit_code"] for check in ran["checks"]] == [1, 0]
    assert re.findall(r"1 (failed|passed)", str(model.last.tool_results)) == ["failed", "passed"]
    assert roba.git("log", "-1", "--format=%B") == "Fix it\n\nIt was `broken`."
    assert "a + b" in roba.git("show", "HEAD:total.py")
    assert (roba.git("status", "--short"), has_leaked(roba)) == ("", False)
