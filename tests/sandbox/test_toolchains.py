"""Tools and caches in the home folder, laid out as their installers leave them."""

import sys

import pytest

from roba.sandbox.credentials import without_tokens
from roba.sandbox.hints import Ended, needs_credentials
from tests.sandbox.confined import MECHANISMS, by_default, inside, require_bubblewrap, use_mechanism
from tests.support.model import call, say

MOVED = {
    "~/.npmrc": "cache=${HOME}/moved/npm\nstore-dir=~/moved/pnpm\n",
    "~/.config/uv/uv.toml": 'cache-dir = "~/moved/uv"\n',
    "~/.config/go/env": "GOMODCACHE=~/moved/go\n",
    "~/.m2/settings.xml": "<settings>\n <localRepository>${user.home}/moved/m2</localRepository>",
}
USED = [
    *(f"moved/{name}/file" for name in ("npm", "pnpm", "uv", "go", "m2")),
    *(".local/share/uv/tools/.lock", ".local/state/mise/file", ".bun/install/cache/file"),
]
APPEND = "for file in " + " ".join(USED) + "; do test -s ~/$file && echo >> ~/$file || exit; done"


def furnish(roba):
    for name, text in MOVED.items():
        roba.write(name, text)
    for name in (*USED, ".local/share/uv/tools/ruff/bin/ruff"):
        roba.write(f"~/{name}", "old")
    for name in ("Cargo.toml", "Cargo.lock", "pnpm-lock.yaml", "crates/a/.yarnrc.yml"):
        roba.write(name, "old")
    roba.write(".npmrc", f"cache={roba.home}/notes")
    roba.write("~/notes/file")
    roba.commit()


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_by_default_tools_write_their_caches_and_the_workspaces_build(roba, mechanism):
    use_mechanism(roba, mechanism)
    furnish(roba)
    with by_default(roba, cwd="crates/a") as box:
        box.ok(f"{APPEND}; touch ~/.yarn/berry/new ../../target/new && echo >> ../../Cargo.lock")
        assert box.ok("echo $npm_config_store_dir").strip() == str(roba.home / "moved/pnpm")
        for path in ("~/.local/share/uv/tools/ruff/bin/ruff", "~/notes/file"):
            box.fails(f"echo >> {path}")
    assert roba.has("target/new")


def test_a_sandbox_uses_the_caches_and_the_workspaces_build_and_changes_none(roba):
    furnish(roba)
    with inside(roba, "--writable", cwd="crates/a") as box:
        box.ok(f"{APPEND}; touch ../../target/new")
        box.fails("cat ~/notes/file || echo >> ../../Cargo.lock")
    assert {(roba.home / name).read_text() for name in USED} == {"old"}
    assert not roba.has("target/new")


@pytest.mark.parametrize("level", [by_default, lambda roba: inside(roba, "--writable")])
@pytest.mark.parametrize("hooks", [".husky", "node_modules/scripts/husky"])
@pytest.mark.skipif(sys.platform != "linux", reason="only a mount can stand in for a folder")
def test_an_install_may_set_up_husky_again(roba, level, hooks):
    require_bubblewrap()
    helper = roba.write(f"{hooks}/_/husky.sh", "old")
    roba.commit()
    roba.git("config", "core.hooksPath", hooks)
    with level(roba) as box:
        box.ok(f"echo new > {hooks}/_/husky.sh && rm -rf node_modules")
    assert hooks != ".husky" or helper.read_text() == "old"


def test_a_first_install_may_bring_the_hooks_that_a_package_keeps(roba):
    roba.commit()
    roba.git("config", "core.hooksPath", "node_modules/scripts/husky")
    with inside(roba, "--writable") as box:
        box.ok("mkdir -p node_modules/scripts/husky && touch node_modules/scripts/husky/pre-commit")


@pytest.mark.parametrize("flags", [["--allow-tool", "Bash"], ["--full-auto", "--sandbox"]])
def test_a_worktree_finds_the_checkouts_packages_and_cannot_change_them(roba, model, flags):
    require_bubblewrap()
    roba.write(".gitignore", "node_modules")
    roba.commit()
    package = roba.write("node_modules/a/index.js", "the package")
    uses = "mkdir -p .vite-temp && touch .vite-temp/config && cat a/index.js; echo >> a/index.js"
    model.script(call("Bash", command=f"(cd ../../../node_modules && {uses})"), say("done"))
    assert roba(*flags, "-w", "-p", "go").ok
    assert ("the package" in model.last, package.read_text()) == (True, "the package")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("//r.example/:_authToken=SECRET\nalways-auth=true\n", "always-auth=true\n"),
        ('npmAuthToken: "SECRET"\n  npmAuthIdent: a:SECRET\nnodeLinker: pnp', "nodeLinker: pnp"),
        ('"//r.example/:_authToken" "SECRET"\n', ""),
        ('registry = { url = "u", token = "SECRET" }', 'registry = { url = "u", token = "" }'),
        ("<a><servers>\n<id>SECRET</id></servers><password>SECRET</password></a>", "<a></a>"),
        ("https://token:SECRET@r.example/simple", "https://r.example/simple"),
        ('_authToken = ${TOKEN}\nnpmAuthToken: "${TOKEN}"', None),
    ],
)
def test_a_copy_of_settings_has_no_token(text, kept):
    assert without_tokens(text) == (text if kept is None else kept)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("open /home/a/.config/gh/hosts.yml: permission denied", True),
        ("git@example.com: Permission denied (publickey).", True),
        ("go install x: mkdir /home/a/go/bin/: permission denied", False),
    ],
)
def test_a_refused_write_is_not_taken_for_a_missing_credential(tmp_path, output, expected):
    assert needs_credentials(Ended("tool", tmp_path, True, output)) == expected
