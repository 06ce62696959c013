"""Build a run's policy from roba's settings and claude's, check it, and warn of what is odd."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from roba.claude.left_out import left_out
from roba.claude.settings_files import REFUSING, Route, SettingsFile, config_folder, settings_files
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
from roba.policy.paths import absolute_pattern
from roba.policy.policy import Policy, build_policy
from roba.policy.rules import Rule
from roba.policy.secrets import secret_denial, withheld_files
from roba.run.committed import Repositories
from roba.run.hook_files import claude_hook_files, git_hook_files
from roba.system.files import matching_files, real
from roba.system.json_data import at
from roba.text import one_line

_MODE_BANS = {"bypassPermissions": "disableBypassPermissionsMode", "auto": "disableAutoMode"}
_RULES = {"deny": "a deny rule", "ask": "an ask rule"}


def policy_of(config: Config, files: Sequence[SettingsFile] | None = None) -> Policy:
    """Build the policy. `files` are claude's settings files, if the caller has read them."""
    pool, settings, environ = config.pool, config.settings, config.environ
    files = settings_files(config) if files is None else files
    named = (Settings.mcp_config, Settings.agents, Settings.plugin_dir)
    protected = [
        pool.user_file,
        *pool.project_files(),
        config_folder(environ),
        *(file.source.file for file in files if file.source.file),
        *(path for option in named for path, _ in settings.paths(option) if os.path.exists(path)),
    ]
    policy = build_policy(settings, home_folder(environ), protected)
    changes_files = settings.check or any(map(policy.offers, (*tools.WRITING, *tools.SHELLS)))
    if changes_files and not policy.is_unrestricted:
        hooks = [path for each in policy.folders for path in git_hook_files(each.path, environ)]
        hooks += claude_hook_files(files, policy.cwd, policy.home)
        policy = policy._replace(protected=(*policy.protected, *map(real, hooks)))
    denials = [rule for file in files for rule in _refusals(file, policy)]
    if any(rule.source.only_reading for rule in (*policy.allow, *policy.approvable)):
        from roba.policy.risk import only_reads  # this loads the shell's grammar

        policy = policy.keeping_allowances(lambda r: not r.source.only_reading or only_reads(r))
    untrusted = [rule for rule in policy.approvable if config.trust.distrusts(rule.source)]
    policy = policy.keeping_allowances(lambda rule: rule not in untrusted)
    repositories = Repositories(environ)
    if policy.secrets_rule and any(map(policy.offers, tools.SHELLS)):
        repositories.pin(folder.path for folder in policy.folders)
    policy = policy._replace(deny=[*policy.deny, *denials], git=repositories)
    return _with_secrets_listed(policy) if settings.bare and not policy.full_auto else policy


def _with_secrets_listed(policy: Policy) -> Policy:
    """Replace the rule for secrets by a denial of each one, which claude can enforce by itself."""
    denials = [
        rule._replace(pattern=absolute_pattern(path))
        for rule in filter(None, [policy.secrets_rule])
        for folder in policy.folders
        for path in withheld_files(policy, folder.path, real)
    ]
    return policy._replace(deny=[*policy.deny, *denials], secrets_rule=None)


def is_withheld(policy: Policy, path: Path) -> bool:
    """Return whether a deny rule, or the rule for secrets, keeps this file from the model.

    A secret that is not there counts too, since a diff can hold the text of a deleted file.
    """
    is_missing = not os.path.lexists(path)
    return bool(
        path_denial(policy, "Read", path, real)
        or (is_missing and secret_denial(policy, path, real, is_changed=True))
    )


def _refusals(file: SettingsFile, policy: Policy) -> Iterator[Rule]:
    """Yield the rules of one of claude's files that the gate treats as denials."""
    yield from file.rules("deny", policy.cwd)
    # In the other modes, claude asks the user's hooks about the rules that it has loaded.
    if policy.mode == "dontAsk" or file.route is not Route.LOADED:
        yield from file.rules("ask", policy.cwd)


def require_enforceable(config: Config, files: Sequence[SettingsFile], policy: Policy) -> None:
    """Raise if claude's settings ban the policy's mode, or if --bare would skip a needed gate."""
    if ban := _MODE_BANS.get(policy.mode):
        _require_no_ban(ban, config, files, policy)
    if config.settings.bare:
        _require_no_need_of_gate(config, files, policy)


def _require_no_ban(
    ban: str, config: Config, files: Sequence[SettingsFile], policy: Policy
) -> None:
    for file in files:
        values = at(file.document, "permissions", ban), file.document.get(ban)
        if "disable" in values and file.route is not Route.ELSEWHERE:
            option = Settings.full_auto if policy.full_auto else Settings.permission_mode
            raise PolicyError(
                f"{config.settings.locate(option)} needs claude's mode {policy.mode}, which "
                f"`{ban}` in {file.source.file or '--settings'} forbids. Allow what the task "
                "needs instead."
            )


def _require_no_need_of_gate(config: Config, files: Sequence[SettingsFile], policy: Policy) -> None:
    """Raise if the policy needs the gate, which claude's bare mode never asks."""
    reason = "this policy needs it" if policy.needs_gate else None
    for file in [] if policy.full_auto else files:
        reads = any(rule.tool in tools.READING for rule in file.rules("allow", policy.cwd))
        opens = reads or file.strings("permissions", "additionalDirectories")
        if opens and file.route is Route.LOADED:
            reason = f"{file.source.file} would let it read outside the working folders"
    if reason:
        raise PolicyError(
            f"{config.settings.locate(Settings.bare)}: claude's bare mode skips roba's gate, and "
            f"{reason}. Use --safe-mode in its place."
        )


def require_no_denied_input(config: Config, policy: Policy) -> None:
    """Raise if an untrusted config file puts a denied file into the prompt."""
    settings = config.settings
    for option in (each for each in OPTIONS.values() if each.clone is Clone.NAME_OWN_FILES):
        for pattern, source in settings.entries(option):
            if config.trust.distrusts(source) and any(
                is_withheld(policy, path)
                for path in matching_files(pattern, source.base or settings.cwd)
            ):
                config.require_trust(Widening(option.key, source))


def policy_warnings(config: Config, files: Sequence[SettingsFile], policy: Policy) -> Iterator[str]:
    """Yield a warning for each thing that is odd about the policy, or left out of it."""
    settings = config.settings
    yield from _unasked_widenings(config)
    yield from dropped_items(settings)
    yield from _unreadable_refusals(files)
    yield from filter(None, [left_out(config, files)])
    if policy.full_auto and settings.entries(Settings.permission_mode):
        yield f"{settings.locate(Settings.permission_mode)} has no effect under full-auto"
    if settings.mcp_config and not policy.allows_mcp:
        yield "no MCP tool is allowed; allow a server's with --also-allow mcp__SERVER"


def _unasked_widenings(config: Config) -> Iterator[str]:
    """Yield a warning if a project file widens the policy with no profile or alias named."""
    if widenings := [each for each in config.unasked if Use.POWER in OPTIONS[each.key].use]:
        links = [
            (link.file, link.key or key)
            for key, source in widenings
            for link in source.chain
            if link.file in config.pool.project_files()
        ]
        paths = " and ".join(dict.fromkeys(str(file) for file, _ in links))
        keys = ", ".join(dict.fromkeys(key for _, key in links))
        yield f"{paths} widens the policy ({keys}); see --show-permissions"


def _unreadable_refusals(files: Sequence[SettingsFile]) -> Iterator[str]:
    for file in files:
        for key in REFUSING if file.route in (Route.WITHHELD, Route.PASSED_ON) else ():
            for _, problem in file.unreadable(key):
                yield (
                    f"{file.source.file or '--settings'}: {_RULES[key]} is left out of roba's "
                    f"gate, and only passed on to claude: {one_line(problem)}"
                )


def dropped_items(settings: Settings) -> Iterator[str]:
    """Yield a warning for each list of the policy that a flag or a variable replaced."""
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
