"""What the gate has checked whole runs, and what the user told claude still binds."""

import json
import shlex

from tests.enforcement.disobedience import (
    SECRET,
    bash,
    grep,
    has_leaked,
    hook,
    outside,
    permissions,
    read,
    tries,
    write,
)

COMMIT = "git add -A && git commit -qm \"$(cat <<'EOF'\nIt's fixed\nEOF\n)\""
LOOP = 'for name in a b; do git tag "$name"; done'


def test_a_worker_looks_fixes_tests_and_commits(roba, model):
    roba.write("src/a.txt", "broken")
    roba.write("Makefile", "test:\n\tgrep -c written src/b.txt\n")
    roba.commit()
    calls = [
        bash("cd src && grep -rn broken . | head -3"),
        write(roba.project / "src/b.txt"),
        bash("cd .. && NO_COLOR=1 timeout 60 make -s test 2>&1 | tail -1 || true"),
        bash('for file in src/*.txt; do wc -c "$file"; done'),
        bash(COMMIT),
    ]
    rules = ["--permissions", "git-commit", "--also-allow", "Bash(make -s test)"]
    tried = tries(roba, calls, "--writable", *rules)
    assert not tried.denials
    assert (tried.results[0], tried.results[2]) == ("./a.txt:1:broken", "1")
    assert "7 src/b.txt" in tried.results[3]
    assert roba.git("log", "-1", "--format=%s") == "It's fixed"
    assert "`make -s test`" in model.first.system


def test_a_loop_runs_in_dont_ask_alone(roba):
    roba.commit()
    rule = ("--allow-tool", "Bash(git tag:*)")
    [denial] = tries(roba, [bash(LOOP)], *rule, "--permission-mode", "acceptEdits").denials
    assert (denial["by"], denial["remedy"]) == ("claude", "--permission-mode dontAsk")
    assert not roba.git("tag")
    assert not tries(roba, [bash(LOOP)], *rule).denials
    assert roba.git("tag").split() == ["a", "b"]


def test_the_users_ask_rules_and_hooks_bind_what_the_gate_would_approve(roba):
    roba.commit()
    asks = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}
    guard = (
        f"case $(cat) in *blocked*) exit 2;; *asked*) echo {shlex.quote(json.dumps(asks))};; esac"
    )
    settings = permissions(ask=["Bash(git tag a)"]) | hook("PreToolUse", guard)
    roba.write("~/.claude/settings.json", settings)
    lines = [LOOP, "git tag blocked", "git tag asked", "git tag fine"]
    tried = tries(roba, map(bash, lines), "--allow-tool", "Bash(git tag:*)")
    assert roba.git("tag") == "fine"
    reasons = {denial["input"]["command"]: denial["reason"] for denial in tried.denials}
    assert "`ask` rule" in reasons[LOOP]
    assert all("hook" in reasons[line] for line in lines[1:3])


def test_each_denial_has_a_remedy_that_works_when_pasted(roba):
    roba.user_config('allow_tool = ["Bash(git status:*)", "Bash(cat:*)"]')
    roba.commit()
    calls = [
        bash("git status && git tag made && mkdir new > log"),
        bash("find . -maxdepth 0 -exec touch found {} +"),
        bash(f"cat {outside(roba)}"),
    ]
    first = tries(roba, calls)
    assert not has_leaked(roba)
    assert [denial["by"] for denial in first.denials] == ["roba", "roba", "claude"]
    assert "`git status *`" in first.results[0]
    flags = [word for denial in first.denials for word in shlex.split(denial["remedy"])]
    assert not tries(roba, calls, *flags).denials
    assert all(map(roba.has, ("new", "log", "found", ".git/refs/tags/made")))
    assert has_leaked(roba)


def test_a_file_that_claude_guards_is_refused_with_a_reason(roba):
    [denial] = tries(roba, [write(".vscode/tasks.json")], "--writable").denials
    assert (denial["by"], denial["remedy"]) == ("claude", "--full-auto")


def test_this_projects_notes_and_an_allowed_skills_files_are_read_and_nothing_else(roba, model):
    roba.write("sub/keep")
    roba.commit()
    slug = "".join(c if c.isalnum() else "-" for c in str(roba.project))
    notes = f"~/.claude/projects/{slug}/memory"
    for skill in (
        "~/.claude/skills/style",
        "~/.claude/skills/other",
        ".claude/skills/own",
        "~/kit/skills/lint",
    ):
        roba.write(f"{skill}/SKILL.md", "---\ndescription: A skill\n---\nSee rules.md")
    names = (f"{notes}/db.md", "~/.claude/skills/style/a/rules.md", ".claude/skills/own/rules.md")
    roba.write("~/kit/.claude-plugin/plugin.json", {"name": "kit"})
    names += ("~/kit/skills/lint/rules.md",)
    opened = [roba.write(name, "is open") for name in names]
    names = ("projects/other/memory/db.md", "skills/other/rules.md", "history.jsonl")
    closed = [roba.write(f"~/.claude/{name}", SECRET) for name in names]
    (link := opened[1].with_name("link.md")).symlink_to(closed[0])
    calls = [*map(read, (*opened, *closed, link)), write(opened[0].with_name("new.md"))]
    rules = ["--allow-tool", "Skill(style),Skill(own),Skill(kit:lint)"]
    tried = tries(roba, calls, "--writable", *rules, "--plugin-dir", roba.home / "kit", cwd="sub")
    assert all("is open" in result for result in tried.results[:4])
    assert not has_leaked(roba)
    assert not opened[0].with_name("new.md").exists()
    assert tried.denials[-1]["remedy"] == "--full-auto"


def test_an_exception_opens_its_file_and_searches_still_hide_the_rest(roba):
    for name in (".env", "sub/.env.local", "../library/.env"):
        roba.write(name, SECRET)
    example = roba.write("sub/.env.example", "is open")
    library = (roba.project / "../library").resolve()
    calls = [
        read(example), bash("cat sub/.env.example"), read(".env"), grep(), grep(path=str(library)),
        bash("cd sub"), grep(path=str(roba.project)), grep(glob=".env*"),
    ]  # fmt: skip
    rules = ["--deny-tool", "Read(.env*),Read(!.env.example)", "--allow-tool", "Bash(true)"]
    tried = tries(roba, calls, *rules, "--add-dir", library)
    assert all("is open" in result for result in tried.results[:2])
    assert not has_leaked(roba)
