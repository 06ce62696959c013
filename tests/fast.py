"""`make test-fast`: only the tests that work in this process, and start neither roba nor claude."""

import inspect

import pytest

from roba.claude.conversation import Conversation
from tests.support.sandbox import Sandbox


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="skip tests that start roba or claude")


def pytest_collection_modifyitems(config, items):
    if config.getoption("fast"):
        slow = {item for item in items if "model" in inspect.signature(item.function).parameters}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(autouse=True)
def _start_nothing_slow(request, monkeypatch):
    if not request.config.getoption("fast"):
        return
    start = Sandbox._start

    def only_git(sandbox, argv, **details):
        return start(sandbox, argv, **details) if argv[0] == "git" else skip()

    def skip(*_arguments, **_details):
        pytest.skip("it starts roba or claude")

    monkeypatch.setattr(Sandbox, "_start", only_git)
    monkeypatch.setattr(Conversation, "__init__", skip)
