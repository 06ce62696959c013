"""What one run may do, and which setting says so."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from roba.config.option import Option
from roba.config.settings import Settings
from roba.config.source import DEFAULT, Source
from roba.policy import tools
from roba.policy.rules import Rule, parse_rules, require_allowance
from roba.system.files import real


class Folder(NamedTuple):
    path: Path
    source: Source


class Policy(NamedTuple):
    allow: list[Rule]
    deny: list[Rule]
    folders: list[Folder]
    """The working folder comes first. Links are resolved."""
    full_auto: Source | None
    mode: str
    mode_source: Source
    home: Path
    protected: tuple[Path, ...] = ()
    """Files and folders that decide what a later run may do."""
    readable: tuple[Path, ...] = ()
    """What claude points the model at: long tool output, notes, and the allowed skills."""
    checkout: Path | None = None
    """The repository, if claude may leave it for one of its worktrees."""
    worktree: Path | None = None
    """Set once it has."""
    sandbox: Source | None = None
    """Set if commands are confined. The gate then confines the other tools, even in full-auto."""
    hosts: tuple[str, ...] = ()
    """What may be reached from the sandbox, each as HOST or HOST:PORT."""
    exact_commands: bool = False
    """Even a harmless command needs a rule."""
    skills: frozenset[str] | None = None
    """Those that claude had at its start, once it has said."""

    @property
    def cwd(self) -> Path:
        return self.folders[0].path

    @property
    def is_boundless(self) -> bool:
        """Whether only the denials hold."""
        return bool(self.full_auto) and not self.sandbox

    def granting(self, tool: str) -> list[Rule]:
        # As in claude, a pattern on Edit covers making a file too.
        return [
            rule
            for rule in self.allow
            if rule.names(tool) or (rule.pattern and rule.tool == "Edit" and tool == "Write")
        ]

    def is_open(self, tool: str) -> bool:
        """Whether a call needs to match no pattern."""
        return bool(self.full_auto) or any(rule.pattern is None for rule in self.granting(tool))

    def removing(self, tool: str) -> Rule | None:
        """The denial, if any, that takes the whole tool away."""
        for rule in self.deny:
            is_shell = rule.names("Bash") and tool in tools.SHELLS
            if rule.pattern is None and (rule.names(tool) or is_shell):
                return rule
        return None

    def offers(self, tool: str) -> bool:
        is_lifted = self.is_boundless or (self.full_auto and tool in tools.CONFINABLE)
        granted = is_lifted or tool == tools.ANSWER_TOOL or self.granting(tool)
        return bool(granted) and not self.removing(tool)

    @property
    def built_in_tools(self) -> list[str]:
        named = (*(rule.tool for rule in self.allow), *tools.CONFINABLE)
        return [tool for tool in dict.fromkeys(named) if tool in tools.KNOWN and self.offers(tool)]

    @property
    def allows_mcp(self) -> bool:
        return self.is_boundless or any(rule.is_mcp for rule in self.allow)

    @property
    def needs_gate(self) -> bool:
        """Whether claude's own tool list and deny rules would fall short of this policy."""
        if self.full_auto:
            return bool(self.sandbox) or any(rule.pattern for rule in self.deny)
        only_reads = set(self.built_in_tools) <= tools.READING and not self.allows_mcp
        return not only_reads or self.mode in ("auto", "bypassPermissions")

    def followed_to(self, cwd: Path) -> "Policy":
        """For the folder that claude says it is in."""
        return self.in_worktree(real(cwd)) if self.checkout and real(cwd) != self.cwd else self

    def in_worktree(self, worktree: Path) -> "Policy":
        """The same policy, for a run that claude has moved out of the checkout."""
        folders = [Folder(worktree, self.folders[0].source), *self.folders[1:]]
        moved = self._replace(worktree=worktree, folders=folders)
        allow = [rule._replace(base=moved.counterpart(rule.base)) for rule in self.allow]
        return moved._replace(allow=allow)

    def counterpart(self, path: Path) -> Path:
        """The worktree's copy of a place in the checkout. Any other path stays as it is."""
        if self.checkout and self.worktree and path.is_relative_to(self.checkout):
            return self.worktree / path.relative_to(self.checkout)
        return path


def build_policy(settings: Settings, home: Path, protected: Iterable[Path] = ()) -> Policy:
    cwd = settings.cwd
    allow = [Rule(tool, None, DEFAULT, cwd) for tool in tools.READERS]
    if settings.writable:
        allow += [
            Rule(tool, None, settings.source(Settings.writable), cwd) for tool in tools.WRITERS
        ]
    full_auto = settings.source(Settings.full_auto) if settings.full_auto else None
    return Policy(
        allow=[*allow, *_rules(settings, Settings.allow_tool)],
        deny=list(_rules(settings, Settings.deny_tool)),
        folders=[Folder(real(cwd), DEFAULT), *_added_folders(settings)],
        full_auto=full_auto,
        mode="bypassPermissions" if full_auto else settings.permission_mode,
        mode_source=full_auto or settings.source(Settings.permission_mode),
        home=home,
        protected=tuple(map(real, protected)),
        sandbox=settings.source(Settings.sandbox) if settings.sandbox else None,
        hosts=tuple(settings.allow_host),
        exact_commands=settings.exact_commands,
    )


def _rules(settings: Settings, option: Option[Sequence[str]]) -> Iterator[Rule]:
    for text, source in dict.fromkeys(settings.entries(option)):
        try:
            for rule in parse_rules(text, source, source.base or settings.cwd):
                if option is Settings.allow_tool:
                    require_allowance(rule)
                yield rule
        except ValueError as problem:
            raise source.error(f"{source.locate(option.key)}: {problem}") from None


def _added_folders(settings: Settings) -> list[Folder]:
    return [Folder(real(path), source) for path, source in settings.paths(Settings.add_dir)]
