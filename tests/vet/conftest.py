import pytest

from tests.support.reviews import make_change
from tests.support.roles import Roles


@pytest.fixture
def roles(roba):
    """The sample change, reviewed in this process by roles that the test scripts."""
    make_change(roba)
    return Roles(roba)
