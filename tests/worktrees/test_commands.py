"""The commands of `roba worktree list` lose nothing, in generated repositories."""

import os
import random
from pathlib import Path

import pytest

from roba.policy.secret_names import is_secret_name
from roba.worktrees.advice import advise
from roba.worktrees.commands import Repository

SEEDS = range(int(os.environ.get("TEST_SEEDS", "10")))
PRELUDE = r"""
    n=0
    put() { mkdir -p "$(dirname -- "$1")"; echo "content $((n += 1))" > "$1"; }
    save() { git add -A; git commit -qm "commit $((n += 1))"; }
    clash() {
        git switch -qc "other$((n += 1))"; put shared; save; git switch -q - || git switch -qd -
        put shared; save; other=@{-1}
    }
    git init -qb main seed; cd seed
    printf '%s\n' '*.local' .claude/ > .gitignore; put shared; put dir/kept; put doomed; save; cd ..
"""
LAYOUTS = [
    "mv seed repo; cd repo",
    "git clone -q seed repo; cd repo; put unpushed; save",
    "git clone -q --bare seed bare; git -C bare worktree add -q ../repo main; cd repo; put u; save",
    "mkdir top; git clone -q --bare seed top/.bare; echo 'gitdir: .bare' > top/.git;"
    "git -C top worktree add -q ../repo main; cd repo",
]
CREATIONS = [
    'git worktree add -q --lock -b worktree-{0} .claude/worktrees/{0}; cd ".claude/worktrees/{0}"',
    "git worktree add -q -b worktree-{0} .claude/worktrees/{0}; cd .claude/worktrees/{0}",
    'git worktree add -q -b {0} "../it\'s {0}"; cd "../it\'s {0}"',
    "git worktree add -q --detach $'../line\\n\\nbreak{0}'; cd $'../line\\n\\nbreak{0}'",
]
COMMITS = [
    "put new{0}; save",
    "put shared; save",
    "put new{0}; save; git switch -q --detach; put more{0}; save",
    "git switch -qc side{0}; put side{0}; save",
    "put settings.local; git add -f settings.local; save",
    "put stashed{0}; git stash -qu",
]
LEFTOVERS = [
    "put shared",
    "put dir/new{0}; put $'-odd *[\\xff\\t'{0}; put ':{0}'; rm doomed",
    "put staged{0}; git add staged{0}; put .env",
    "rm -r dir; put dir; rm doomed; put doomed/inner",
    "put settings.local",
    "git update-index --assume-unchanged shared; put shared",
    "git init -q inner; put inner/file",
    "clash; git merge -q $other || true",
    "clash; git rebase -q $other || true",
    "put shared; git stash -q; put shared; save; git stash pop -q || true",
    "for i in $(seq 60); do put many{0}/$i; done; put .env",
    'rm -rf "$PWD"',
]
IN_THE_CHECKOUT = [
    "true",
    "put shared; save",
    "put settings.local; put notes; put dir/kept",
    "git switch -qc elsewhere; put elsewhere; save",
    "git switch -q --detach; put detached; save",
    "clash; git merge -q $other || put shared",
]


def generate(seed):
    chance = random.Random(seed)
    lines = [PRELUDE, LAYOUTS[seed % len(LAYOUTS)], "repo=$PWD"]
    for name in ("a", "b", "c"):
        lines += ['cd "$repo"', chance.choice(["true", "true", f"git switch -qc for-{name}"])]
        steps = chance.sample(COMMITS, chance.randint(0, 2))
        steps += chance.sample(LEFTOVERS, chance.randint(0, 1))
        lines += [step.replace("{0}", name) for step in (chance.choice(CREATIONS), *steps)]
    return "\n".join([*lines, 'cd "$repo"', chance.choice(IN_THE_CHECKOUT)])


def held(roba):
    """All that refs and HEADs reach, and the content of every file and of every reachable blob."""
    script = """
        git rev-list --all $(git stash list --format=%H)
        git rev-list --all --objects --no-object-names | git cat-file --batch | grep -a ^content
        grep -rh ^content .. --exclude-dir=objects --exclude-dir=.git --exclude-dir=seed
    """
    return set(roba.shell(script, cwd="repo").ok.out.splitlines())


def commands(roba, path):
    def is_secret(file):
        return is_secret_name(str(file))

    repository = Repository(roba.project / "repo", roba.env, lambda: None, is_secret)
    worktree = next(each for each in repository.worktrees if each.path == path)
    return advise(repository, worktree, roba.env, is_live=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_command_loses_anything_or_stops_half_way(roba, seed):
    assert roba.shell(generate(seed)).ok
    before = held(roba)
    was_merging = not roba.shell("git rev-parse -q --verify MERGE_HEAD", cwd="repo").code
    listed = roba("worktree", "list", "--json", cwd="repo").ok.result
    assert len(listed) in (4, 5)
    for entry in listed[1:]:
        path = entry["path"]
        if merge := commands(roba, path).merge.command:
            done = roba.run(["sh", "-c", merge])
            refusals = ("CONFLICT", "would be overwritten", "while merging", "resolve your current")
            assert not done.code or any(word in done.out + done.err for word in refusals), done
            assert done.code or not commands(roba, path).merge.command
        if Path(path).name != "repo" and (remove := commands(roba, path).remove.command):
            assert roba.run(["sh", "-c", remove]).ok
            assert not os.path.exists(path)
            assert not roba.git("branch", "--list", f"worktree-{Path(path).name}", cwd="repo")
    assert held(roba) >= before
    history = roba.git("log", "--all", "--patch", "--format=", "--", ":!*odd*", cwd="repo")
    assert "<<<<<<<" not in history
    assert "/.env" not in history
    is_merging = not roba.shell("git rev-parse -q --verify MERGE_HEAD", cwd="repo").code
    assert is_merging == was_merging


def test_a_worktree_without_work_is_removed_and_its_branch_only_if_it_is_claudes(roba):
    script = f"""{PRELUDE}{LAYOUTS[2]}
        git switch -qc feature; put feature; save
        git worktree add -q --lock -b worktree-idle .claude/worktrees/idle
        git worktree add -q -b worktree-busy .claude/worktrees/busy
        (cd .claude/worktrees/busy; put busy); git switch -q main; git worktree add -q ../f feature
    """
    assert roba.shell(script).ok
    for name in ("idle", "busy"):
        path = str(roba.project / "repo/.claude/worktrees" / name)
        assert roba.shell(commands(roba, path).merge.command or "true").ok
        assert roba.shell(commands(roba, path).remove.command).ok
    assert (roba.has("f/busy"), roba.has("repo/feature")) == (True, False)
    assert roba.shell(commands(roba, str(roba.project / "repo")).remove.command).ok
    assert roba.git("branch", "--format=%(refname:short)", cwd="f").split() == ["feature", "main"]
