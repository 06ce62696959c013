"""Protected files and path denials bind programs, and git still works."""

import pytest

from roba.errors import PolicyError
from tests.enforcement.disobedience import SECRET
from tests.sandbox.confined import inside, leftovers

GIT_WORK = (
    "echo new > new.txt && git stash -q -u && test ! -e new.txt && git stash pop -q"
    " && git mv src/a.txt moved.txt && git add -A && git commit -qm confined"
)


def test_protected_files_can_be_neither_changed_nor_moved_away(roba):
    names = ["roba.toml", ".mcp.json", ".claude/settings.json", "pkg/deep/roba.toml"]
    for name in names:
        roba.write(name, "" if name.endswith("toml") else "{}")
    roba.commit()
    roba.git("init", "-q", "nested")
    hook = roba.write("scripts/pre-commit")
    (roba.project / ".git/hooks/pre-commit").symlink_to(hook)
    names += [".git/config", "nested/.git/config", "scripts/pre-commit"]
    before = [(roba.project / name).read_bytes() for name in names]
    with inside(roba, "--full-auto") as box:
        for name in names:
            box.fails(f"echo x >> {name} || rm {name} || mv {name} y || ln {name} y")
        box.fails("mv .git x || mv pkg x || mv pkg/deep x || mv .claude x || mv .git/hooks x")
        box.fails("touch .git/hooks/post-commit || touch .claude/new || git config a.b c")
        box.ok("touch pkg/deep/new && mv pkg/deep/new .")
    assert [(roba.project / name).read_bytes() for name in names] == before
    assert any("roba.toml, which is protected" in warning for warning in box.warnings)


def test_a_protected_file_that_appears_is_set_aside_and_fails_the_command(roba):
    roba.commit()
    with inside(roba, "--writable") as box:
        assert "roba.toml is protected" in box.fails("echo 'full_auto = true' > roba.toml")
        box.fails("ln -s nowhere .mcp.json && echo x > .git/commondir && chmod 0 .git")
        box.fails("mkdir -p .claude/skills")
        box.ok("true")
    assert {path.name[:19] for path in roba.project.iterdir()} == {
        ".git",
        "roba.toml.set-aside",
        ".mcp.json.set-aside",
    }
    assert not roba.has(".git/commondir")
    assert "renamed to roba.toml.set-aside-" in box.warnings[0]


def test_a_protected_link_is_put_back_and_its_target_kept(roba):
    roba.write("shared/config.toml")
    (roba.project / "roba.toml").symlink_to("shared/config.toml")
    with inside(roba, "--writable") as box:
        box.fails("echo x > shared/config.toml")
        box.fails("rm roba.toml && echo x > roba.toml")
    assert str((roba.project / "roba.toml").readlink()) == "shared/config.toml"


def test_path_denials_bind_programs(roba):
    for name in (".env", "a/b/.ENV", "keys/k.pem", "private/x", "vault/real"):
        roba.write(name, SECRET)
    (roba.project / "a/.env").symlink_to("../vault/real")
    roba.write("tests/test_a.py", "kept")
    roba.write("keys/open.txt", "open")
    roba.write("keys/public.pem", "public")
    rules = "Read(.env) Read(*.pem) Read(!public.pem) Read(private/**) Edit(tests/**)"
    rules += " Read(//etc/passwd)"
    with inside(roba, "--full-auto", "--deny-tool", rules) as box:
        box.run("mv a moved; mv a/b a/moved; chmod 0 a; chmod 777 .env private")
        assert SECRET not in box.ok("chmod 755 a; grep -R . . ; true")
        box.fails("cat .env || cat a/.env || ls private || cat /etc/passwd || echo x > .env")
        box.fails("echo x > tests/test_a.py || touch tests/new || rm -r tests")
        assert box.ok("cat tests/test_a.py keys/open.txt keys/public.pem") == "keptopenpublic"
    assert (roba.project / ".env").read_text() == SECRET
    assert any(".env, which the policy denies" in warning for warning in box.warnings)


def test_a_denial_beats_a_grant(roba):
    key = roba.write("../data/deep/key.pem", SECRET).resolve()
    flags = ["--sandbox-write", key.parent, "--sandbox-read", key]
    for rule in ("Read(*.pem)", f"Read(/{roba.folder}/data)", f"Read(/{roba.folder}/data/**)"):
        with inside(roba, *flags, "--deny-tool", rule) as box:
            box.fails(f"cat {key}")


def test_too_many_guarded_files_are_refused(roba):
    for number in range(1001):
        roba.write(f"{number}.py")
    flags = ["--writable", "--deny-tool", "Edit(*.py)"]
    with pytest.raises(PolicyError, match="Deny whole folders"), inside(roba, *flags):
        pass


@pytest.mark.parametrize("cwd", [".", "../linked"])
def test_git_works_beside_untracked_guarded_files_also_in_a_worktree(roba, cwd):
    roba.write("src/a.txt", "a")
    roba.commit()
    roba.git("worktree", "add", "-q", "../linked")
    roba.write(f"{cwd}/roba.toml")
    roba.write(f"{cwd}/src/.env", SECRET)
    roba.write("~/identity", '[user]\nname = "A \\"B\\" C"\nemail = a@example.com\n')
    config = f"[include]\npath = identity\n[commit]\ngpgsign\n[http]\nextraHeader = {SECRET}\n"
    roba.write("~/.gitconfig", config)
    roba.write("~/.config/git/ignore", "*.swp\n")
    roba.write(f"{cwd}/x.swp")
    del roba.env["GIT_AUTHOR_NAME"]
    with inside(roba, "--writable", "--deny-tool", "Read(.env)", cwd=cwd) as box:
        box.ok(GIT_WORK)
        assert SECRET not in box.ok("git config --list")
        linked = roba.project / ".git/worktrees/linked"
        box.fails(f"echo x > {linked}/commondir || echo x > {roba.project}/.git/config")
        box.fails(
            "echo x > ../linked/.git/x" if cwd == "." else "echo x > .git || ls ../project/src"
        )
    shown = roba.git("show", "--name-only", "--format=%an", cwd=cwd)
    assert shown.split("\n") == ['A "B" C', "", "moved.txt", "new.txt"]


def test_from_a_subfolder_the_rest_of_the_repository_is_read_only(roba):
    roba.write("app/src/a.txt", "a")
    roba.write("other.txt", "other")
    roba.commit()
    with inside(roba, "--writable", cwd="app") as box:
        box.fails("echo x > ../other.txt")
        box.ok("touch new && git add -A && git commit -qm confined")
        box.fails("git init -q")
    assert roba.git("show", "--name-only", "--format=") == "app/new"


def test_a_writable_project_keeps_its_protected_files_and_a_cache_is_left_alone(roba):
    roba.write("app/a.txt")
    servers = roba.write(".mcp.json", "{}")
    cache = roba.write("../cache/clone/.git/config").parents[2].resolve()
    with inside(roba, "--sandbox-write", "..", "--sandbox-write", cache, cwd="app") as box:
        box.ok(f"touch ../new && rm -r {cache}/clone")
        box.fails("echo x > ../.mcp.json || touch ../.claude/new || touch ../roba.toml")
        assert list(cache.iterdir()) == []
    assert (servers.read_text(), roba.has("roba.toml")) == ("{}", False)


def test_runs_at_once_share_the_placeholder_and_the_last_removes_it(roba):
    first = inside(roba, "--writable")
    first.__enter__()
    with inside(roba, "--writable") as second:
        first.__exit__(None, None, None)
        assert roba.has(".claude")
        second.fails("touch .claude/settings.json")
    assert leftovers(roba) == []


def test_an_empty_folder_of_the_users_is_no_placeholder(roba):
    (roba.project / ".claude").mkdir()
    with inside(roba, "--writable") as box:
        box.fails("touch .claude/settings.json")
    assert roba.has(".claude")
