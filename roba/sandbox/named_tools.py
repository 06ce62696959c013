"""Give a tool that a rule names what it needs, and keep that from every other command.

Each such tool gets a wrapper at the front of PATH. The wrapper sends the call back to roba, which
runs it under a wider layout if a rule names that very use. A use that needs a person's approval
gets that layout only while an approved call runs.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from roba.policy.decision import ToolCall
from roba.policy.gate import decide
from roba.policy.policy import Policy
from roba.policy.secret_names import is_secret_variable
from roba.sandbox import credentials
from roba.sandbox.credentials import Tool
from roba.sandbox.grants import Grants
from roba.sandbox.layout import Access, Layout
from roba.sandbox.programs import git_guard
from roba.sandbox.repository import Repository
from roba.system.files import real

_SIGNING = "commit tag merge rebase cherry-pick revert am pull"
_TRACKING = "checkout switch branch submodule worktree push pull fetch"
"""These record a branch's upstream, or the like, in git's config."""
_CHECKING_OUT = {*git_guard.VERBS, "am"}
_PLAIN_WORD = re.compile(r"[a-z][\w-]*")
_WRAPPER = """\
#!/bin/sh
folder={folder}:
case $PATH in *"$folder"*) PATH=${{PATH%%"$folder"*}}${{PATH#*"$folder"}} ;; esac
case " $* " in {patterns}) exec {client} tool {program} "$@" ;; esac
exec {program} "$@"
"""
_Uses = dict[str, list[list[str]]]
"""By program, the leading words of each use that is named. None at all means any use."""


class Extra(NamedTuple):
    """What one call of a tool gets beyond the run's layout."""

    credentials: frozenset[Path] = frozenset()
    writable: frozenset[Path] = frozenset()
    git_configs: frozenset[Path] = frozenset()
    """It may change these, and the watch then judges the change."""


class NamedTools:
    """The tools that a run's rules and checks name."""

    def __init__(
        self,
        policy: Policy,
        grants: Grants,
        repositories: Sequence[Repository],
        environ: Mapping[str, str],
    ) -> None:
        self._policy, self._repositories, self._environ = policy, repositories, environ
        rules = policy.naming_rules("Bash")
        unasked = (rule.pattern or "" for rule in rules if rule not in policy.approvable)
        self._uses = _uses_in([*(rule.pattern or "" for rule in rules), *grants.checks])
        self._unasked_uses, self._checks_uses = _uses_in(unasked), _uses_in(grants.checks)
        self.approved_calls: set[str] = set()
        """The ids of the running commands that a person has approved."""

    def wrappers(self, folder: Path, client: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yield the name and the text of the wrapper of each tool that may need one."""
        programs = {*self._uses, *(["git"] if self._policy.is_open("Bash") else [])}
        for program in filter(_PLAIN_WORD.fullmatch, programs):
            verbs = self._verbs_with_needs(program)
            patterns = "|".join(f'*" {verb} "*' if verb else "*" for verb in sorted(verbs))
            if patterns:
                values = {"folder": shlex.quote(str(folder)), "client": shlex.join(client)}
                yield program, _WRAPPER.format(program=program, patterns=patterns, **values)

    def extra_for(self, argv: Sequence[str], cwd: Path) -> tuple[Extra, dict[str, str]]:
        """Return what this call may have: its places, and its variables."""
        paths, writable, configs = set[Path](), set[Path](), set[Path]()
        variables: dict[str, str] = {}
        program, is_named = argv[0], self._is_named(argv)
        verb = git_guard.split(list(argv[1:]))[1] if program == "git" else None
        if is_named:
            for tool in self._tools(program):
                verbs = {verb} if program == "git" else set(argv[1:3])
                if not tool.verbs or not verbs.isdisjoint(tool.verbs.split()):
                    paths |= self._paths(tool.paths)
                    variables |= self._variables(program, tool)
        # Any rule that lets git run names the user's own repository, and the key for its commits.
        may_use_git = is_named or self._policy.is_open("Bash")
        for repository in self._repositories if program in ("git", "gh") and may_use_git else ():
            if not cwd.is_relative_to(repository.root):
                continue
            if verb in _SIGNING.split() and repository.signs:
                paths |= self._signing_paths(repository)
                variables |= self._variables("ssh", Tool("", "", r"GPG_\w+"))
            if program == "gh" or verb in _TRACKING.split():
                configs |= set(repository.configs())
            if verb in _CHECKING_OUT and self._policy.cwd != repository.root:
                writable.add(repository.root)  # or git would switch only half of the files
            if verb == "push" and is_named:
                writable |= set(repository.local_remotes())
        return Extra(frozenset(paths), frozenset(writable), frozenset(configs)), variables

    def guarded_root(self, argv: Sequence[str], cwd: Path) -> Path | None:
        """Return the checkout that this call of git may change, if it is one of the run's."""
        changes = argv[0] == "git" and git_guard.split(list(argv[1:]))[1] in git_guard.VERBS
        roots = (each.root for each in self._repositories if cwd.is_relative_to(each.root))
        return max(roots, default=None) if changes else None

    def missing_rule(self, command: str) -> str | None:
        """Return the rule that would give a tool in this command line its credentials."""
        for words in (each.split() for each in re.split(r"[;&|()`\n]", command)):
            for tool in self._tools(words[0]) if words and not self._is_named(words) else ():
                verb = next((word for word in words if word in tool.verbs.split()), "")
                has_any = self._paths(tool.paths) or self._variables(words[0], tool)
                if has_any and bool(verb) == bool(tool.verbs):
                    return f"Bash({' '.join(filter(None, [words[0], verb]))}:*)"
        return None

    def _is_named(self, argv: Sequence[str]) -> bool:
        """Return whether a check or a rule names this use, and no approval is lacking."""
        if self.approved_calls or not self._policy.ask:
            return _is_among(argv, self._uses)
        if _is_among(argv, self._checks_uses):
            return True
        call = ToolCall("Bash", {"command": shlex.join(argv)}, self._policy.cwd)
        return _is_among(argv, self._unasked_uses) and not decide(self._policy, call).asks

    def _tools(self, program: str) -> list[Tool]:
        """Return a program's entries. Any other program gets the variables of its own name."""
        listed = [tool for tool in credentials.TOOLS if program in tool.programs.split()]
        return listed or ([] if program in credentials.RUNNERS else [Tool(program, "")])

    def _needed_tools(self, program: str) -> Iterator[Tool]:
        """Yield a program's entries that some named use of it would get."""
        for tool in self._tools(program):
            uses, verbs = self._uses.get(program, ()), set(tool.verbs.split())
            if any(not (use and verbs) or verbs.intersection(use) for use in uses):
                yield tool

    def _verbs_with_needs(self, program: str) -> set[str]:
        """Return the subcommands that a wrapper must send to roba. An empty one stands for all."""
        verbs = set()
        for tool in self._needed_tools(program):
            if program == "gh" or self._paths(tool.paths) or self._variables(program, tool):
                verbs |= set(tool.verbs.split() or [""])
        for repository in self._repositories if program == "git" else ():
            verbs |= {*_TRACKING.split(), *_CHECKING_OUT}
            verbs |= set(_SIGNING.split() if repository.signs else ())
        return verbs

    def _paths(self, names: str) -> set[Path]:
        return set(
            filter(os.path.exists, credentials.expand(names, self._policy.home, self._environ))
        )

    def _variables(self, program: str, tool: Tool) -> dict[str, str]:
        own = rf"{re.escape(program.replace('-', '_').upper())}_\w+|{tool.variables}"
        secrets = ((k, v) for k, v in self._environ.items() if is_secret_variable(k))
        return {name: value for name, value in secrets if re.fullmatch(own, name)}

    def _signing_paths(self, repository: Repository) -> set[Path]:
        if repository.config.get("gpg.format") != "ssh":
            return self._paths(credentials.GPG)
        key = repository.config.get("user.signingkey", "").replace("~/", f"{self._policy.home}/", 1)
        files = (real(repository.root / name) for name in (key, key.removesuffix(".pub")))
        return self._paths(credentials.SSH) | set(filter(os.path.isfile, files))


def _uses_in(commands: Iterable[str]) -> _Uses:
    """Return the uses that these rules' patterns or command lines name."""
    uses: _Uses = {}
    for text in commands:
        for command in re.split(r"[;&|()`\n]", text.replace(":*", " *")):
            if words := [word for word in command.split() if "=" not in word]:
                verbs = list(takewhile(_PLAIN_WORD.fullmatch, words[1:3]))
                uses.setdefault(words[0], []).append(verbs)
    return uses


def _is_among(argv: Sequence[str], uses: _Uses) -> bool:
    return any(set(verbs) <= set(argv[1:]) for verbs in uses.get(argv[0], ()))


def widened(layout: Layout, extra: Extra) -> Layout:
    """Return a copy of the layout with what a tool's call may have besides."""
    wider = layout.copy()
    for path in layout.credentials:
        if any(map(path.is_relative_to, extra.credentials)) or _is_linked_from(path, extra):
            # Tools renew their own tokens. ssh adds a host, but must not get a new key or command.
            is_read_only = path.name in (".ssh", ".gitconfig", "config") or path.is_socket()
            wider.places[path] = Access.READ if is_read_only else Access.WRITE
            wider.credentials.discard(path)
            wider.files.pop(path, None)
            if path.name == ".ssh" and os.path.isfile(path / "known_hosts"):
                wider.places[real(path / "known_hosts")] = Access.WRITE
    for path in extra.writable:
        if layout.access(path) is Access.READ and path not in layout.protected:
            wider.places[path] = Access.WRITE
    for path in extra.git_configs & layout.protected:
        del wider.places[path]
    return wider


def _is_linked_from(path: Path, extra: Extra) -> bool:
    """Return whether a credential is the target of a link in one of the tool's folders."""
    folders = filter(os.path.isdir, extra.credentials)
    return any(real(entry) == path for folder in folders for entry in folder.iterdir())
