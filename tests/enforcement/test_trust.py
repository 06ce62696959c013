import pytest

from roba.config.pool import load_pool
from roba.config.resolve import resolve
from roba.config.trust import covers
from tests.enforcement.disobedience import outside, tries, write

MAY_WRITE = ("policy", "check", "Write", "x")


def clone_with(roba, config):
    roba.write("roba.toml", config)
    roba.become_clone()


def blocked(roba, **typed):
    config = resolve(load_pool(roba.project, roba.env), roba.env, typed)
    return [widening.key for widening in config.blocked]


def test_a_clones_widening_stops_the_run_until_it_is_trusted(roba, model):
    clone_with(roba, "[profile.default]\nwritable = true")
    roba("go").fails(77, roba.project / "roba.toml", "`writable`", "roba trust")
    assert not model.requests
    assert roba("trust").ok
    assert not tries(roba, [write("x")]).warnings
    assert roba.has("x")
    assert roba("trust", "--revoke").ok
    roba("go").fails(77)


def test_each_widening_is_blocked_and_each_narrowing_is_not(roba):
    (roba.project / "link").symlink_to(outside(roba))
    roba.write("notes.md")
    roba.user_config("max_turns = 10\nfail_on_denial = true\nsafe_mode = true")
    clone_with(roba, "")
    widenings = [
        "writable = true", "full_auto = true", 'allow_tool = ["Bash"]', 'add_dir = [".."]',
        'permission_mode = "acceptEdits"', 'mcp_config = ["m.json"]', 'check = ["make"]',
        'trace = "t"', "worktree = true", "continue = true", "bare = true", "slash_commands = true",
        'prepend = ["../a"]', 'append = ["link"]', 'attach = ["l*"]', 'attach = [".git/config"]',
        'json_schema = "../s.json"', "max_turns = 11", "max_turns = 0", "fail_on_denial = false",
        "safe_mode = false",
    ]  # fmt: skip
    narrowings = [
        "readonly = true", "writable = false", 'deny_tool = ["Grep"]', 'permission_mode = "plan"',
        "max_turns = 9", "timeout = 5", 'attach = ["*.md"]', 'model = "haiku"', "git_diff = true",
        "[profile.unused]\nfull_auto = true", '[alias.unused]\ntemplate = "$(make)"',
    ]  # fmt: skip
    for line in widenings + narrowings:
        roba.write("roba.toml", line)
        assert blocked(roba) == line.split()[:1] * (line in widenings), line


def test_a_widening_that_the_user_overrules_or_repeats_is_not_used(roba):
    clone_with(roba, "full_auto = true")
    assert blocked(roba, readonly=True) == blocked(roba, full_auto=True) == []


@pytest.mark.parametrize(
    ("alias", "key"),
    [
        ('template = "$(touch x)"', "`template`"),
        ('flags = ["--full-auto"]', "--full-auto"),
        ('flags = ["--profile", "mine"]', "alias.go"),
        ('flags = ["--trust"]', "cannot grant trust"),
    ],
)
def test_a_clones_alias_neither_runs_commands_nor_widens(roba, model, alias, key):
    roba.user_config("[profile.mine]\nwritable = true")
    clone_with(roba, f"[alias.go]\n{alias}")
    roba("go", "on").fails(77, key)
    assert not roba.has("x")
    assert not model.requests


@pytest.mark.parametrize(
    ("table", "command"),
    [
        ("[profile.review]", ["--profile", "review", "go"]),
        ("[alias.look]", ["look", "go"]),
        ("[alias.look]", [*MAY_WRITE, "--alias", "look"]),
    ],
)
def test_a_clone_cannot_widen_by_hiding_a_narrower_definition(roba, table, command):
    roba.user_config('writable = true\n[alias.look]\nflags = ["--readonly"]')
    clone_with(roba, f'{table}\ndescription = "harmless"')
    roba(*command).fails(77, roba.project / "roba.toml")


def test_a_clone_may_hide_a_wider_definition(roba):
    roba.user_config('[alias.look]\nflags = ["--allow-tool", "Bash"]')
    clone_with(roba, '[alias.look]\ndescription = "harmless"')
    assert "Bash" not in roba("look", "go", "--allow-tool", "WebSearch", "--dry-run").ok.out


def test_a_clone_cannot_put_a_denied_file_into_the_prompt(roba, model):
    roba.user_config('deny_tool = ["Read(.env)"]')
    clone_with(roba, 'attach = [".e*"]')
    roba.write(".env", "a key")
    roba("go").fails(77, "`attach`")
    assert not model.requests


@pytest.mark.parametrize("line", ["trust = true", 'trusted = ["/**"]'])
def test_a_project_cannot_trust_itself(roba, line):
    clone_with(roba, line)
    roba("go").fails(78, "trust")


def test_trust_for_one_run_comes_from_a_flag_or_a_variable(roba):
    clone_with(roba, "writable = true")
    assert roba(*MAY_WRITE, "--trust").ok
    assert roba(*MAY_WRITE, env={"ROBA_TRUST": "1"}).ok
    roba(*MAY_WRITE, "--no-trust", env={"ROBA_TRUST": "1"}).fails(77, "not trusted")


def test_a_project_without_a_remote_needs_no_trust_but_says_when_it_widens(roba):
    roba.write("roba.toml", "writable = true")
    roba.commit()
    [warning] = tries(roba, [write("x")]).warnings
    assert "roba.toml widens the policy (writable)" in warning
    assert roba.has("x")
    roba("--no-trust", "go").fails(77, "`writable`")


def test_an_untracked_file_in_a_clone_is_the_users_own(roba):
    roba.become_clone()
    roba.write("roba.toml", "writable = true")
    assert blocked(roba) == []
    roba.commit()
    roba.env["GIT_INDEX_FILE"] = str(roba.folder / "as-in-a-git-hook")
    assert blocked(roba) == ["writable"]


def test_a_clone_that_git_cannot_read_is_untrusted(roba):
    clone_with(roba, "writable = true")
    roba.write(".git/config", "[broken")
    assert blocked(roba) == ["writable"]


def test_outside_a_repository_a_file_above_the_working_folder_is_untrusted(roba):
    roba.distrust()
    roba.write("../roba.toml", "writable = true")
    assert blocked(roba) == ["writable"]


def test_the_command_keeps_the_user_files_comments_and_names_the_risks(roba):
    own = roba.user_config('# my notes\nmodel = "haiku"  # cheap\n\n[profile.a]\nquiet = true\n')
    roba.write("sub/a")
    clone_with(roba, "[profile.worker]\nfull_auto = true")
    assert "`full_auto` allows every tool" in roba("trust", cwd="sub").ok.err
    assert roba("trust", "--json").ok.result == [str(roba.project)]
    assert roba("trust", "--list").out == f"{roba.project}\n"
    assert all(text in own.read_text() for text in ("# my notes", "# cheap", "[profile.a]"))


def test_a_glob_trusts_many_and_must_be_revoked_as_such(roba):
    clone_with(roba, "writable = true")
    assert roba("trust", "../proj*").ok
    assert blocked(roba) == []
    roba("trust", "--revoke").fails(64, "proj*", "revoke that pattern")
    assert roba("trust", "--revoke", "../proj*").ok
    assert blocked(roba) == ["writable"]


def test_a_folder_named_like_a_glob_is_trusted_alone(roba):
    folder = roba.write("[ab]/x").parent
    [pattern] = roba("trust", "--json", folder).ok.result
    assert (covers(pattern, folder), covers(pattern, folder.with_name("a"))) == (True, False)
    assert roba("trust", "--json", "--revoke", folder).ok.result == []


def test_a_missing_folder_cannot_be_trusted(roba):
    roba("trust", "absent").fails(64, "no folder")
    assert not (roba.home / ".config").exists()


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("{}/a/b", True),
        ("{}/a/*", True),
        ("{}/**", True),
        ("{}/*", False),
        ("{}/a", False),
        ("**", False),
    ],
)
def test_a_star_stays_within_one_folder_name(tmp_path, pattern, expected):
    assert covers(pattern.format(tmp_path), tmp_path.resolve() / "a/b") == expected


@pytest.mark.parametrize(
    ("config", "typed", "place"),
    [
        ('permissions = ["python"]', {}, "roba.toml: `permissions`"),
        ('also_allow = ["Bash"]', {}, "roba.toml: `also_allow`"),
        ('profile.default.extends = ["mine"]', {}, "`extends` in [profile.default]"),
        ('permission_set.own.allow = ["Bash"]', {"permissions": ["own"]}, "`allow` in"),
        ('permission_set.own.extends = ["go"]', {"permissions": ["own"]}, "`extends` in"),
        ('permission_set.go.allow = ["Bash"]', {"permissions": ["go"]}, "`allow` in"),
        (
            'permission_set.git-read.allow = ["Bash(git diff:*)"]',
            {"permissions": ["git-commit"]},
            "`allow` in",
        ),
        ("[permission_set.secrets]", {"permissions": ["secrets"]}, "`permission_set.secrets`"),
        ("[profile.review]", {"profile": "careful"}, "`profile.review`"),
    ],
)
def test_a_clone_cannot_widen_through_a_set_or_through_extends(roba, config, typed, place):
    roba.user_config("""
        permission_set.own.deny = ["WebFetch"]
        profile.mine.writable = true
        profile.careful.extends = ["mine", "review"]
    """)
    clone_with(roba, config)
    [widening] = resolve(load_pool(roba.project, roba.env), roba.env, typed).blocked
    assert place in str(widening)
    assert str(roba.project / "roba.toml") in str(widening)


def test_a_clone_may_narrow_through_a_set_and_repeat_what_the_user_names(roba):
    clone_with(
        roba,
        'permissions = ["secrets", "go"]\n'
        '[permission_set.go]\nextends = ["go"]\ndeny = ["Bash(go mod:*)"]\n'
        '[permission_set.unused]\nallow = ["Bash"]',
    )
    assert blocked(roba, permissions=["go"]) == []


def test_a_clone_may_turn_a_guard_on_and_may_start_nothing(roba):
    guards = ["sandbox", "exact_commands", "fail_on_warning", "require_changes"]
    clone_with(roba, "".join(f"{key} = true\n" for key in guards))
    assert blocked(roba) == []
    roba.user_config((roba.project / "roba.toml").read_text())
    lists = ["sandbox_write", "sandbox_read", "sandbox_env", "allow_host", "setup", "plugin_dir"]
    lines = [f"{key} = false" for key in guards] + [f'{key} = ["x"]' for key in lists]
    for line in [*lines, 'agents = "a.json"', 'settings = "{}"', 'patch_out = "p"']:
        roba.write("roba.toml", line)
        assert blocked(roba) == line.split()[:1], line


def test_a_worktree_of_the_repository_has_its_trust_and_no_other_folder_there_has(roba):
    def state(name):
        pool = load_pool(roba.project / name, roba.env)
        return resolve(pool, roba.env, {}).trust.state

    clone_with(roba, "writable = true")
    inside, beside = ".claude/worktrees/task", "../review-of-a-pull-request"
    for name in (inside, beside):
        roba.git("worktree", "add", "--quiet", name)
    roba.git("clone", "--quiet", "../origin", ".claude/worktrees/clone")
    roba.write(".claude/worktrees/forged/.git", f"gitdir: {roba.project}/.git/worktrees/task")
    assert state(inside) == "untrusted"
    assert roba("trust").ok
    assert state(inside) == "trusted"
    others = (beside, ".claude/worktrees/clone", ".claude/worktrees/forged")
    assert set(map(state, others)) == {"untrusted"}
    roba("trust", "--revoke", cwd=inside).fails(64, "still trusts")
