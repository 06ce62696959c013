"""Holding the prompt back until the allowed MCP servers have started, which claude does not."""

import re

from roba.claude.wire import Event
from roba.policy.policy import Policy
from roba.policy.tools import MCP_PREFIX
from roba.system.json_data import dict_at
from roba.system.process import POLL_SECONDS, Deadline

_STARTUP_SECONDS = 30
_REPLY_SECONDS = 3


class ServerWait:
    """Says when to ask claude for its servers, and when to stop."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._end = Deadline(_STARTUP_SECONDS)
        self._reply = Deadline(_REPLY_SECONDS)
        self._next_question = Deadline(0)
        self.servers: list[Event] | None = None
        """As claude last listed them."""

    @property
    def pending(self) -> list[str]:
        names = (str(s.get("name")) for s in self.servers or [] if s.get("status") == "pending")
        return list(filter(self._is_allowed, names))

    @property
    def is_over(self) -> bool:
        if self.servers is None:
            return self._reply.passed
        return not self.pending or self._end.passed

    def should_ask_again(self) -> bool:
        if is_due := self._next_question.passed:
            self._next_question = Deadline(0)
        return is_due

    def note(self, response: Event) -> None:
        self.servers = list(map(dict_at, dict_at(response, "response").get("mcpServers") or []))
        self._next_question = Deadline(POLL_SECONDS / 2)

    def _is_allowed(self, server: str) -> bool:
        prefix = MCP_PREFIX + re.sub(r"[^\w-]", "_", server, flags=re.ASCII)
        named = (f"{rule.tool}__".startswith(f"{prefix}__") for rule in self._policy.allow)
        return bool(self._policy.full_auto) or any(named)
