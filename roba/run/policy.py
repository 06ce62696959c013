"""The policy of a run, from roba's settings and claude's, and what is odd about it."""

from collections.abc import Iterator

from roba.claude.settings_files import Permissions, config_folder, read_permissions
from roba.config.option import Clone, Use
from roba.config.options import OPTIONS, options_for
from roba.config.pool import SETS, home_folder
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import Entry
from roba.config.widening import Widening
from roba.errors import PolicyError
from roba.policy import tools
from roba.policy.file_gate import path_denial
from roba.policy.policy import Policy, build_policy
from roba.system.files import matching_files, real


def policy_of(config: Config) -> Policy:
    pool, settings, environ = config.pool, config.settings, config.environ
    claudes = read_permissions(pool, environ)
    protected = [
        pool.user_file,
        *pool.project_files(),
        config_folder(environ),
        *(file.source.file for file in claudes if file.source.file),
        *(path for path, _ in settings.paths(Settings.mcp_config)),
    ]
    policy = build_policy(settings, home_folder(environ), protected)
    denials = [rule for file in claudes for rule in file.rules("deny", pool.cwd)]
    return policy._replace(deny=[*policy.deny, *denials])


def require_enforceable(config: Config, policy: Policy) -> None:
    """Claude's bare mode never asks the gate."""
    if not config.settings.bare:
        return
    reason = "this policy needs it" if policy.needs_gate else None
    for file in [] if policy.full_auto else read_permissions(config.pool, config.environ):
        reads = any(rule.tool in tools.READING for rule in file.rules("allow", policy.cwd))
        if _is_loaded(file, config) and (reads or file.strings("additionalDirectories")):
            reason = f"{file.source.file} would let it read outside the working folders"
    if reason:
        raise PolicyError(
            f"{config.settings.locate(Settings.bare)}: claude's bare mode skips roba's gate, and "
            f"{reason}. Use --safe-mode in its place."
        )


def require_no_denied_input(config: Config, policy: Policy) -> None:
    """An untrusted file may put the project's files into the prompt, but not a denied one."""
    settings = config.settings
    for option in (each for each in OPTIONS.values() if each.clone is Clone.NAME_OWN_FILES):
        for pattern, source in settings.entries(option):
            if config.trust.distrusts(source) and any(
                path_denial(policy, "Read", path, real)
                for path in matching_files(pattern, source.base or settings.cwd)
            ):
                config.require_trust(Widening(option.key, source))


def _is_loaded(file: Permissions, config: Config) -> bool:
    """By claude itself."""
    return file.source.base is None or not config.trust.untrusted


def policy_warnings(config: Config, policy: Policy) -> Iterator[str]:
    settings = config.settings
    if widenings := [each for each in config.unasked if Use.POWER in OPTIONS[each.key].use]:
        links = [
            (link.file, link.key or key)
            for key, source in widenings
            for link in source.chain
            if link.file in config.pool.project_files()
        ]
        files = " and ".join(dict.fromkeys(str(file) for file, _ in links))
        keys = ", ".join(dict.fromkeys(key for _, key in links))
        yield f"{files} widens the policy ({keys}); see --show-permissions"
    yield from dropped_items(settings)
    for file in read_permissions(config.pool, config.environ) if config.trust.untrusted else []:
        if not _is_loaded(file, config) and (problem := next(file.problems("deny"), None)):
            yield f"{file.source.file}: a deny rule is left out: {problem}"
    if policy.full_auto and settings.entries(Settings.permission_mode):
        yield f"{settings.locate(Settings.permission_mode)} has no effect under full-auto"
    if settings.mcp_config and not policy.allows_mcp:
        yield "no MCP tool is allowed; allow a server's with --allow-tool mcp__SERVER"


def dropped_items(settings: Settings) -> Iterator[str]:
    """What a flag or a variable took out of the policy by starting a list afresh."""
    for option in options_for(Use.POWER):
        if dropped := settings.dropped(option):
            items = ", ".join(dict.fromkeys(_label(each.entry) for each in dropped))
            adding = (each.flag for each in OPTIONS.values() if each.adds_to == option.key)
            remedy = next((f"to keep them, use {flag}" for flag in adding), "repeat what you need")
            place = dropped[0].by.locate(option.key)
            yield f"{place} starts the list afresh, and drops {items}; {remedy}"


def _label(entry: Entry) -> str:
    sets = [link.layer for link in entry.source.chain if link.layer.startswith(f"{SETS}.")]
    if sets:
        return f"what the set `{sets[-1].partition('.')[2]}` allows"
    return f"`{entry.value}` [{entry.source.layer}]"
