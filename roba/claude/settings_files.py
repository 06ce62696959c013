"""Read claude's settings files, and pass on those that claude does not load itself."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.pool import folders_down_to, home_folder
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import ENVIRONMENT, Entry, Source
from roba.config.trust import checkout_of
from roba.errors import ConfigError, RobaError
from roba.policy.rules import Rule, parse_rules
from roba.system.files import MIB, read_text
from roba.system.json_data import at, dict_at

SETTINGS_LIMIT = 4 * MIB
_SHARED, _LOCAL = ".claude/settings.json", ".claude/settings.local.json"
REFUSING = ("deny", "ask")
"""The lists of claude's rules that refuse a call. Nobody answers claude's own `ask` rules."""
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


class Route(Enum):
    """How a file's settings reach claude."""

    LOADED = auto()
    """Claude reads the file itself."""
    PASSED_ON = auto()
    """roba passes it on, without what would widen the policy."""
    WITHHELD = auto()
    """The file is an untrusted clone's. Only what restricts is passed on."""
    ELSEWHERE = auto()
    """Claude reads it only when it starts in that folder. Its denials bind the gate here too."""


class SettingsFile(NamedTuple):
    """One of claude's settings files, parsed."""

    source: Source
    document: dict[str, Any]
    route: Route

    @property
    def applies(self) -> bool:
        """Return whether the file's settings take effect in full in this run."""
        return self.route in (Route.LOADED, Route.PASSED_ON)

    def strings(self, *path: str) -> list[str]:
        """Return the strings of the list at this path of keys."""
        items = at(self.document, *path)
        return [item for item in items if isinstance(item, str)] if isinstance(items, list) else []

    def rules(self, key: str, cwd: Path) -> Iterator[Rule]:
        """Yield the valid rules of `permissions.KEY`, where `key` is `allow`, `deny` or `ask`."""
        for text in self.strings("permissions", key):
            with contextlib.suppress(ValueError):  # see `unreadable`
                yield from parse_rules(text, self.source.at(key), self.source.base or cwd)

    def unreadable(self, key: str) -> Iterator[tuple[str, str]]:
        """Yield each rule that roba cannot parse, with the reason."""
        for text in self.strings("permissions", key):
            try:
                parse_rules(text, self.source, Path())
            except ValueError as problem:
                yield text, str(problem).partition(" Valid:")[0]


def config_folder(environ: Mapping[str, str]) -> Path:
    """Return claude's config folder: CLAUDE_CONFIG_DIR, or `~/.claude`."""
    return Path(environ.get("CLAUDE_CONFIG_DIR") or home_folder(environ) / ".claude")


def settings_files(config: Config) -> list[SettingsFile]:
    """Read the files, lowest first: the user's, the project's, and that of `--settings`."""
    own = config_folder(config.environ) / "settings.json"
    others = [(path, base) for path, base in _project_paths(config).items() if path != own]
    files = [
        SettingsFile(Source("claude", path, base), read_document(path), _route(path, base, config))
        for path, base in [(own, None), *others]
        if path.is_file()
    ]
    return [*files, *_given(config)]


def claude_setting(files: Sequence[SettingsFile], *path: str) -> Entry | None:
    """Return the value that claude will use for a path of keys, such as "worktree", "baseRef"."""
    applying = (file for file in reversed(files) if file.applies)
    entries = (Entry(at(file.document, *path), file.source) for file in applying)
    return next((entry for entry in entries if entry.value is not None), None)


def claudes_model(config: Config) -> Entry | None:
    """Return the model that claude's settings or ANTHROPIC_MODEL name, if any."""
    variable, files = "ANTHROPIC_MODEL", settings_files(config)
    choices = (
        claude_setting(files, "env", variable),
        Entry(config.environ.get(variable), ENVIRONMENT.at(variable)),
        claude_setting(files, "model"),
    )
    return next((each for each in choices if each and each.value), None)


def _project_paths(config: Config) -> dict[Path, Path]:
    """Map each project file that may exist to the folder that it applies to."""
    root = config.trust.project
    folders = folders_down_to(config.pool.cwd, root)
    shared = {folder / _SHARED: folder for folder in folders}
    return shared | {folder / _LOCAL: folder for folder in (checkout_of(root), *folders)}


def _route(path: Path, base: Path | None, config: Config) -> Route:
    """Decide how a file's settings reach claude. `base` is None for the user's file."""
    trust, is_local = config.trust, path.match(_LOCAL)
    is_for_here = base == config.pool.cwd or (is_local and base == checkout_of(trust.project))
    if base and trust.untrusted and not (is_local and trust.owns(path, config.environ)):
        return Route.WITHHELD
    if base and not is_for_here:
        return Route.ELSEWHERE
    # Claude's source `local` would also load a tracked file that a worktree or a branch brings.
    return Route.PASSED_ON if base and trust.untrusted else Route.LOADED


def _given(config: Config) -> Iterator[SettingsFile]:
    """Yield the file or the inline JSON of `--settings`, unless an untrusted file named it."""
    settings, option = config.settings, Settings.settings
    path, source = settings.path(option), settings.source(option)
    if not path or config.trust.distrusts(source):
        return
    if is_inline := settings.settings.startswith("{"):
        document = _parsed(settings.settings, settings.locate(option), source.error)
    elif os.path.isfile(path):  # a pipe could be read only once
        document = _parsed(read_text(path, SETTINGS_LIMIT, source.error), path, source.error)
    else:
        raise settings.error(option, f": there is no regular file {path}")
    if not isinstance(document, dict):
        raise settings.error(option, f": {path} must hold a JSON object")
    yield SettingsFile(Source("claude", None if is_inline else path), document, Route.PASSED_ON)


def read_document(path: Path) -> dict[str, Any]:
    return dict_at(_parsed(read_text(path, SETTINGS_LIMIT), path, ConfigError))


def _parsed(text: str, origin: object, error: type[RobaError]) -> Any:
    try:
        return json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as cause:
        # Claude skips such a file in silence, and its deny rules with it.
        raise error(f"{origin} is not valid JSON, so its rules cannot hold: {cause}") from None


def passed_settings(files: Sequence[SettingsFile]) -> dict[str, Any]:
    """Merge the settings that roba hands to claude, from the files that claude does not load.

    The result may hold the user's keys, so it must stay off the command line.
    """
    files = sorted(files, key=lambda file: file.route is Route.PASSED_ON)
    return reduce(
        merged, (part for file in files for part in _parts(_with_absolute_paths(file))), {}
    )


def _with_absolute_paths(file: SettingsFile) -> SettingsFile:
    """Make the sandbox's relative paths absolute, or claude would start them at roba's copy."""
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
    """Yield the pieces of a file that may be passed on."""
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
    """Yield the settings of an untrusted file that can only restrict a run."""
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
            yield {"skillOverrides": {skill: "off"}}  # a milder value could undo the user's `off`


def _nested(path: tuple[str, ...], value: Any) -> dict[str, Any]:
    return {path[0]: _nested(path[1:], value) if path[1:] else value}


def merged(lower: Any, higher: Any) -> Any:
    """Merge two settings values as claude does: objects by key, and lists add up."""
    if isinstance(lower, dict) and isinstance(higher, dict):
        return lower | {key: merged(lower.get(key), value) for key, value in higher.items()}
    if isinstance(lower, list) and isinstance(higher, list):
        return lower + [item for item in higher if item not in lower]
    return higher
