import pytest

from roba.vet.posting.post import post
from roba.vet.posting.target import TargetOptions, find_target
from tests.support.gitea import PullRequest, running_gitea
from tests.support.github import NUMBER, GitHub
from tests.support.reviews import found


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between attempts, which are noted and not taken."""
    monkeypatch.setattr("roba.vet.posting.client.sleep", (noted := []).append)
    return noted


@pytest.fixture
def reviewed(roles):
    """A review of the last commit that finds these claims."""
    return lambda *claims, **options: roles.review(
        {"finder": found(*claims)}, **{"no_verify": True, "head": "HEAD"} | options
    )


@pytest.fixture
def github(roba, roles):
    with GitHub(roba) as started:
        yield started
    assert started.faults == []


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def send(github, warnings):
    return lambda review, **wanted: post(
        review, find_target(TargetOptions(**{"pr": NUMBER} | wanted), github.env), warnings.append
    )


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as started:
        yield started


@pytest.fixture
def pull(roba, roles, gitea):
    return PullRequest(roba, gitea)
