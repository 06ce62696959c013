"""Holding claude's account of itself against the policy. It ignores what it does not know."""

from collections.abc import Iterator

from roba.claude.binary import require_version, version_of
from roba.claude.launch import Launch
from roba.claude.wire import Event
from roba.config.settings import Settings
from roba.errors import ConfigError, PolicyError, RobaError
from roba.policy import tools
from roba.suggest import unknown_name
from roba.system.json_data import table

# Claude knows the mode that asks for approval by two names.
_SAME_MODE = {"manual": "default"}


def verify_handshake(launch: Launch, response: Event) -> None:
    """Before the prompt is sent."""
    facts = table(response, "response")
    require_version(facts.get("claude_code_version") or version_of(launch.binary, launch.environ))
    if response.get("subtype") == "error":
        raise RobaError(f"claude refused to start: {response.get('error')}")
    if facts.get("hooks_applied") is False and launch.policy.needs_gate:
        raise PolicyError("claude did not accept roba's gate; check its managed settings for hooks")
    _verify_mode(launch, facts.get("current_permission_mode"))
    agent = launch.settings.agent
    if agent and isinstance(facts.get("agents"), list):
        names = [str(table(known).get("name")) for known in facts["agents"]]
        if agent not in names:
            problem = unknown_name("agent", agent, names)
            raise ConfigError(f"{launch.settings.locate(Settings.agent)}: {problem}")


def verify_start(launch: Launch, init: Event) -> None:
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


def start_warnings(launch: Launch, init: Event) -> Iterator[str]:
    for server in map(table, init.get("mcp_servers") or []):
        if server.get("status") in ("failed", "needs-auth"):
            yield f"the MCP server `{server.get('name')}` is not available ({server['status']})"
    if launch.settings.agent or launch.settings.bare or "tools" not in init:
        return  # these take tools away by design
    for rule in launch.policy.allow:
        is_wanted = rule.source.layer != "default" and not launch.policy.removing(rule.tool)
        if is_wanted and not any(map(rule.names, _tools(init))):
            yield f"{rule} {rule.source} is allowed, but this claude has no such tool"


def _tools(init: Event) -> list[str]:
    return [tools.canonical(str(name)) for name in init.get("tools") or []]


def _is_surplus(launch: Launch, tool: str) -> bool:
    return not (launch.policy.full_auto or launch.policy.offers(tool))


def _verify_mode(launch: Launch, mode: str | None) -> None:
    wanted = launch.policy.mode
    if mode and _SAME_MODE.get(mode, mode) != wanted:
        raise PolicyError(
            f"claude runs in the permission mode `{mode}`, not `{wanted}`; its settings may forbid "
            "that mode. Choose another with --permission-mode, or leave out --full-auto."
        )
