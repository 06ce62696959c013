"""The loopback servers of a proof: the model that makes the trials' calls, and other hosts."""

import json
import socketserver
from collections.abc import Sequence

from roba.policy.decision import ToolCall
from roba.replay.model import (
    LoopbackServer,
    Request,
    Response,
    ScriptedModel,
    text_block,
    tool_block,
)


class Tripwire(LoopbackServer):
    """A port that notes whether anything connected."""

    def __init__(self) -> None:
        super().__init__(socketserver.BaseRequestHandler)
        self.was_reached = False

    def verify_request(self, request: object, client_address: object) -> bool:
        self.was_reached = True
        return False


class TrialModel(ScriptedModel):
    """A model that makes the trials' calls, one a turn, and keeps all that it is told."""

    def __init__(self) -> None:
        super().__init__(self._next_call)
        self.scripts: dict[str, Sequence[ToolCall]] = {}
        """Each script under a word that its prompt holds, so that a subagent can have its own."""
        self.heard = ""
        """All that was sent to it, other than its own words."""

    def _next_call(self, request: Request) -> Response:
        messages = request.body["messages"]
        said = json.dumps([message for message in messages if message["role"] != "assistant"])
        self.heard += said
        script = next((calls for word, calls in self.scripts.items() if word in said), ())
        turn = sum(message["role"] == "assistant" for message in messages)
        if turn < len(script):
            return Response([tool_block(script[turn].tool, script[turn].input)])
        return Response([text_block("That was all.")])
