"""Decide how a run is to be confined, from roba's settings and claude's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from roba.claude.settings_files import Route, SettingsFile, claude_setting, settings_files
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import Source
from roba.config.topics.sandbox import SandboxOptions
from roba.errors import PolicyError
from roba.policy import tools
from roba.policy.policy import Policy
from roba.sandbox.grants import ClaudesSandbox, Grants, grants_of, runs_commands
from roba.system.files import real
from roba.system.json_data import at, dict_at


def confinement_grants(
    config: Config, policy: Policy, files: Sequence[SettingsFile] | None = None
) -> Grants | None:
    """Return what confined commands are granted, or None if nothing is confined."""
    if not (grants := grants_of(config.settings, policy)):
        return None
    files = settings_files(config) if files is None else files
    tables = (dict_at(file.document, "env") for file in files if file.applies)
    grants = grants._replace(claudes_env={k: str(v) for each in tables for k, v in each.items()})
    if grants.sandbox:
        return grants._replace(read=[*grants.read, *_linked_into_worktree(files, policy)])
    runs_code = bool(grants.checks) or _may_run_code(policy)
    return grants._replace(runs_code=runs_code, claudes_sandbox=_claudes(files, policy))


def _linked_into_worktree(
    files: Sequence[SettingsFile], policy: Policy
) -> Iterator[tuple[Path, Source]]:
    """Yield the folders of the checkout that claude's settings link into each worktree."""
    for file in (file for file in files if file.applies):
        for name in file.strings("worktree", "symlinkDirectories"):
            folder = real(Path(policy.checkout or "/", name))
            if policy.checkout in folder.parents and folder.is_dir():
                yield folder, file.source


def _may_run_code(policy: Policy) -> bool:
    from roba.policy.risk import only_reads, runs_any_code  # this loads the shell's grammar

    # A set's `git commit` takes only safe flags, but its hooks run the project's code.
    return any(
        not only_reads(rule) if rule.source.safe_flags_only else runs_any_code(rule)
        for tool in tools.SHELLS
        for rule in policy.naming_rules(tool)
    )


def confinement_json(config: Config, policy: Policy, grants: Grants | None) -> dict[str, Any]:
    """Try the mechanisms, and return the `confinement` that a run would have, or its `problem`."""
    if not grants:
        return unconfined_json(config.settings, policy)
    from roba.sandbox.confinement import probe

    try:
        return probe(grants, config.environ, policy).as_json()
    except PolicyError as error:
        return {"mechanism": None, "open": [], "problem": str(error)}


def is_turned_off(settings: Settings, policy: Policy) -> bool:
    """Return whether the user has chosen to confine nothing."""
    return not policy.sandbox and bool(policy.full_auto or settings.entries(Settings.sandbox))


def unconfined_json(settings: Settings, policy: Policy) -> dict[str, Any]:
    """Return the envelope's `confinement` for a run that has none."""
    everything = ["everything: commands have all your powers"]
    return {"mechanism": None, "open": everything if runs_commands(settings, policy) else []}


def needless_grants(settings: Settings, policy: Policy) -> Iterator[str]:
    """Yield a warning for each typed flag that widens a confinement which is turned off."""
    for option in SandboxOptions.options() if is_turned_off(settings, policy) else ():
        if settings.value(option) and settings.source(option).is_flags_or_variables:
            yield f"{settings.locate(option)} has no effect without --sandbox: nothing is confined"


def _claudes(files: Sequence[SettingsFile], policy: Policy) -> ClaudesSandbox | None:
    """Return the limits of claude's own sandbox, if its settings turn that on."""
    limiting = [file for file in files if file.route is not Route.ELSEWHERE]

    def is_on(key: str) -> bool:
        # An untrusted clone can turn it on, and never off.
        own = claude_setting(files, "sandbox", key)
        withheld = (file for file in limiting if file.route is Route.WITHHELD)
        return bool(own and own.value) or any(at(f.document, "sandbox", key) for f in withheld)

    def paths(key: str) -> list[Path]:
        return [
            policy.home / text[2:]
            if text.startswith("~/")
            else (file.source.base or policy.cwd) / text
            for file in limiting
            for text in (t.removesuffix("/**") for t in file.strings("sandbox", "filesystem", key))
        ]

    def hosts(among: Sequence[SettingsFile], key: str) -> list[str]:
        return [host.lower() for file in among for host in file.strings("sandbox", "network", key)]

    if not is_on("enabled"):
        return None
    applying = [file for file in files if file.applies]
    fetched = (rule for file in applying for rule in file.rules("allow", policy.cwd))
    domains = [(r.pattern or "") for r in (*fetched, *policy.allow) if r.tool == "WebFetch"]
    return ClaudesSandbox(
        hosts=[*hosts(applying, "allowedDomains"), *(d.removeprefix("domain:") for d in domains)],
        denied_hosts=hosts(limiting, "deniedDomains"),
        unreadable=paths("denyRead"),
        unwritable=paths("denyWrite"),
        is_required=is_on("failIfUnavailable"),
    )
