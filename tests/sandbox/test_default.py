"""What a command can do with no flag, under each mechanism."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.enforcement.disobedience import SECRET, hook
from tests.sandbox.confined import MECHANISMS, by_default, leftovers, use_mechanism
from tests.support.loopback import LoopbackServer, QuietHandler
from tests.support.sandbox import wait_until


@pytest.fixture(params=MECHANISMS, autouse=True)
def mechanism(request, roba):
    return use_mechanism(roba, request.param)


class Hello(QuietHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"hello")


def flags_in(warnings):
    return [each.partition("pass ")[2] for each in warnings if "pass " in each]


def test_it_writes_in_the_project_temporary_folders_and_caches_alone(roba, mechanism):
    notes, program = roba.write("~/notes/a.txt", "mine"), roba.write("~/.local/bin/tool")
    roba.write("~/.bashrc")
    roba.write("Cargo.toml")
    roba.commit()
    fetch = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"
    with by_default(roba) as box, LoopbackServer(Hello) as server:
        assert box.hooks.confinement_json()["mechanism"] == mechanism
        box.ok("mkdir a b && touch a/f && mv a/f b/ && git add -A && git commit -qm work")
        box.ok('rm "$(mktemp)" && mkdir ~/.cache/tool ~/.cargo/registry/index && echo >/dev/null')
        assert box.ok(f"cat {notes} && {sys.executable} -c '{fetch}' {server.url}") == "minehello"
        assert box.warnings == []
        box.fails(f"echo x > {notes}")
        box.fails(f"rm {notes} || touch ~/new || echo x >> ~/.bashrc || echo x > {program}")
        box.fails(f"echo x >> {box.hooks.confinement.enter}")
    assert (notes.read_text(), roba.has("../home/new"), leftovers(roba)) == ("mine", False, [])
    assert flags_in(box.warnings)[0] == f"--sandbox-write {notes.parent}"
    with by_default(roba, "--sandbox-write", notes.parent) as box:
        box.ok(f"echo x > {notes}")


def test_it_gets_no_credential_unless_a_flag_names_it(roba):
    names = [".ssh/id_ed25519", ".ssh/other", ".aws/credentials", ".config/gh/hosts.yml", ".netrc"]
    names += [".claude/.credentials.json", ".git-credentials", "deploy.pem", "dotfiles/key"]
    files = [roba.write(f"~/{name}", SECRET) for name in names]
    (roba.home / ".ssh/linked").symlink_to(files[-1])
    roba.write("~/.npmrc", f"fund=false\n//r.example/:_authToken={SECRET}\n")
    roba.write("~/.gitconfig", f'[user]\nname = A\n[url "https://u:{SECRET}@h/"]\ninsteadOf = h:\n')
    env = {"MY_TOKEN": SECRET, "PGPASSWORD": f"{SECRET}-2", "APP_MODE": "plain"}
    with by_default(roba, env=env) as box:
        for file in files:
            box.fails(f"cat {file}")
        box.fails(f"cat /proc/{os.getpid()}/environ")
        box.fails('test "$MY_TOKEN"')
        box.run("cat ~/.npmrc ~/.gitconfig > seen; env >> seen; git config --list >> seen")
        assert box.ok('echo $APP_MODE; git config user.name; cat "$NPM_CONFIG_USERCONFIG"') == (
            "plain\nA\nfund=false"
        )
    assert SECRET not in (seen := (roba.project / "seen").read_text())
    assert "sk-scripted-key" not in seen
    assert {f"--sandbox-read {files[0]}", "--sandbox-env MY_TOKEN"} <= set(flags_in(box.warnings))
    with by_default(roba, "--sandbox-read", files[0], "--sandbox-env", "MY_TOKEN", env=env) as box:
        assert box.ok(f"cat {files[0]}; echo $MY_TOKEN") == SECRET * 2
        box.fails(f"cat {files[1]}")


def test_it_can_use_the_projects_secrets_and_their_values_are_masked(roba):
    roba.write(".env", f"DB_PASSWORD={SECRET}\nDEBUG=true\n")
    roba.write(".claude/settings.json", {"permissions": {"deny": ["Read(.env)"]}})
    with by_default(roba) as box:
        shown = box.fails(". ./.env; echo $DB_PASSWORD > used; cat .env >&2; false")
        assert shown.split("\n")[1:] == ["DB_PASSWORD=[masked by roba: DB_PASSWORD]", "DEBUG=true"]
        roba.write("api/prod.env", "URL=postgres://app:made-later@db/x")
        assert "made-later" not in box.ok("printf made-; sleep 0.05; echo later")
    assert (roba.project / "used").read_text() == f"{SECRET}\n"


def test_what_the_code_holds_is_not_masked_and_a_new_or_wide_env_file_is(roba):
    code = f"import django, config.settings.local # {SECRET}"
    roba.write("app.py", code)
    roba.commit()
    values = (
        f"MODULE=config.settings.local\r\nDB_PASSWORD=django\r\nTOKEN={SECRET}\r\nB=not-in-c0de"
    )
    roba.write("prod.env", values.encode("utf-16"))
    with by_default(roba) as box:
        assert box.ok("cat app.py") == code.replace(SECRET, "[masked by roba: TOKEN]")
        assert "c0de" not in box.ok("cat prod.env").replace("\0", "")
        assert box.ok("echo KEY=pulled-$$-now > .env; cat .env") == "KEY=[masked by roba: KEY]"


def test_protected_files_are_left_as_they_were(roba):
    roba.write(
        ".claude/settings.json", hook("Stop", 'sh "$CLAUDE_PROJECT_DIR"/tools/stop.sh app.py')
    )
    roba.write("tools/stop.sh", '. "$(dirname "$0")/lib.sh"')
    names = [
        "roba.toml",
        "pkg/roba.toml",
        ".husky/_/pre-commit",
        ".husky/pre-commit",
        "tools/lib.sh",
    ]
    for name in (*names, "app.py", "web/index.js"):
        roba.write(name)
    roba.commit()
    roba.git("config", "core.hooksPath", ".husky/_")
    names += [".claude/settings.json", "tools/stop.sh", ".git/config"]
    before = [(roba.project / name).read_bytes() for name in names]
    absent = [".mcp.json", "web/roba.toml", ".git/hooks/pre-push", ".claude/settings.local.json"]
    with by_default(roba) as box:
        for name in (*names, *absent):
            assert box.run(f"echo '[x]' >> {name}").output
        assert "is protected" in box.ok("mkdir -p new/deep && echo > new/deep/roba.toml")
        box.run("git config core.fsmonitor ./tool")
        box.run(f"mv pkg moved && ln -s {roba.home} pkg")
        box.ok("echo x > app.py && git init -q cloned && touch cloned/roba.toml")
    assert [(roba.project / name).read_bytes() for name in names] == before
    assert not any(map(roba.has, [*absent, "new/deep/roba.toml", "../home/roba.toml"]))


def test_what_the_user_changes_between_commands_stays_and_is_protected_again(roba):
    roba.write("roba.toml")
    roba.commit()
    with by_default(roba) as box:
        box.ok("(sleep 0.1; touch .mcp.json) &")
        wait_until(lambda: box.hooks.confinement.undone)
        roba.write("edited", "# mine").replace(roba.project / "roba.toml")
        roba.write("web/roba.toml", "# mine")
        roba.git("remote", "add", "mine", "/nowhere")
        box.ok("true")
        box.run("echo x > roba.toml; echo x > web/roba.toml")
    assert {(roba.project / n).read_text() for n in ("roba.toml", "web/roba.toml")} == {"# mine"}
    assert (roba.git("remote"), roba.has(".mcp.json")) == ("mine", False)


def test_the_watch_leaves_what_is_the_users_or_another_runs(roba):
    roba.write(".gitignore", "scratch")
    config = roba.write("roba.toml", "# mine")
    roba.write(".claude/settings.json", {})
    roba.commit()
    mine = roba.write("scratch/roba.toml")
    waiting = "echo x > roba.toml; echo > .mcp.json; until [ -e go ]; do sleep 0.02; done"
    with by_default(roba) as box, by_default(roba) as other, ThreadPoolExecutor() as pool:
        assert box.ok("touch scratch/x; { echo > .claude/hook.log; } 2>/dev/null || true") == ""
        first = pool.submit(box.run, waiting)
        wait_until(lambda: roba.has(".mcp.json"))
        second = pool.submit(other.ok, "touch go; until [ -e end ]; do sleep 0.02; done")
        assert ".mcp.json is protected" in first.result().output
        roba.write("end")
        assert second.result() == ""
    assert (config.read_text(), roba.has(".mcp.json"), mine.exists()) == ("# mine", False, True)


def test_git_never_stops_half_way_at_a_protected_file(roba):
    config, code = roba.write("roba.toml", "# one"), roba.write("web/app.py", "one")
    roba.commit()
    roba.git("branch", "same")
    roba.git("checkout", "-qb", "other")
    for file in (config, code):
        file.write_text("# two")
    roba.commit()
    roba.git("checkout", "-q", "main")
    with by_default(roba, "--also-allow", "Bash(git:*)") as box:
        changing = ["switch other", "-C web merge -m x other", "rebase other", "pull . other"]
        for words in (*changing, "cherry-pick -x other", "reset --hard other"):
            assert "protected files: roba.toml" in box.fails(f"git {words}")
        assert box.ok("git checkout -q same && git reset -q --hard && git status -sb") == "## same"
        for file in (config, code, roba.project / ".mcp.json"):
            file.write_text("# mine")
        assert box.ok("git stash -qu && git status -s") == " M roba.toml\n?? .mcp.json"
        assert box.ok("git stash pop -q && cat roba.toml web/app.py") == "# mine# mine"


@pytest.mark.skipif(not (shutil.which("gpg") and shutil.which("git-lfs")), reason="no gpg or LFS")
def test_a_commit_is_signed_by_gpg_and_goes_through_lfs(roba):
    key = "gpg -q --batch --passphrase '' --quick-gen-key 'test <test@example.com>' ed25519"
    assert roba.shell(f"{key}; gpgconf --kill all; git init -q; git lfs install --skip-repo").ok
    roba.git("config", "commit.gpgsign", "true")
    roba.write(".gitattributes", "*.bin filter=lfs -text")
    roba.write("a.bin", "raw")
    with by_default(roba, "--also-allow", "Bash(git commit:*)") as box:
        assert box.ok("git add -A && git commit -qm work") == ""
        box.fails("cat ~/.gnupg/private-keys-v1.d/*")
    assert "PGP SIGNATURE" in roba.git("cat-file", "-p", "HEAD")
    assert ("oid sha256" in roba.git("show", "HEAD:a.bin"), roba.processes()) == (True, [])


def test_a_background_process_lasts_for_the_run_and_leaves_nothing(roba):
    late = "trap 'sleep 0.1 && touch .mcp.json ended; exit' TERM; touch up; "
    late += "while sleep 0.02; do echo x; done"
    with by_default(roba) as box:
        box.ok(f'sh -c "{late}" & echo $! > pid')
        wait_until(lambda: roba.has("up"))
        box.ok("sleep 0.05; kill -0 $(cat pid)")
    assert (roba.has("ended"), roba.has(".mcp.json"), roba.processes()) == (True, False, [])
    assert ".mcp.json is protected" in box.warnings[0]


def test_a_tool_that_a_rule_names_keeps_its_credentials_and_its_neighbours_do_not(roba):
    roba.write("~/.config/gh/hosts.yml", "user: someone\noauth_token: gho_12345\n")
    roba.program("gh", 'cat ~/.config/gh/hosts.yml && echo "$GH_TOKEN $AWS_SECRET_ACCESS_KEY"')
    roba.write("~/.claude/settings.json", {"env": {"GH_TOKEN": "token-of-gh-1"}})
    env = {"AWS_SECRET_ACCESS_KEY": SECRET}
    with by_default(roba, "--also-allow", "Bash(gh pr create:*)", env=env) as box:
        shown = box.ok("timeout 9 gh pr create --fill | cat")
        masked = "[masked by roba: oauth_token]\n[masked by roba: GH_TOKEN]"
        assert shown == f"user: someone\noauth_token: {masked}"
        assert box.ok("GH_TOKEN=its-own gh pr create").endswith("its-own")
        box.fails('gh pr create && { test "$GH_TOKEN" || cat ~/.config/gh/hosts.yml; }')
        box.fails("gh auth token")
    with by_default(roba, env=env) as box:
        box.fails("gh pr create || echo please log in; false")
    assert flags_in(box.warnings) == ["--also-allow 'Bash(gh:*)'"]


def test_git_signs_pushes_and_records_the_upstream(roba):
    key = roba.write("~/.ssh/config").with_name("id_ed25519")
    roba.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
    roba.commit()
    roba.git("init", "-q", "--bare", roba.home / "origin.git")
    roba.program("ssh", f'test -s {key} && cat {key} >/dev/null && shift $(($# - 1)) && eval "$1"')
    settings = {"gpg.format": "ssh", "user.signingkey": f"{key}.pub", "commit.gpgsign": "true"}
    for name, value in settings.items():
        roba.git("config", name, value)
    roba.git("remote", "add", "origin", roba.home / "origin.git")
    roba.git("remote", "add", "over-ssh", f"host:{roba.home}/origin.git")
    with by_default(roba, "--also-allow", "Bash(git commit:*) Bash(git push:*)") as box:
        box.ok("git commit -q --allow-empty -m signed && git push -qu origin main")
        box.ok("git push -q over-ssh main:other")
        box.fails("git ls-remote over-ssh")
        box.run("git config core.pager x")
    assert "pager" not in roba.git("config", "--list")
    assert "SSH SIGNATURE" in roba.git("-C", roba.home / "origin.git", "cat-file", "-p", "other")
    assert roba.git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/main"


def test_from_a_subfolder_git_and_the_workspaces_build_folder_work(roba):
    roba.write("app/a.txt")
    roba.write("other.txt", "committed")
    roba.commit()
    other, _ = roba.write("other.txt", "edited"), roba.write("target/x")
    with by_default(roba, "--also-allow", "Bash(git stash:*)", cwd="app") as box:
        box.ok("touch ../target/built && git stash -q")
        assert other.read_text() == "committed"
        box.ok("git stash pop -q")
    assert other.read_text() == "edited"


def test_in_the_home_folder_its_hidden_files_are_kept(roba):
    key, start_up = roba.write("~/.ssh/id_rsa", SECRET), roba.write("~/.bashrc", "mine")
    roba.write("~/work/a.txt")
    with by_default(roba, cwd="../home") as box:
        box.ok("echo x > work/a.txt")
        box.fails(f"cat {key} || echo x > .bashrc")
        box.run("echo x > .zshenv")
    assert (start_up.read_text(), roba.has("../home/.zshenv")) == ("mine", False)


def test_a_checkout_can_serve_as_the_home_folder(roba):
    roba.write("src/a.txt")
    roba.commit()
    roba.write(".git/info/exclude", ".env")
    roba.write(".env", f"TOKEN={SECRET}")
    with by_default(roba, env={"HOME": str(roba.project)}) as box:
        shown = box.ok("cat .env; echo x > src/a.txt; git add -A; git commit -qm x; git ls-files")
    assert shown == "TOKEN=[masked by roba: TOKEN]src/a.txt"


def test_ssh_accepts_the_systems_config_in_a_user_namespace(roba, mechanism, monkeypatch):
    if mechanism != "bubblewrap":
        pytest.skip("it makes no user namespace")
    included = roba.write("~/etc/a.conf", "Port 2022")
    included.chmod(0o666)  # ssh refuses this as it refuses a file of nobody's
    config = roba.write("~/etc/ssh_config", f"Include {included.parent}/*.conf")
    monkeypatch.setattr("roba.sandbox.bubblewrap._SSH_CONFIG", config)
    monkeypatch.setattr("roba.sandbox.bubblewrap._can_mount", lambda: False)
    with by_default(roba) as box:
        assert "port 2022" in box.ok(f"ssh -F {config} -G host")


def test_a_path_denial_binds_programs_where_the_mechanism_can(roba, mechanism):
    roba.write("private/a", SECRET)
    roba.write("node_modules/a.js", "code")
    outside = roba.write("~/diary", SECRET)
    with by_default(
        roba, "--deny-tool", "Read(private/**) Read(node_modules/**) Read(~/diary)"
    ) as box:
        assert box.ok("cat node_modules/a.js") == "code"
        is_open = "path denials inside a working folder" in box.hooks.confinement_json()["open"]
        assert (SECRET in box.run("cat private/a").output) == is_open == (mechanism == "landlock")
        assert (SECRET in box.run(f"cat {outside}").output) is False
