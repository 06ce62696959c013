import pytest

from tests.support.passes import PATHS, PROVIDERS, OnePass
from tests.support.wires import WIRES


@pytest.fixture(params=PROVIDERS)
def each(roba, request):
    return OnePass(roba, request.param)


@pytest.fixture
def chat(roba):
    return OnePass(roba, "chat")


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which are noted and not taken."""
    noted = []

    async def note(seconds):
        noted.append(seconds)

    monkeypatch.setattr("roba.vet.runners.providers.sleep", note)
    return noted


@pytest.fixture
def rewrite(monkeypatch):
    """Changes the events on their way out."""

    def install(one, change):
        wire = WIRES[path := PATHS[one.seat.protocol]]
        monkeypatch.setitem(WIRES, path, lambda *reply: change(list(wire(*reply))))

    return install
