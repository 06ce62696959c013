"""Check claude's start against the policy, and send the prompt only when all is in order."""

import os
import re
from collections.abc import Callable, Iterable, Iterator

from roba.claude import wire
from roba.claude.binary import require_version, version_of
from roba.claude.launch import Launch
from roba.claude.observer import Observer, require_no_warning
from roba.claude.wire import Event
from roba.config.settings import Settings
from roba.errors import ConfigError, PolicyError, RobaError, UsageError
from roba.policy import tools
from roba.policy.policy import Policy
from roba.policy.rules import Rule
from roba.policy.tools import MCP_PREFIX
from roba.prompt.message import SLASH_COMMAND, Prompt
from roba.suggest import did_you_mean, unknown_name
from roba.system.json_data import dict_at
from roba.system.process import POLL_SECONDS, Deadline

_HANDSHAKE_SECONDS = 120
_STARTUP_SECONDS = 30
_REPLY_SECONDS = 3
_FLAG = "flagSettings"
# Claude knows the mode that asks for approval by two names.
_SAME_MODE = {"manual": "default"}


class Handshake:
    """Sends `initialize`, checks the settings, waits for MCP servers, then sends the prompt."""

    def __init__(
        self, launch: Launch, prompt: Prompt, observer: Observer, send: Callable[[bytes], None]
    ) -> None:
        self._launch, self._prompt, self._observer, self._send = launch, prompt, observer, send
        self._patience = Deadline(_HANDSHAKE_SECONDS)
        self._server_wait: ServerWait | None = None
        self.is_over = self._awaits_prefix = False
        send(wire.initialize(launch.setup(), launch.may_move or bool(launch.session.pending)))

    def responded(self, response: Event) -> None:
        """Check claude's reply to one step, and begin the next."""
        launch, request = self._launch, response.get("request_id")
        if request == wire.INITIALIZE:
            verify_handshake(launch, response, self._prompt.command or self._prompt.text)
            if launch.settings_file:
                self._send(wire.question(wire.SETTINGS))
            else:
                self._verified()
        elif request == wire.SETTINGS:
            verify_settings(launch, response)
            self._verified()
        elif request == wire.MCP_STATUS and self._server_wait:
            self._server_wait.note(response)

    def absorbs(self, event: Event) -> bool:
        """Return whether an event only starts or ends the prefix's own turn, and so is no news.

        Once that turn has ended, this sends the rest of the prompt.
        """
        if not self._awaits_prefix:
            return False
        if event.get("type") != "result":
            return event.get("subtype") == "init"
        self._awaits_prefix = False
        if event.get("is_error"):
            return False
        self._send(wire.acknowledgement() + wire.prompt(self._prompt, self._launch.is_verbatim))
        return True

    def tick(self) -> None:
        """Enforce the time limit, and poll the MCP servers while they start."""
        if self.is_over:
            return
        if self._patience.passed:
            raise RobaError(f"claude did not start in {_HANDSHAKE_SECONDS} s; run `roba doctor`")
        if not (wait := self._server_wait):
            return
        if wait.is_over:
            self.warn(server_warnings(self._launch, wait.servers, wait.pending))
            self._send_prompt()
        elif wait.should_ask_again():
            self._observer.status(f"waiting for the MCP server {wait.pending[0]}")
            self._send(wire.question(wire.MCP_STATUS))

    def warn(self, warnings: Iterable[str]) -> None:
        """Report each new warning, and stop the run if --fail-on-warning is on."""
        for warning in warnings:
            if warning not in self._observer.warnings:
                self._observer.warning(warning)
        require_no_warning(self._launch.settings, self._observer.warnings)

    def _verified(self) -> None:
        if self._launch.awaits_servers:
            self._server_wait = ServerWait(self._launch.policy)
            self._send(wire.question(wire.MCP_STATUS))
        else:
            self._send_prompt()

    def _send_prompt(self) -> None:
        if self.is_over:
            return
        self.is_over, self._awaits_prefix = True, self._prompt.prefix.has_own_turn
        if self._awaits_prefix:
            self._send(wire.prefix_turn(self._prompt.prefix))
        elif not self._launch.approves:  # claude then goes on by itself
            self._send(wire.prompt(self._prompt, self._launch.is_verbatim))


class ServerWait:
    """Tracks the allowed MCP servers until they have started, since claude does not wait."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._end = Deadline(_STARTUP_SECONDS)
        self._reply = Deadline(_REPLY_SECONDS)
        self._next_question = Deadline(0)
        self.servers: list[Event] | None = None
        """As claude last listed them."""

    @property
    def pending(self) -> list[str]:
        """Return the names of the allowed servers that are still starting."""
        names = (str(s.get("name")) for s in self.servers or [] if s.get("status") == "pending")
        return list(filter(self._is_allowed, names))

    @property
    def is_over(self) -> bool:
        if self.servers is None:
            return self._reply.passed
        return not self.pending or self._end.passed

    def should_ask_again(self) -> bool:
        """Return True once for each poll that is due."""
        if is_due := self._next_question.passed:
            self._next_question = Deadline(0)
        return is_due

    def note(self, response: Event) -> None:
        """Take the servers' states from claude's reply to a poll."""
        self.servers = list(map(dict_at, dict_at(response, "response").get("mcpServers") or []))
        self._next_question = Deadline(POLL_SECONDS / 2)

    def _is_allowed(self, server: str) -> bool:
        prefix = MCP_PREFIX + re.sub(r"[^\w-]", "_", server, flags=re.ASCII)
        named = (f"{rule.tool}__".startswith(f"{prefix}__") for rule in self._policy.allow)
        return bool(self._policy.full_auto) or any(named)


def verify_handshake(launch: Launch, response: Event, prompt: str) -> None:
    """Raise unless claude's reply to `initialize` fits the policy, the agents and the prompt."""
    facts = dict_at(response, "response")
    require_version(facts.get("claude_code_version") or version_of(launch.binary, launch.environ))
    if response.get("subtype") == "error":
        raise RobaError(f"claude refused to start: {response.get('error')}")
    if facts.get("hooks_applied") is False and launch.policy.needs_gate:
        raise PolicyError("claude did not accept roba's gate; check its managed settings for hooks")
    if launch.approves and not facts.get("resumes_deferred_tool"):
        raise UsageError("claude can no longer resume that call; go on with a prompt instead")
    _verify_mode(launch, facts.get("current_permission_mode"))
    if isinstance(facts.get("agents"), list):
        _verify_agents(launch, [str(dict_at(known).get("name")) for known in facts["agents"]])
    if not launch.is_verbatim and isinstance(facts.get("commands"), list):
        _verify_command(prompt, list(map(dict_at, facts["commands"])))


def verify_settings(launch: Launch, response: Event) -> None:
    """Raise if claude did not load the settings file that roba wrote.

    One bad value makes claude drop the whole file, and roba's own keys with it.
    """
    facts = dict_at(response, "response")
    loaded = [
        each for each in map(dict_at, facts.get("sources") or []) if each.get("source") == _FLAG
    ]
    if not any(dict_at(each, "settings", "env") for each in loaded):
        origin = launch.settings.settings and launch.settings.locate(Settings.settings)
        problems = "; ".join(
            f"{each.get('path')}: {each.get('message')}"
            for each in map(dict_at, facts.get("errors") or [])
        )
        raise ConfigError(
            f"claude does not accept the settings of {origin or '.claude/settings.local.json'}: "
            f"{problems or 'a value is not valid'}. Fix it, or leave it out."
        )


def _verify_agents(launch: Launch, known: list[str]) -> None:
    settings = launch.settings
    if settings.agent and settings.agent not in known:
        problem = unknown_name("agent", settings.agent, known)
        raise ConfigError(f"{settings.locate(Settings.agent)}: {problem}")
    if settings.agents and (dropped := sorted(launch.agents.keys() - known)):
        raise settings.error(Settings.agents, f": claude does not accept `{dropped[0]}`; fix it")


def _verify_command(prompt: str, commands: list[Event]) -> None:
    """Raise for an unknown slash command, which claude would hand to the model as text."""
    typed = SLASH_COMMAND.match(prompt)
    # An MCP server's commands may come after the handshake.
    if not typed or os.path.lexists(f"/{typed[1]}") or typed[1].startswith(tools.MCP_PREFIX):
        return
    names = [
        str(name) for each in commands for name in (each.get("name"), *each.get("aliases", ()))
    ]
    if typed[1] not in {*names, *(name.rpartition(":")[2] for name in names)}:
        raise UsageError(
            f"claude has no command `/{typed[1]}` here.{did_you_mean(typed[1], names)} "
            "To send it as text, pass --no-slash-commands."
        )


def verify_start(launch: Launch, init: Event) -> None:
    """Raise if the `init` event shows an old claude, another mode or a tool beyond the policy."""
    require_version(init.get("claude_code_version"))
    _verify_mode(launch, init.get("permissionMode"))
    # No flag removes an MCP server's other tools, so those are left to the gate.
    built_in = [name for name in _tools(init) if not name.startswith(tools.MCP_PREFIX)]
    has_mcp = bool(init.get("mcp_servers"))
    surplus = [
        name for name in (built_in if has_mcp else _tools(init)) if _is_surplus(launch, name)
    ]
    if surplus:
        raise PolicyError(
            f"claude offers the model {', '.join(surplus)}, which the policy lacks, so the run "
            "was stopped. Check that ROBA_CLAUDE_BIN or PATH leads to claude itself."
        )


def server_warnings(
    launch: Launch, servers: list[Event] | None, pending: list[str]
) -> Iterator[str]:
    """Yield warnings about MCP servers. `servers` is None if claude did not list them."""
    yield from _failed_servers(servers or [])
    for name in pending:
        yield f"the MCP server `{name}` is still starting, so the model may lack its tools"
    if servers == []:
        yield from _missing_tools(launch, [rule for rule in launch.policy.allow if rule.is_mcp], [])


def start_warnings(launch: Launch, init: Event) -> Iterator[str]:
    """Yield a warning for each failed MCP server, and each allowed tool that claude lacks."""
    servers = list(map(dict_at, init.get("mcp_servers") or []))
    yield from _failed_servers(servers)
    may_come = any(server.get("status") == "pending" for server in servers)
    if "tools" in init:
        rules = [rule for rule in launch.policy.allow if not (rule.is_mcp and may_come)]
        yield from _missing_tools(launch, rules, _tools(init))


def _failed_servers(servers: list[Event]) -> Iterator[str]:
    for server in servers:
        if server.get("status") in ("failed", "needs-auth"):
            yield f"the MCP server `{server.get('name')}` is not available ({server['status']})"


def _missing_tools(launch: Launch, rules: list[Rule], present: list[str]) -> Iterator[str]:
    if launch.settings.agent or launch.settings.bare:
        return  # these take tools away by design
    for rule in rules:
        is_wanted = rule.source.layer != "default" and not launch.policy.whole_tool_denial(
            rule.tool
        )
        if is_wanted and not any(map(rule.names, present)):
            yield f"{rule} {rule.source} is allowed, but this claude has no such tool"


def _tools(init: Event) -> list[str]:
    return [tools.canonical(str(name)) for name in init.get("tools") or []]


def _is_surplus(launch: Launch, tool: str) -> bool:
    return not (launch.policy.full_auto or launch.policy.offers(tool))


def _verify_mode(launch: Launch, mode: str | None) -> None:
    wanted, actual = launch.policy.mode, _SAME_MODE.get(mode or "", mode)
    # With nobody to ask, `default` refuses all that `dontAsk` does.
    if actual and actual != wanted and (actual, wanted) != ("default", "dontAsk"):
        raise PolicyError(
            f"claude runs in the permission mode `{mode}`, not `{wanted}`; its settings or "
            "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB may forbid that mode. Choose another with "
            "--permission-mode, or leave out --full-auto."
        )
