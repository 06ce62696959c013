"""`--show-permissions`: all that a run may do, and who said so."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import Source
from roba.policy import tools
from roba.policy.policy import SECRETS, Policy
from roba.policy.rules import Rule
from roba.run.confining import confinement_grants, confinement_json
from roba.sandbox.grants import Grants
from roba.text import table


def receipt_json(config: Config, policy: Policy) -> dict[str, Any]:
    """Return the JSON of `--show-permissions`."""

    def rules(listed: list[Rule]) -> list[dict[str, Any]]:
        return [{"rule": str(rule), "source": rule.source.as_json()} for rule in listed]

    def paths(listed: Sequence[tuple[Path, Source]]) -> list[dict[str, Any]]:
        return [{"path": str(path), "source": source.as_json()} for path, source in listed]

    trust, grants = config.trust, confinement_grants(config, policy)
    return {
        "full_auto": policy.full_auto and policy.full_auto.as_json(),
        "permission_mode": {"value": policy.mode, "source": policy.mode_source.as_json()},
        "allow": rules(_standing(policy)),
        "ask": rules(list(policy.ask)),
        "deny": rules(policy.all_denials),
        "folders": paths(policy.folders),
        "sandbox": grants and grants.sandbox_json(),
        "confinement": confinement_json(config, policy, grants),
        "mcp_config": paths(config.settings.paths(Settings.mcp_config)),
        "checks": [
            {"command": command, "source": source.as_json()}
            for command, source in config.settings.entries(Settings.check)
        ],
        "profile": config.profile and config.profile.value,
        "trust": {
            "state": trust.state,
            "reason": trust.reason,
            "project": str(trust.project),
            "blocked": [{"key": key, "source": by.as_json()} for key, by in config.blocked],
        },
    }


def receipt_text(config: Config, policy: Policy) -> str:
    """Return the text of `--show-permissions`."""
    return "\n".join(_lines(config, policy))


def _lines(config: Config, policy: Policy) -> Iterator[str]:
    if policy.full_auto:
        yield f"all tools allowed (--full-auto from {policy.full_auto.layer})"
        if policy.sandbox:
            yield "  in the sandbox: only those that it can hold, and those allowed by a rule"
    yield f"permission-mode: {policy.mode} {policy.mode_source}"
    yield from _section("allow", [(rule, rule.source) for rule in _standing(policy)])
    yield from _section("ask", [(rule, rule.source) for rule in policy.ask])
    yield from _section("deny", [(rule, rule.source) for rule in policy.all_denials])
    if policy.secrets_rule:
        unless = ", unless committed and unchanged" if policy.secrets_are_lenient else ""
        yield f"    {SECRETS} is .env, private keys, credentials files and the like{unless}"
    yield from _section("folders", [] if policy.is_unrestricted else policy.folders)
    grants = confinement_grants(config, policy)
    yield from _confinement_lines(grants, confinement_json(config, policy, grants))
    yield from _section("mcp-config", config.settings.paths(Settings.mcp_config))
    yield from _section("check", config.settings.entries(Settings.check))
    yield f"trust: {config.trust.state} ({config.trust.reason})"
    if config.blocked:
        yield "this run would stop with exit 77 until `roba trust` approves:"
        yield from (f"  {widening}" for widening in config.blocked)


def _confinement_lines(grants: Grants | None, found: dict[str, Any]) -> Iterator[str]:
    if grants and grants.sandbox:
        yield f"sandbox: on {grants.sandbox}"
    if grants or found["open"]:
        yield f"confinement: {found['mechanism'] or 'none'}"
    if grants and (grants.sandbox or found["mechanism"]):
        yield table(("", *row) for row in grants.rows())
    yield from (f"  open: {each}" for each in found["open"])
    if problem := found.get("problem"):
        yield f"this run would stop with exit 77: {problem}"


def _section(title: str, entries: Sequence[tuple[object, Source]]) -> Iterator[str]:
    if entries:
        yield f"{title}:"
        yield table(("", value, source) for value, source in entries)


def _standing(policy: Policy) -> list[Rule]:
    """Return the allow rules that take effect: not overruled by another rule or by full-auto."""
    denied = {str(rule) for rule in (*policy.deny, *policy.ask)}
    rules = (
        r for r in policy.allow if not policy.whole_tool_denial(r.tool) and str(r) not in denied
    )
    if policy.full_auto:  # in a sandbox, it leaves out the tools that would reach outside
        return [rule for rule in rules if policy.sandbox and rule.tool not in tools.CONFINABLE]
    return list(rules)
