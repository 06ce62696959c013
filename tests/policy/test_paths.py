import pytest

from tests.policy.asking import HOME, PROJECT, allows, ask, policy

WRITABLE = policy(writable=True, add_dir=["../library"])


@pytest.mark.parametrize("tool", ["Read", "Grep", "Edit", "Write"])
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a", True),
        ("src/../é b", True),
        (f"{PROJECT}/a", True),
        ("~/library/a", True),
        ("../a", False),
        ("../project2/a", False),
        ("src/../../a", False),
        ("~/a", False),
        ("~", False),
        (" /nowhere/a", False),
        ("\ufeff/nowhere/a", False),
        ("..\ufeff", False),
    ],
)
def test_file_tools_stay_in_the_working_folders(tool, path, expected):
    assert allows(WRITABLE, tool, path) == expected


@pytest.mark.parametrize(
    "pattern", ["../*", "/nowhere/**", "*/../../*", "~/*", "{/nowhere,a}/*", f"{PROJECT}*/a"]
)
def test_a_glob_cannot_lead_out(pattern):
    assert not allows(policy(), "Glob", pattern)


def test_a_glob_may_search_inside():
    assert allows(policy(), "Glob", "**/*.{py,md}", path="src")
    assert allows(policy(), "Glob", f"{PROJECT}/src/*")
    assert not allows(policy(), "Glob", "*", path="..")


def test_links_are_followed_to_where_they_lead(tmp_path):
    project = tmp_path / "project"
    (project / "src/deep").mkdir(parents=True)
    links = {"out": "..", "dangling": "../new", "in": "src/deep", "alias": ".env", "g": ".git"}
    for name, target in links.items():
        (project / name).symlink_to(target)
    linked = policy(deny=["Read(.env)"], cwd=project, writable=True)
    assert allows(linked, "Write", "in/a")
    for path in ("out/a", "dangling", "out/../a", "in/../../a", "alias", "g/config"):
        assert not allows(linked, "Write", path), path


@pytest.mark.parametrize(
    "path",
    [
        "roba.toml",
        "sub/ROBA.toml",
        ".git",
        ".git/hooks/pre-commit",
        "src/../.git/HEAD",
        ".claude/settings.local.json",
        ".claude/agents/a.md",
        ".mcp.json",
        ".claude/worktrees/w/roba.toml",
        ".claude/worktrees/w/.claude/settings.json",
    ],
)
def test_what_steers_later_runs_can_be_read_but_written_only_under_full_auto(path):
    assert allows(WRITABLE, "Read", path)
    assert ask(policy([f"Edit({path})"], writable=True), "Write", path).remedy == "--full-auto"
    assert allows(policy(full_auto=True), "Write", path)


@pytest.mark.parametrize("named", ["Caf\u00e9", "Cafe\u0301"])
@pytest.mark.parametrize("used", ["caf\u00e9", "CAFE\u0301"])
def test_another_spelling_of_a_path_is_protected_and_denied_too(named, used):
    guarded = WRITABLE._replace(protected=(PROJECT / named,))
    assert not allows(guarded, "Write", f"{used}/server.json")
    assert allows(guarded, "Write", f"{used}s/server.json")
    for pattern in (f"./{named}/**", f"**/{named}/*.txt", "caf?/**"):
        assert not allows(policy(deny=[f"Read({pattern})"]), "Read", f"{used}/a.txt")


@pytest.mark.parametrize(
    "path", [".gitignore", ".github/ci.yml", "my-roba.toml", ".claude/worktrees/w/a"]
)
def test_similar_names_are_not_protected(path):
    assert allows(WRITABLE, "Write", path)


@pytest.mark.parametrize(
    ("pattern", "inside", "beside"),
    [
        ("src/**", "src/a/b", "lib/src/a"),
        ("./src", "src/a", "src2/a"),
        ("/src/*.py", "src/a.py", "src/a.md"),
        ("*.md", "docs/a.md", "a.py"),
        ("~/project/a", "a", "b"),
        (f"/{PROJECT}/a", "a", "b"),
    ],
)
def test_a_patterned_allowance_covers_its_paths_alone(pattern, inside, beside):
    scoped = policy([f"Edit({pattern})"])
    assert allows(scoped, "Edit", inside)
    assert allows(scoped, "Write", inside)
    assert not allows(scoped, "Write", beside)


def test_a_patterned_allowance_adds_no_folder():
    assert ask(policy(["Read(~/notes/**)"]), "Read", "~/notes/a").remedy.startswith("--add-dir")


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        (".env", "sub/.env"),
        ("./.env", "sub/../.ENV"),
        (".env", "../library/.env"),
        ("keys/", "a/keys/b/c"),
        ("keys/**", "keys/a"),
        ("/keys", "keys/a"),
        ("*.[ch]", "a/b.c"),
        ("app/[id]/**", "app/[id]/a"),
        ("~/library/**", "../library/a"),
        (f"{HOME}/library/**", "../library/a"),
        (f"/{HOME}/library/a", "../library/a"),
    ],
)
def test_a_denial_of_reading_binds_every_file_tool(pattern, path):
    guarded = policy(deny=[f"Read({pattern})"], writable=True, add_dir=["../library"])
    for tool in ("Read", "Grep", "Edit", "Write"):
        assert ask(guarded, tool, path).reason.startswith(f"denied by Read({pattern})")
        assert allows(guarded, tool, "other")


def test_a_denial_of_writing_leaves_reading():
    guarded = policy(deny=["Edit(vendor/**)"], writable=True)
    assert allows(guarded, "Read", "vendor/a")
    assert not allows(guarded, "Write", "vendor/a")


def test_rules_move_into_a_worktree_and_the_checkout_closes():
    before = policy(["Edit(src/**)"], ["Read(/keys)", "Read(~/project/vault)"])
    moved = before._replace(checkout=PROJECT).in_worktree(PROJECT / ".claude/worktrees/w")
    assert allows(moved, "Write", "src/a")
    assert not allows(moved, "Write", "a")
    for path in ("keys/a", "vault/a", f"{PROJECT}/src/a"):
        assert not allows(moved, "Read", path), path


def test_an_exception_lifts_only_earlier_denials_of_its_own_list():
    own = policy(deny=["Read(.env*)", "Read(!.env.example)"])
    assert [allows(own, "Read", name) for name in ("a/.env.example", "a/.env")] == [True, False]
    denial, exception = own.deny
    elsewhere = exception._replace(source=exception.source._replace(layer="config"))
    for rules in ([denial, elsewhere], [exception, denial]):
        assert not allows(own._replace(deny=rules), "Read", ".env.example")
