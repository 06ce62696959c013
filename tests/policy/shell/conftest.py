import pytest

from tests.policy.shell.project import Project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """For tests that leave it as it is."""
    return Project(tmp_path_factory.mktemp("shared"))


@pytest.fixture
def own_project(tmp_path):
    return Project(tmp_path)
