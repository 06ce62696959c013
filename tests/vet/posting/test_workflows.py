"""The sample workflow and the action, run by act, which Gitea's and Forgejo's runners are built on.

act copies a fresh clone in place of `actions/checkout`. The action's Install step gets a stand-in
for Python, whose environment has the roba under test.
"""

import os
import secrets
import shutil

import pytest

from tests.support.github import NUMBER, REPO, TOKEN
from tests.support.reviews import BEFORE, cast, claim, found, ruled, submit
from tests.support.sandbox import ROBA, ROOT, wait_until

pytestmark = pytest.mark.forge

SAMPLE = ROOT / "config-samples/vet-pull-request.yml"


@pytest.fixture
def act(roba, model):
    """Runs the sample on an event, in a new clone of `remote`."""
    cast(model, finder=submit(found(claim())), verifier=submit(ruled()))
    action = roba.write("../action/action.yml", (ROOT / "action.yml").read_bytes()).parent
    roba.program(
        "python3", f'mkdir -p "$4/bin"; ln -s {ROBA} "$4/bin"; ln -s /bin/true "$4/bin/pip"'
    )

    def run(event, content, remote, variables, token, key="a-key"):
        clone = roba.folder / secrets.token_hex(4)
        roba.git("clone", "--quiet", remote, clone)
        line = [os.environ["TEST_ACT"], event, "--workflows", SAMPLE, "--directory", clone]
        line += ["--platform=ubuntu-latest=-self-hosted", "--container-daemon-socket=-"]
        line += ["--no-cache-server", f"--local-repository=OWNER/roba@COMMIT={action}"]
        line += ["--eventpath", roba.write("../event.json", {event: content})]
        line += [f"--secret=GITHUB_TOKEN={token}", f"--secret=ANTHROPIC_API_KEY={key}"]
        line += [f"--env={name}={value}" for name, value in variables.items()]
        return roba.run(line, env={"ACT_DISABLE_VERSION_CHECK": "1"})

    return run


def test_on_gitea_it_posts_then_fails_until_the_finding_is_dealt_with(roba, gitea, pull, act):
    def check():
        event = gitea("GET", f"{pull.path}/pulls/1") | {"title": "-$(touch ran)", "body": '"; exit'}
        event["base"]["sha"] = first_base  # as in a re-run
        variables = {"GITHUB_REPOSITORY": pull.repo, "GITHUB_API_URL": f"{gitea.url}/api/v1"}
        variables["GITHUB_REF"] = "refs/pull/1/head"
        return act("pull_request", event, remote, variables, gitea.tokens["bot"])

    remote, first_base = gitea.remote(pull.repo), roba.git("rev-parse", "main")
    failed = check()
    assert (failed.code, "exit status 3" in failed.out) == (1, True), failed.out + failed.err
    (summary,) = pull.comments()
    assert (len(pull.inline()), list(roba.folder.rglob("ran"))) == (1, [])

    (command,) = (line for line in summary["body"].splitlines() if line.startswith("roba vet dis"))
    roba.git("clone", "--quiet", "--branch=main", remote, "../colleague")
    merge = "git add .; git commit -qm Dismiss; git push -q"
    assert roba.shell(f"{command.replace('TEXT', 'Guarded')}; {merge}", cwd="../colleague").ok
    assert check().ok
    assert "Reason: Guarded" in pull.comments()[0]["body"]

    pull.push("stats.py", BEFORE)
    assert check().ok
    (summary,) = pull.comments()
    assert "Nothing to review since origin/main; 1 no longer reported" in summary["body"]


def test_gitea_starts_it_for_a_pull_request_and_again_for_a_new_base(roba, gitea, pull):
    def runs():
        return gitea("GET", f"{pull.path}/actions/runs")["total_count"]

    roba.git("push", "--quiet", gitea.remote(pull.repo), "main:refs/heads/release")
    pull.push(".gitea/workflows/vet.yml", SAMPLE.read_bytes())
    wait_until(lambda: runs() == 1)
    gitea("PATCH", f"{pull.path}/pulls/1", {"base": "release"})
    wait_until(lambda: runs() == 2)


def test_on_github_it_serves_a_pull_request_a_merge_queue_and_a_fork(roba, github, act):
    def check(event, content, **details):
        variables = {"GITHUB_REPOSITORY": REPO, "GITHUB_API_URL": github.url}
        done = act(event, content, roba.project, variables, TOKEN, **details)
        assert done.code == 1, done.out + done.err
        return done.out

    def pull_request(repo):
        head = {"sha": github.head, "repo": {"full_name": repo}}
        return {"number": NUMBER, "base": {"ref": "main"}, "head": head}

    queued = {"base_sha": roba.git("rev-parse", "main"), "head_sha": github.head}
    out = check("merge_group", queued)
    assert ("exit status 3" in out, "file=stats.py,line=3" in out, github.visits) == (
        True,
        True,
        [],
    )
    assert "exit status 3" in check("pull_request", pull_request(REPO))
    assert (len(github.inline), len(github.comments)) == (1, 1)
    github.visits.clear()
    out = check("pull_request", pull_request("a-stranger/project"), key="")
    assert ("from a fork" in out, "exit status 2" in out, github.visits) == (True, True, []), out


def test_actionlint_accepts_the_sample_and_its_use_of_the_action(roba):
    roba.commit()
    shutil.copy(ROOT / "action.yml", roba.project)
    sample = SAMPLE.read_text().replace("uses: OWNER/roba@COMMIT", "uses: ./")
    for text, code in ((sample, 0), (sample.replace("max-severity", "no-such-input"), 1)):
        roba.write(".github/workflows/vet.yml", text)
        outcome = roba.run([os.environ["TEST_ACTIONLINT"]])
        assert outcome.code == code, outcome.out
