"""The settings that roba hands to claude, from the files that claude does not load itself."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

from roba.claude.settings_files import Route, SettingsFile, settings_files
from roba.config.resolve import Config
from roba.system.json_data import at, dict_at

REFUSING = ("deny", "ask")
"""With nobody to ask, an `ask` rule refuses."""
_POLICY_KEYS = (*REFUSING, "allow", "additionalDirectories", "defaultMode")
_RESTRICTING_VALUES = {
    ("disableBundledSkills",): True,
    ("disableSkillShellExecution",): True,
    ("disableWorkflows",): True,
    ("sandbox", "enabled"): True,
    ("sandbox", "failIfUnavailable"): True,
    ("sandbox", "allowUnsandboxedCommands"): False,
    ("sandbox", "autoAllowBashIfSandboxed"): False,
}
_SANDBOX_PATHS = ("sandbox", "filesystem")
_RESTRICTING_LISTS = (
    (*_SANDBOX_PATHS, "denyRead"),
    (*_SANDBOX_PATHS, "denyWrite"),
    ("sandbox", "network", "deniedDomains"),
)


def passed_settings(config: Config) -> dict[str, Any]:
    """It may hold the user's keys, so it must stay off the command line."""
    files = sorted(settings_files(config), key=lambda file: file.route is Route.PASSED_ON)
    return reduce(merged, (part for file in files for part in _parts(_anchored(file))), {})


def _anchored(file: SettingsFile) -> SettingsFile:
    """Claude would start the sandbox's relative paths at roba's copy."""
    start = file.source.base or (file.source.file and file.source.file.parent)
    if not (start and (lists := dict_at(file.document, *_SANDBOX_PATHS))):
        return file
    absolute = {
        key: [text if text.startswith(("/", "~")) else str(start / text) for text in texts]
        for key in lists
        if (texts := file.strings(*_SANDBOX_PATHS, key))
    }
    sandbox = file.document["sandbox"] | {"filesystem": lists | absolute}
    return file._replace(document=file.document | {"sandbox": sandbox})


def _parts(file: SettingsFile) -> Iterator[dict[str, Any]]:
    if file.route is Route.PASSED_ON:
        permissions = dict_at(file.document, "permissions")
        rest = {key: value for key, value in permissions.items() if key not in _POLICY_KEYS}
        yield file.document | {"permissions": rest}
    elif file.route is Route.WITHHELD:
        yield from _restrictions(file)
    else:
        return
    for key in REFUSING:  # those that roba can read are in the policy
        if texts := [text for text, _ in file.unreadable(key)]:
            yield {"permissions": {key: texts}}


def _restrictions(file: SettingsFile) -> Iterator[dict[str, Any]]:
    for path, value in _RESTRICTING_VALUES.items():
        if at(file.document, *path) is value:
            yield _nested(path, value)
    for path in _RESTRICTING_LISTS:
        if items := file.strings(*path):
            yield _nested(path, items)
    if isinstance(servers := file.document.get("deniedMcpServers"), list):
        yield {"deniedMcpServers": servers}
    for skill, state in dict_at(file.document, "skillOverrides").items():
        if state in ("off", "user-invocable-only"):
            yield {"skillOverrides": {skill: "off"}}  # the milder would replace the user's `off`


def _nested(path: tuple[str, ...], value: Any) -> dict[str, Any]:
    return {path[0]: _nested(path[1:], value) if path[1:] else value}


def merged(lower: Any, higher: Any) -> Any:
    """As claude merges its files: objects by key, and lists add up."""
    if isinstance(lower, dict) and isinstance(higher, dict):
        return lower | {key: merged(lower.get(key), value) for key, value in higher.items()}
    if isinstance(lower, list) and isinstance(higher, list):
        return lower + [item for item in higher if item not in lower]
    return higher
