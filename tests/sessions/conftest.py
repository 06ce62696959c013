import pytest

from tests.support.logs import SessionLog


@pytest.fixture
def store(roba):
    """The sandbox's CLAUDE_CONFIG_DIR."""
    return roba.home / ".claude"


@pytest.fixture
def log(roba):
    return SessionLog(roba.project)
