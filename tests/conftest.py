import pytest
from hypothesis import HealthCheck, settings

from tests.support.model import ScriptedModel
from tests.support.sandbox import Sandbox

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
    return Sandbox(tmp_path, model)
