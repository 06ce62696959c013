"""Loads the team's review rules from the base revision, so that a change cannot edit its own."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from roba.errors import ConfigError, UsageError
from roba.system.files import MIB, read_text
from roba.vet.change import kinds
from roba.vet.change.snapshot import LINK_MODE, Snapshot
from roba.vet.change.team_file import TEAM_FILE, TeamFile, parse_team_file
from roba.vet.config.options import Options
from roba.vet.result.matching import digest
from roba.vet.result.severity import Severity

RULES_BYTES = 128 * 1024

_DOCUMENT = re.compile(
    r"(?P<folder>(?:[^/]+/)*?)(?:AGENTS\.md|(?:\.claude/)?CLAUDE\.md"
    r"|\.agents/REVIEW\.md|(?P<check>\.agents/checks/.+\.(?:md|txt)))"
)
_RULES_FOLDER = re.compile(r"(.*/)?\.(roba|agents(/checks)?)")
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")
_FRONT_MATTER = re.compile(r"---\r?\n(.*?)\n---\s", re.DOTALL)
_RUNNER_KEY = re.compile(r"^(model|provider|tools|command|turn-limit|base_url|endpoint):", re.M)
_VET_TABLE = re.compile(r"^[ \t]*\[vet[].]", re.MULTILINE)
_MOST_LINKS = 8


def holds_rules(path: str) -> bool:
    """Return whether a path is one of the files that review rules are read from."""
    return path == TEAM_FILE or bool(_DOCUMENT.fullmatch(path))


class RuleText(NamedTuple):
    """One text of rules for the models, and the file that it came from."""

    source: str
    scope: str
    """The files that it is about. Empty is all."""
    text: str


@dataclass(frozen=True)
class Rules:
    """The rules that apply to a change, and a list of their sources for the report."""

    texts: list[RuleText] = field(default_factory=list)
    max_severity: Severity | None = None
    applied: list[str] = field(default_factory=list)

    @property
    def digest(self) -> str:
        """A hash of the texts, by which `--since` notices that the rules have changed."""
        return digest(*(part for rule in self.texts for part in (rule.scope, rule.text)))

    def applied_to(self, options: Options) -> Options:
        """Return the options with the team's `max_severity`, unless the user gave one."""
        return options.model_copy(
            update={"max_severity": options.max_severity or self.max_severity}
        )


class RuleLoader:
    """Reads the base's rules in two steps: the excludes first, then the rules for the change."""

    def __init__(self, trusted: Snapshot, options: Options, notes: list[str]) -> None:
        self._trusted, self._options, self._notes = trusted, options, notes
        self._error: ConfigError | None = None
        self.file, ignored = TeamFile(), list[str]()
        try:
            self.file, ignored = _team_file(trusted, f"{TEAM_FILE} at the base")
        except ConfigError as fault:
            self._error = fault
        notes += [
            f"`{key}` in {TEAM_FILE} has no effect: that file takes only excludes, max_severity "
            "and [[rule]] tables of paths and text"
            for key in ignored
        ]

    def rules_for(self, paths: list[str], changed: set[str], after: Snapshot) -> Rules:
        """Return the rules that apply to `paths`, the files that models will read."""
        self._check_rule_edits(changed, after)
        if not self._options.config and _VET_TABLE.search(after.text("roba.toml") or ""):
            self._notes.append(f"[vet] in the project's roba.toml has no effect; see {TEAM_FILE}")
        found = [*self._given(), *self._path_rules(paths, after), *self._documents(paths)]
        texts = self._fitting(found) if paths else []
        applied = [f"{t.source} ({t.scope})" if t.scope else t.source for t in texts]
        ours, given = self.file.max_severity, self._options.max_severity
        if ours and given and ours != given:
            self._notes.append(f"max_severity in {TEAM_FILE} has no effect beside --max-severity")
        elif ours:
            applied.append(f"{TEAM_FILE}: max_severity {ours}")
        if self.file.excludes:
            applied.append(f"{TEAM_FILE}: excludes {', '.join(self.file.excludes)}")
        return Rules(texts, ours, applied)

    def _check_rule_edits(self, changed: set[str], after: Snapshot) -> None:
        """Warn of edits to rule files, and raise for a broken one unless the change mends it."""
        edited = sorted(filter(holds_rules, changed))
        if edited:
            names = ", ".join(edited[:20])
            self._notes.append(
                f"the change to {names} has no effect here: rules come from the base"
            )
        if self._error and TEAM_FILE not in edited:
            raise self._error
        if TEAM_FILE in edited:
            try:
                _team_file(after, TEAM_FILE)
            except ConfigError as fault:
                if self._error:
                    raise
                self._notes.append(f"once this change is merged, reviews will fail: {fault}")
        if self._error:  # the change that mends the file must be able to pass
            self._notes.append(f"this has no effect, and the change mends it: {self._error}")

    def _given(self) -> Iterator[RuleText]:
        """Yield the files named by `--instructions`."""
        for path in self._options.instructions:
            text = read_text(path.expanduser(), MIB, UsageError)
            if len(text.encode()) > RULES_BYTES:
                raise UsageError(f"--instructions: {path} is over {RULES_BYTES // 1024} KiB")
            if not text.strip():
                self._notes.append(f"--instructions has no effect: {path} is empty")
            yield RuleText(str(path), "", text)

    def _path_rules(self, paths: list[str], after: Snapshot) -> Iterator[RuleText]:
        """Yield the `[[rule]]` tables that match any of `paths`."""
        for number, rule in enumerate(self.file.rule, 1):
            source = f"{TEAM_FILE}: rule {number}"
            if rule.is_about(paths):
                yield RuleText(source, ", ".join(rule.paths), rule.text)
            elif not rule.is_about([*self._trusted.entries, *after.entries]):
                self._notes.append(f"{source} has no effect: no file is {', '.join(rule.paths)}")

    def _documents(self, paths: list[str]) -> Iterator[RuleText]:
        """Yield the rule documents in folders above `paths`, those in `.agents/` first."""
        places = _stored_paths(self._trusted)
        matches = filter(None, map(_DOCUMENT.fullmatch, places))
        for match in sorted(matches, key=lambda m: (".agents/" not in m[0], m[0].count("/"))):
            path, folder = match[0], match["folder"]
            if not any(each.startswith(folder) for each in paths):
                continue
            if (text := _read_following_links(self._trusted, places[path])) is None:
                self._notes.append(f"{path} has no effect: it is not text in this repository")
                continue
            if match["check"] and (front := _FRONT_MATTER.match(text)):
                for key in _RUNNER_KEY.findall(front[1]):
                    self._notes.append(f"`{key}` in {path} has no effect: a check is only text")
            yield RuleText(path, folder, text)
            for name in _IMPORT.findall(text) if path.endswith("CLAUDE.md") else ():
                imported = _resolve_relative(path, name)
                yield RuleText(
                    imported, folder, _read_following_links(self._trusted, imported) or ""
                )

    def _fitting(self, found: list[RuleText]) -> list[RuleText]:
        """Return the rules that fit in the size limit, without repeats.

        `CLAUDE.md` is often a link to `AGENTS.md`.
        """
        kept, room = dict[tuple[str, str], RuleText](), RULES_BYTES
        for rule in found:
            if not (data := rule.text.strip().encode()) or (rule.scope, rule.text) in kept:
                continue
            if len(data) > room:
                fate = "was cut short" if room else "has no effect"
                self._notes.append(
                    f"{rule.source} {fate}: rules may take {RULES_BYTES // 1024} KiB"
                )
            if room:
                text = data[:room].decode(errors="ignore").replace("\r\n", "\n")
                kept[rule.scope, rule.text] = rule._replace(text=text)
            room = max(room - len(data), 0)
        return list(kept.values())


def _team_file(snapshot: Snapshot, origin: str) -> tuple[TeamFile, list[str]]:
    """Parse a snapshot's `.roba/vet.toml`, and return it with the keys that have no effect."""
    text = (
        _read_following_links(snapshot, place)
        if (place := _stored_paths(snapshot).get(TEAM_FILE))
        else ""
    )
    if text is None or len(text) > MIB:
        raise ConfigError(f"{origin} is not a text file of up to 1 MiB; mend it, or remove it")
    return parse_team_file(text, origin)


def _stored_paths(snapshot: Snapshot) -> dict[str, str]:
    """Map each path to where it is stored, following links to folders of rules."""
    places = {path: path for path in snapshot.entries}
    for link, entry in snapshot.entries.items():
        if entry.mode == LINK_MODE and _RULES_FOLDER.fullmatch(link):
            folder = _resolve_relative(link, snapshot.text(link) or "") + "/"
            inside = (path for path in snapshot.entries if path.startswith(folder))
            places |= {f"{link}/{path.removeprefix(folder)}": path for path in inside}
    return places


def _read_following_links(snapshot: Snapshot, path: str) -> str | None:
    """Read a file, following links within the snapshot. Return None for a secret file."""
    for _ in range(_MOST_LINKS):
        text = None if kinds.is_secret(path) else snapshot.text(path)
        if text is None or snapshot.entries[path].mode != LINK_MODE:
            return text
        path = _resolve_relative(path, text)
    return None


def _resolve_relative(path: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
