import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.logs import SessionLog
from tests.support.model import ScriptedModel
from tests.support.records import Recorder
from tests.support.reviews import make_change
from tests.support.roles import Roles
from tests.support.sandbox import NO_METADATA, Sandbox
from tests.support.storage import Site, running_minio

pytest_plugins = ["tests.fast"]
os.environ |= NO_METADATA

shared = {"database": None, "deadline": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, max_examples=200, **shared)
settings.register_profile("fuzz", max_examples=20_000, **shared)
settings.load_profile("seeded")


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def roba(tmp_path, model):
    sandbox = Sandbox(tmp_path, model)
    if git := os.environ.get("TEST_GIT"):
        own, rest = sandbox.env["PATH"].split(":", 1)
        sandbox.env["PATH"] = f"{own}:{os.path.dirname(git)}:{rest}"
    return sandbox


@pytest.fixture
def store(roba):
    """The sandbox's CLAUDE_CONFIG_DIR."""
    return roba.home / ".claude"


@pytest.fixture
def log(roba):
    return SessionLog(roba.project)


@pytest.fixture
def roles(roba):
    """The sample change, reviewed in this process by roles that the test scripts."""
    make_change(roba)
    return Roles(roba)


@pytest.fixture
def record(roba):
    make_change(roba)
    return Recorder(roba)


@pytest.fixture
def site():
    with Site() as started:
        yield started


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as started:
        yield started
