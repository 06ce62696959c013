"""The `permissions` of claude's settings, as a permission set."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from roba.authoring.proposal import Omission, ProposedRule, ProposedSet
from roba.claude.settings_files import Route, SettingsFile, config_folder, read_document
from roba.config.source import Source
from roba.policy.paths import allowed_area, as_written
from roba.policy.rules import Rule, require_allowance
from roba.system.json_data import dict_at

_RULE_LISTS = ("allow", "deny", "ask")
_COUNTERPARTS = {
    "additionalDirectories": "a set holds only rules; use `add_dir`",
    "defaultMode": "a set holds only rules; use `writable`, `full_auto` or `permission_mode`",
}
_ASKS = "nobody can be asked in a run, so it became a denial"


def named_file(path: Path, environ: Mapping[str, str]) -> SettingsFile:
    """Read a settings file that the user named. One in a project's `.claude` is that project's."""
    is_projects = path.parent.name == ".claude" and path.parent != config_folder(environ)
    source = Source("claude", path, path.parents[1] if is_projects else None)
    return SettingsFile(source, read_document(path), Route.ELSEWHERE)


def converted(files: Sequence[SettingsFile], cwd: Path, home: Path) -> ProposedSet:
    """Convert the files' permissions into a set for a `roba.toml` in `cwd`."""
    allow: dict[str, ProposedRule] = {}
    deny: dict[str, ProposedRule] = {}
    left_out: list[Omission] = []
    for file in files:
        left_out += _no_rules(file)
        for key in _RULE_LISTS:
            for rule in (_anchored(each, file, cwd) for each in file.rules(key, cwd)):
                if objection := _objection(rule, key, cwd, home, is_alone=len(files) == 1):
                    left_out.append(Omission(f"{key} {rule}", objection))
                    continue
                proposed = ProposedRule(rule, note="was `ask`" if key == "ask" else "")
                (allow if key == "allow" else deny).setdefault(str(rule), proposed)
                left_out += [Omission(f"ask {rule}", _ASKS)] if key == "ask" else []
    return ProposedSet(list(allow.values()), list(deny.values()), left_out)


def _no_rules(file: SettingsFile) -> Iterator[Omission]:
    """Yield the parts of a file's `permissions` that cannot become rules."""
    for key, value in dict_at(file.document, "permissions").items():
        if key in _RULE_LISTS and isinstance(value, list):
            yield from (Omission(f"{key} {text}", why) for text, why in file.unreadable(key))
            odd = (item for item in value if not isinstance(item, str))
            yield from (Omission(f"{key} {json.dumps(item)}", "it is no string") for item in odd)
        elif value:
            reason = "it is no list" if key in _RULE_LISTS else "a set has no such key"
            yield Omission(f"{key} = {json.dumps(value)}", _COUNTERPARTS.get(key, reason))


def _anchored(rule: Rule, file: SettingsFile, cwd: Path) -> Rule:
    """Rewrite a `/x` path rule to keep its meaning in `cwd`.

    For claude, `/x` starts at the file's project, or else at the file's own folder.
    """
    start = file.source.base or (file.source.file or cwd / "inline").parent
    pattern = rule.pattern or ""
    if rule.is_path and pattern.startswith("/") and not pattern.startswith("//") and start != cwd:
        return rule._replace(pattern=f"/{start}{pattern}", base=cwd)
    return rule._replace(base=cwd)


def _objection(rule: Rule, key: str, cwd: Path, home: Path, is_alone: bool) -> str | None:
    """Return why a rule cannot go into the set, or None if it can."""
    if key != "allow":
        lifts_others = rule.is_exception and (key == "ask" or not is_alone)
        return "in one list, it would lift other denials too" if lifts_others else None
    try:
        require_allowance(rule)
    except ValueError as problem:
        return str(problem)
    if rule.is_path and not as_written(allowed_area(rule, home).folder).is_relative_to(cwd):
        return "no rule opens a folder outside the working one; use `add_dir`"
    return None
