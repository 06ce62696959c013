"""The policy: what one run may do, and which setting says so."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from roba.config.option import Option
from roba.config.settings import Settings
from roba.config.source import DEFAULT, Source
from roba.policy import tools
from roba.policy.rules import Rule, parse_rules, require_allowance
from roba.system.files import real


class Folder(NamedTuple):
    """A working folder, and the setting that added it."""

    path: Path
    source: Source


SECRETS = "<secrets>"
"""In a denial of Read, the pattern that stands for every file named like a secret."""


class GitState:
    """What the gate needs to know from git. This base class knows of no commit."""

    def __init__(self) -> None:
        self.written: set[Path] = set()
        """The files that the model has written. It knows their text, so they are no secrets."""

    def is_public(self, path: Path) -> bool:
        """Return whether a file that is named like a secret may be read all the same."""
        return path in self.written or self.is_committed(path)

    def is_committed(self, path: Path) -> bool:
        """Return whether the file is committed and unchanged."""
        return False

    def changed(self, root: Path) -> Sequence[str] | None:
        """Return the tracked files that have staged or unstaged changes, or None if unknown."""
        return None

    def is_ignored(self, root: Path, path: Path) -> bool:
        """Return whether git ignores the file."""
        return False


class Policy(NamedTuple):
    """The rules, folders and modes of one run."""

    allow: list[Rule]
    deny: list[Rule]
    folders: list[Folder]
    """The working folder comes first. Links are resolved."""
    full_auto: Source | None
    mode: str
    mode_source: Source
    home: Path
    git: GitState
    secrets_rule: Rule | None
    """The denial that withholds secret files: a config's, or else the default."""
    protected: tuple[Path, ...] = ()
    """Files and folders that decide what a later run may do."""
    readable: tuple[Path, ...] = ()
    """Other paths that may be read: long tool output, notes, and the allowed skills."""
    checkout: Path | None = None
    """The repository, if claude may leave it for one of its worktrees."""
    worktree: Path | None = None
    """The worktree, once claude has entered one."""
    sandbox: Source | None = None
    """Set if commands are confined. The gate then confines the other tools, even in full-auto."""
    hosts: tuple[str, ...] = ()
    """What may be reached from the sandbox, each as HOST or HOST:PORT."""
    exact_commands: bool = False
    """Whether even a harmless command, such as `ls`, needs a rule."""
    skills: frozenset[str] | None = None
    """The skills that claude had at its start. None until it has reported them."""
    ask: tuple[Rule, ...] = ()
    """The rules whose calls need a person's approval. They match as widely as denials do."""
    approvable: tuple[Rule, ...] = ()
    """Those of them that also permit their calls. All but the reading ones are in `allow` too, so
    that the tool is offered. The reading ones are not, or they would expose a secret unasked."""

    @property
    def cwd(self) -> Path:
        return self.folders[0].path

    @property
    def is_unrestricted(self) -> bool:
        """Whether this is an unconfined full-auto run, in which only the deny rules hold."""
        return bool(self.full_auto) and not self.sandbox

    @property
    def all_denials(self) -> list[Rule]:
        """Return the deny rules together with the one for secrets, as people are shown them."""
        return [*self.deny, *filter(None, [self.secrets_rule])]

    @property
    def secrets_are_lenient(self) -> bool:
        """Return whether secrets are withheld only by default, and not by a config's denial."""
        return not self.secrets_rule or self.secrets_rule.source == DEFAULT

    def allow_rules_for(self, tool: str) -> list[Rule]:
        """Return the allow rules that apply to a tool."""
        # As in claude, a pattern on Edit covers making a file too.
        return [
            rule
            for rule in self.allow
            if rule.names(tool) or (rule.pattern and rule.tool == "Edit" and tool == "Write")
        ]

    def naming_rules(self, tool: str) -> list[Rule]:
        """Return every rule under which a call to this tool may come to run."""
        return self.allow_rules_for(tool) if self.offers(tool) else []

    def is_open(self, tool: str) -> bool:
        """Tell whether a tool is allowed outright, so that its calls need match no pattern."""
        return bool(self.full_auto) or any(
            rule.pattern is None for rule in self.allow_rules_for(tool)
        )

    def whole_tool_denial(self, tool: str) -> Rule | None:
        """Return the deny rule that removes a whole tool, or None."""
        for rule in self.deny:
            is_shell = rule.names("Bash") and tool in tools.SHELLS
            if rule.pattern is None and (rule.names(tool) or is_shell):
                return rule
        return None

    def offers(self, tool: str) -> bool:
        """Tell whether the model is given this tool at all."""
        is_lifted = self.is_unrestricted or (self.full_auto and tool in tools.CONFINABLE)
        granted = is_lifted or tool == tools.ANSWER_TOOL or self.allow_rules_for(tool)
        return bool(granted) and not self.whole_tool_denial(tool)

    @property
    def built_in_tools(self) -> list[str]:
        """The built-in tools to offer the model, for claude's `--tools`."""
        named = (*(rule.tool for rule in self.allow), *tools.CONFINABLE)
        return [tool for tool in dict.fromkeys(named) if tool in tools.KNOWN and self.offers(tool)]

    @property
    def allows_mcp(self) -> bool:
        return self.is_unrestricted or any(rule.is_mcp for rule in self.allow)

    @property
    def needs_gate(self) -> bool:
        """Whether claude's own tool list and deny rules are too weak to enforce this policy."""
        if self.ask:
            return True
        if self.full_auto:
            return bool(self.sandbox or self.secrets_rule) or any(r.pattern for r in self.deny)
        only_reads = set(self.built_in_tools) <= tools.READING and not self.allows_mcp
        is_lax = self.mode in ("auto", "bypassPermissions")
        return not only_reads or is_lax or bool(self.secrets_rule)

    def moved_to(self, cwd: Path) -> "Policy":
        """Return the policy for the folder that claude reports, which may be a new worktree."""
        return self.in_worktree(real(cwd)) if self.checkout and real(cwd) != self.cwd else self

    def in_worktree(self, worktree: Path) -> "Policy":
        """Return this policy with its working folder and allow rules moved into a worktree."""
        folders = [Folder(worktree, self.folders[0].source), *self.folders[1:]]
        moved = self._replace(worktree=worktree, folders=folders)

        def rebased(rules: Iterable[Rule]) -> list[Rule]:
            return [rule._replace(base=moved.worktree_copy(rule.base)) for rule in rules]

        return moved._replace(allow=rebased(self.allow), approvable=tuple(rebased(self.approvable)))

    def keeping_allowances(self, keeps: Callable[[Rule], bool]) -> "Policy":
        """Return this policy with only those of its allow and approvable rules that pass a test."""
        allow, approvable = filter(keeps, self.allow), filter(keeps, self.approvable)
        return self._replace(allow=list(allow), approvable=tuple(approvable))

    def if_approved(self) -> "Policy":
        """Return the policy for a call that a person has approved: `ask` rules only allow."""
        return self._replace(allow=[*self.allow, *self.approvable], ask=())

    def if_unasked(self) -> "Policy":
        """Return the policy for a call that needs no approval: `ask` rules only deny."""
        allow = [rule for rule in self.allow if rule not in self.approvable]
        # An approvable command still brings the harmless ones with it, as any Bash rule does.
        allow += [rule._replace(pattern="true") for rule in self.approvable if rule.tool == "Bash"]
        return self._replace(allow=allow, deny=[*self.deny, *self.ask])

    def worktree_copy(self, path: Path) -> Path:
        """Map a path in the checkout to the same path in the worktree. Others are unchanged."""
        if self.checkout and self.worktree and path.is_relative_to(self.checkout):
            return self.worktree / path.relative_to(self.checkout)
        return path


def build_policy(settings: Settings, home: Path, protected: Iterable[Path] = ()) -> Policy:
    """Build the policy from the settings. `protected` lists more paths that must not be written."""
    cwd = settings.cwd
    allow = [Rule(tool, None, DEFAULT, cwd) for tool in tools.READERS]
    if settings.writable:
        allow += [
            Rule(tool, None, settings.source(Settings.writable), cwd) for tool in tools.WRITERS
        ]
    full_auto = settings.source(Settings.full_auto) if settings.full_auto else None
    denials = list(_rules(settings, Settings.deny_tool))
    secrets_rules = [rule for rule in denials if str(rule) == f"Read({SECRETS})"]
    if (sandbox := sandbox_source(settings)) or not full_auto:
        secrets_rules.append(Rule("Read", SECRETS, DEFAULT, cwd))
    ask = tuple(_rules(settings, Settings.ask_tool))
    approvable = tuple(filter(_can_allow, ask))
    allow += _rules(settings, Settings.allow_tool)
    return Policy(
        allow=[*allow, *(rule for rule in approvable if rule.tool not in tools.READERS)],
        ask=ask,
        approvable=approvable,
        deny=[rule for rule in denials if rule not in secrets_rules],
        secrets_rule=next(iter(secrets_rules), None),
        git=GitState(),
        folders=[Folder(real(cwd), DEFAULT), *_added_folders(settings)],
        full_auto=full_auto,
        mode="bypassPermissions" if full_auto else settings.permission_mode,
        mode_source=full_auto or settings.source(Settings.permission_mode),
        home=home,
        protected=tuple(map(real, protected)),
        sandbox=sandbox,
        hosts=tuple(settings.allow_host),
        exact_commands=settings.exact_commands,
    )


def sandbox_source(settings: Settings) -> Source | None:
    """Return what turns the sandbox on: its own setting, or a host that the user typed."""
    source = settings.source(Settings.sandbox)
    if settings.sandbox or (settings.entries(Settings.sandbox) and source.is_flags_or_variables):
        return source if settings.sandbox else None
    hosts = (entry.source for entry in settings.entries(Settings.allow_host))
    return next((each for each in hosts if each.is_flags_or_variables), None)


def _rules(settings: Settings, option: Option[Sequence[str]]) -> Iterator[Rule]:
    """Parse the rules of one option. An error names where the bad rule was set."""
    for text, source in dict.fromkeys(settings.entries(option)):
        try:
            for rule in parse_rules(text, source, source.base or settings.cwd):
                if option is Settings.allow_tool:
                    require_allowance(rule)
                yield rule
        except ValueError as problem:
            raise source.error(f"{source.locate(option.key)}: {problem}") from None


def _can_allow(rule: Rule) -> bool:
    """Tell whether a rule has a form that can allow a call, as `mcp__*` has not."""
    try:
        require_allowance(rule)
    except ValueError:
        return False
    return not rule.tests_parameter_only


def _added_folders(settings: Settings) -> list[Folder]:
    return [Folder(real(path), source) for path, source in settings.paths(Settings.add_dir)]
