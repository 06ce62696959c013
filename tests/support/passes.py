"""One pass through a built-in runner, in this process, against the scripted model."""

import os
import time

from roba.errors import RobaError
from roba.vet import Options, Tool
from roba.vet.config.credentials import ApiAccess
from roba.vet.config.roles import Seat
from roba.vet.doctor import Echo
from roba.vet.runners import built_in
from roba.vet.runners.task import PassLimits, PassMeter, Task
from tests.support.model import stall

PROVIDERS = ("chat", "responses", "anthropic")
PATHS = dict(zip(PROVIDERS, ("/chat/completions", "/responses", "/messages"), strict=True))
KEY = "sk-the-seats-own-key"
DONE = {"word": "done"}
LOOK = Tool("look", "Look.", {"type": "object", "properties": {}}, lambda _: "what was seen")


def goose_binary():
    assert os.environ.get("TEST_GOOSE"), "set TEST_GOOSE to the binary, or run `make test-goose`"
    return os.environ["TEST_GOOSE"]


class OnePass:
    def __init__(self, roba, protocol, **seat):
        self.environ, self.meter, self.shares_home = dict(roba.env), PassMeter(), False
        self.tools, self.prompt, self.objection = [LOOK], "the prompt", lambda _: None
        self.output = Echo
        usual = {"model": "a-model", "access": ApiAccess(roba.model.url + "/v1", "A_KEY", KEY)}
        if protocol == "claude":
            usual = {"model": "sonnet", "access": ApiAccess(None, "its own")}
        elif protocol == "goose":
            usual["provider"], self.environ["ROBA_GOOSE_BIN"] = "openai", goose_binary()
        self.seat = Seat("finder", protocol=protocol, **usual | seat)

    def run(self, **limits):
        limits = {"turns": 8, "attempts": 2, "reminders": 1, "request_seconds": 60} | limits
        said = ("the instructions", self.prompt, self.tools, self.output, self.objection)
        self.limits = PassLimits(**{"ends_at": time.monotonic() + 90} | limits)
        task = Task(self.seat, *said, self.limits, self.meter, self.environ)
        return built_in.built_in(Options(shared_goose_home=self.shares_home))(task)

    def failure(self, **limits):
        try:
            output = self.run(**limits)
        except RobaError as error:
            return error
        raise AssertionError(f"it gave {output}")

    def stall_until(self, limit):
        """A reply that never comes, while that time limit falls due."""

        def reply(_):
            object.__setattr__(self.limits, limit, 0)
            return stall()

        return reply
