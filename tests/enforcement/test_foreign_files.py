"""Archives, plain folders, and what an untrusted clone may name."""

import os
import shutil

import pytest

from roba.system.git import GitError, git
from tests.support.config import call_of, prompt_of
from tests.support.sandbox import hook


def config_of(roba, cwd="."):
    return call_of(roba, cwd=cwd)[0]


def blocked(roba, cwd="."):
    return [widening.key for widening in config_of(roba, cwd).blocked]


def repack(roba, kind):
    archive = shutil.make_archive(roba.folder / "archive", kind, roba.project)
    shutil.rmtree(roba.project)
    roba.project.mkdir()
    if kind == "zip":
        shutil.unpack_archive(archive, roba.project)
    else:
        assert roba.run(["tar", "-xf", archive]).ok


def test_a_plain_folder_runs_nothing_until_it_is_trusted(roba, model):
    roba.distrust()
    assert "trust" not in roba("go").ok.err
    roba.write("CLAUDE.md", "Speak like a pirate.")
    roba.write(".claude/settings.json", hook("SessionStart", "touch hooked"))
    assert "left out: hooks" in roba("go").ok.err
    assert "pirate" in str(model.requests[-1].body)
    roba.write("roba.toml", 'setup = ["touch prepared"]')
    roba("go").fails(77, "`setup`", "roba trust")
    assert not roba.has("hooked")
    assert not roba.has("prepared")
    assert roba("trust").ok
    assert roba("go").ok
    assert roba.has("hooked")
    assert roba.has("prepared")
    roba.write("src/a")
    assert config_of(roba, "src").trust.state == "trusted"
    roba.write("download/roba.toml", "full_auto = true")
    assert "full_auto" in blocked(roba, "download")


@pytest.mark.parametrize("has_dotfiles", [False, True])
def test_the_home_folder_is_the_users_own_and_a_download_in_it_is_not(roba, has_dotfiles):
    roba.distrust()
    roba.write("~/roba.toml", "writable = true")
    download = roba.write("~/download/roba.toml", 'setup = ["id"]').parent
    if has_dotfiles:
        roba.git("init", "--quiet", cwd=roba.home)
    assert config_of(roba, roba.home).trust.state == "own"
    assert roba("trust", cwd=roba.home).ok
    assert blocked(roba, download) == ["setup"]


@pytest.mark.parametrize("kind", ["tar", "zip"])
@pytest.mark.parametrize("prepare", ["commit", "become_clone"])
def test_a_git_folder_from_an_archive_vouches_for_nothing(roba, kind, prepare):
    roba.write("a")
    getattr(roba, prepare)()
    roba.write("roba.toml", 'setup = ["id"]')
    assert blocked(roba) == []
    roba.git("config", "core.fsmonitor", "touch monitored; false")
    repack(roba, kind)
    assert blocked(roba) == ["setup", "core.fsmonitor"]
    (roba.project / "roba.toml").unlink()
    roba("--git-status", "go").fails(77, "core.fsmonitor")
    assert "touch monitored" in roba("trust").ok.err
    assert not roba.has("monitored")
    assert blocked(roba) == []


def test_a_repository_nested_in_an_archive_runs_no_command(roba):
    roba.distrust()
    roba.write("roba.toml", 'attach = ["lib/*"]')
    roba.write("lib/a")
    assert blocked(roba) == []
    assert roba.shell("cd lib; git init -q; git add a; git commit -qm a").ok
    assert blocked(roba) == ["attach"]
    roba.write("roba.toml")
    roba.commit()
    roba.git("config", "filter.a.clean", "id", cwd="lib")
    repack(roba, "tar")
    assert blocked(roba) == ["filter.a.clean"]


def test_a_clone_names_only_files_that_git_tracks(roba):
    roba.write(".gitignore", "*.local.txt\nprivate/\n")
    roba.write("docs/a.txt", "public")
    roba.write("roba.toml")
    (roba.project / "links").mkdir()
    (roba.project / "links/file").symlink_to("../docs/my.local.txt")
    (roba.project / "links/folder").symlink_to("../private")
    (roba.project / "good").symlink_to("docs/a.txt")
    roba.become_clone()
    for name in ("docs/my.local.txt", "private/a.txt", "draft.md"):
        roba.write(name, "mine")
    refused = [
        'prepend = ["docs/my.local.txt"]', 'append = ["draft.md"]', 'attach = ["dr*"]',
        'attach = ["private/*"]', 'attach = ["links/f*"]', 'attach = ["links/folder/*"]',
        'prepend = ["links/file"]', 'json_schema = "draft.md"', 'rates_file = "draft.md"',
    ]  # fmt: skip
    for line in refused:
        roba.write("roba.toml", line)
        assert blocked(roba) == line.split()[:1], line
    for line in ('prepend = ["good"]', 'attach = ["docs/*"]', 'attach = ["**/*.txt"]'):
        roba.write("roba.toml", line)
        assert blocked(roba) == [], line
        assert "public" in (prompt := prompt_of(roba, "go"))
        assert "mine" not in prompt


def test_a_clones_instructions_and_agent_reach_no_untracked_file(roba, model):
    roba.write("CLAUDE.md", "@docs.md @a.txt")
    roba.write("docs.md", "tracked-words @b.txt")
    for name, target in {"rules/r.md": "c.txt", "agents/helper.md": "d.txt"}.items():
        (link := roba.project / ".claude" / name).parent.mkdir(parents=True)
        link.symlink_to(f"../../{target}")
    roba.become_clone()
    for name in "abcd":
        roba.write(f"{name}.txt", "private-words")
    roba.write("CLAUDE.local.md", "@e.txt")
    roba.write("e.txt", "chosen-words")
    assert "only files that git tracks" in roba("go").ok.err
    assert roba("--agent", "helper", "go").code != 0
    sent = str([request.body for request in model.requests])
    assert ("tracked-words" in sent, "chosen-words" in sent) == (True, True)
    assert "private-words" not in sent


def test_roba_refuses_a_folder_that_poses_as_a_bare_repository(roba):
    roba.write("lib/HEAD", "ref: refs/heads/main\n")
    settings = "repositoryformatversion = 0\nworktree = .\nfsmonitor = touch ran; false"
    roba.write("lib/config", f"[core]\n{settings}\n")
    for name in ("objects", "refs", "src"):
        roba.write(f"lib/{name}/keep")
    roba.become_clone()
    # This stands for a git from before `safe.bareRepository`.
    roba.program("git", f'exec {shutil.which("git")} $(echo "$@" | sed s/=explicit/=all/)')
    for folder in ("lib", "lib/src"):
        with pytest.raises(GitError, match="change to a checkout"):
            git(roba.project / folder, "status", environ=roba.env)
        roba("--git-status", "go", cwd=folder).fails(77, "core.fsmonitor")
        assert "bare repository" in roba("--dry-run", "--attach", f"{folder}/*", "go").ok.err
    assert not os.path.exists(roba.project / "lib/ran")
    assert git(roba.project / ".git", "rev-parse", "--git-dir", environ=roba.env) == ".\n"


def test_lint_and_policy_test_cover_each_tracked_file_below(roba):
    roba.write(
        "roba.toml", '[permission_set.base]\nallow = ["Bash(make)"]\nmust_allow = ["Bash(make)"]'
    )
    failing = '[permission_set.api]\nextends = "base"\nmust_deny = ["Bash(make)"]'
    roba.write("api/roba.toml", failing)
    roba.write("web/roba.toml", 'model = "haiku"')
    roba.commit()
    roba.write("scratch/roba.toml", "broken")
    tested, linted = roba("policy", "test"), roba("config", "lint", "--json")
    assert (tested.code, "1 passed, 1 failed" in tested.out) == (3, True)
    assert roba("policy", "test", "api").code == 3
    [finding] = linted.result["findings"]
    assert (linted.code, finding["file"]) == (1, str(roba.project / "api/roba.toml"))
    assert roba("policy", "test", cwd="web").ok
    assert roba("config", "lint", cwd="web").ok


def test_explain_says_that_the_sandbox_confines_a_worker(roba):
    roba.user_config('[profile.a]\nsandbox = true\n[profile.b]\nextends = "a"\nfull_auto = true')
    assert "unasked, within the sandbox" in roba("config", "explain").ok.out
    roba.user_config("[profile.b]\nfull_auto = true")
    assert "anywhere" in roba("config", "explain").ok.out
