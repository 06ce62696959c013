"""`make test-fast` leaves out the tests that start a program, make a repository, or wait."""

import inspect

import pytest

from roba.claude.conversation import Conversation
from roba.sandbox.confinement import Confinement
from tests.support.sandbox import Sandbox


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="skip tests that start programs")


def pytest_collection_modifyitems(config, items):
    if config.getoption("fast"):
        slow = set(filter(_is_slow, items))
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


def _is_slow(item):
    return "model" in inspect.signature(item.function).parameters or item.get_closest_marker("slow")


@pytest.fixture(autouse=True)
def _start_nothing(request, monkeypatch):
    def skip(*_arguments, **_details):
        pytest.skip("it starts a program")

    if request.config.getoption("fast"):
        monkeypatch.setattr(Sandbox, "_start", skip)
        monkeypatch.setattr(Conversation, "__init__", skip)
        monkeypatch.setattr(Confinement, "__init__", skip)
