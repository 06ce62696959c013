"""Find what some files add to a run's powers, by comparing it with the run without them."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.inheritance import SourceFilter
from roba.config.option import Clone, Option
from roba.config.options import OPTIONS
from roba.config.project import Project
from roba.config.settings import Settings
from roba.config.source import Entry, Layer, Source
from roba.system.files import matching_files
from roba.system.git import GitError

_RULE = re.compile(r"[\w*-]+(?:\([^)]*\))?")


class Widening(NamedTuple):
    """A setting that widens a run, and where it was set."""

    key: str
    source: Source

    def __str__(self) -> str:
        """Name the place, leaving out the shipped sets through which a file's key widens."""
        in_a_file = (link for link in self.source.chain if link.file)
        return next(in_a_file, self.source).locate(self.key)


def widened_keys(actual: Settings, without: Settings, project: Project) -> Iterator[str]:
    """Yield the keys in which `actual` is wider than `without`, beyond what a clone may do."""
    for key, option in OPTIONS.items():
        changed = actual.entries(option) != without.entries(option)
        if changed and not _is_harmless(option, actual, without, project):
            yield key


def trace_widening(
    key: str,
    actual: Settings,
    without: Settings,
    layers: Sequence[Layer],
    is_excluded: SourceFilter,
) -> Widening:
    """Find the excluded source that widened `key`. `layers` are those of the actual run."""
    for entry in (*added(OPTIONS[key], actual, without), *actual.entries(OPTIONS[key])):
        if is_excluded(entry.source) and OPTIONS[key].clone is not Clone.ADD:
            return Widening(key, entry.source)
    # No excluded source gave the value, so one of them replaced a narrower table.
    lost = {
        link.layer for entry in added(OPTIONS[key], without, actual) for link in entry.source.chain
    }
    excluded = [layer.source for layer in layers if is_excluded(layer.source)]
    source = next((each for each in excluded if each.layer in lost), excluded[-1])
    if source.is_alias:
        return Widening(key, source.at("flags"))
    is_table = "." in source.layer
    return Widening(key, source._replace(layer="config", key=source.layer) if is_table else source)


def _is_harmless(
    option: Option[Any], actual: Settings, without: Settings, project: Project
) -> bool:
    """Tell whether an option's change is one that an untrusted clone may make."""
    new, old = actual.value(option), without.value(option)
    match option.clone:
        case Clone.ANYTHING:
            return True
        case Clone.TURN_OFF:
            narrows = option is Settings.writable and without.full_auto
            # The same relative path in another file names another place.
            is_same_switch = new == old and isinstance(new, int)
            return not new or narrows or is_same_switch or not added(option, actual, without)
        case Clone.TURN_ON if option is Settings.sandbox:
            return _confinement_level(actual) >= _confinement_level(without)
        case Clone.TURN_ON:
            return bool(new or not old)
        case Clone.ADD | Clone.ASK:
            asked = added(option, actual, without) if option.clone is Clone.ASK else []
            is_narrower = all(_is_allowed_anyway(entry, without) for entry in asked)
            return is_narrower and not added(option, without, actual)
        case Clone.LOWER:
            return not old or bool(new and new <= old)
        case Clone.TIGHTEN_MODE:
            return new in ("plan", old) or (new == "dontAsk" and old != "plan")
        case Clone.NAME_OWN_FILES:
            entries = added(option, actual, without)
            return all(_names_own_files(*entry, actual.cwd, project) for entry in entries)


def _confinement_level(settings: Settings) -> int:
    """Return 1 for the sandbox, 0 for the default confinement, and -1 if `sandbox` is false."""
    return 1 if settings.sandbox else -bool(settings.entries(Settings.sandbox))


def _is_allowed_anyway(ask: Entry, without: Settings) -> bool:
    """Tell whether the run allows what an `ask` rule names, so that the rule only narrows it.

    This decides only whether to stop for trust. An untrusted rule permits nothing either way.
    """
    allowed = ["Read", "Glob", "Grep", *(["Edit", "Write"] if without.writable else [])]
    allowed += _RULE.findall(" ".join([*without.allow_tool, *without.ask_tool]))

    def covers(rule: str, asked: str) -> bool:
        prefix = re.sub(r"(:\*| \*|/\*\*)\)$", "", rule)
        return bool(re.match(rf"{re.escape(prefix)}($|[( :/)]|__)", asked))

    is_moot = without.full_auto or ask.source.only_reading
    asked = _RULE.findall(ask.value)
    return is_moot or all(any(covers(rule, each) for rule in allowed) for each in asked)


def added(option: Option[Any], actual: Settings, without: Settings) -> list[Entry]:
    """Return the entries of an option that `actual` has and `without` does not."""

    def meaning(entry: Entry) -> object:
        return entry.value, entry.source.base, entry.source.safe_flags_only

    def is_there_anyway(entry: Entry) -> bool:
        # A rule that `readonly` has cut down to reading adds nothing to any other form of it.
        if entry.source.only_reading:
            return (entry.value, entry.source.base) in in_any_form
        return meaning(entry) in in_full

    in_any_form = {(entry.value, entry.source.base) for entry in without.entries(option)}
    in_full = {meaning(each) for each in without.entries(option) if not each.source.only_reading}
    return [entry for entry in actual.entries(option) if not is_there_anyway(entry)]


def _names_own_files(pattern: str, source: Source, cwd: Path, project: Project) -> bool:
    """Tell whether a pattern would put only the project's own files into the prompt."""
    path = source.path(pattern, cwd)
    if not project.encloses(path):  # this comes first, so that `/**` is refused without a search
        return False
    try:
        if os.path.exists(path) and not os.path.isdir(path):
            return project.has(path)
        matches = matching_files(pattern, source.base or cwd)
        if any(map(project.has_foreign_git_at, {match.parent for match in matches})):
            return False  # roba would ask that git what it ignores
        others = [match for match in matches if not project.has(match)]
        if not (others and project.index) or any(map(project.index.brings, others)):
            return not others
        # A wildcard leaves out what git ignores, unless it starts in an ignored folder.
        start = Path(*takewhile(lambda part: not re.search(r"[*?[]", part), path.parts))
        return project.index.ignores_within(start, others)
    except GitError:
        return False
