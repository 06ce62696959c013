import pytest

from tests.support.records import Recorder
from tests.support.reviews import make_change


@pytest.fixture
def record(roba):
    make_change(roba)
    return Recorder(roba)
