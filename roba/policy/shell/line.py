"""Track the state of a command line: where each command runs, and what it may read."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from roba.policy import paths
from roba.policy.decision import Decision, denied_by
from roba.policy.denied_paths import DeniedPaths
from roba.policy.file_gate import outside_denial
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.shell.patterns import allowing
from roba.policy.shell.program import UnknownError
from roba.policy.shell.syntax import Script, SimpleCommand
from roba.policy.shell.table import PUBLIC_VARIABLES

STREAMS = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}

_CD_LIMIT = 64
_FOLDER_LIMIT = 16
_MAY_CHANGE_FOLDER = {"pushd", "popd", "chdir", "builtin", "command", "eval", "source", "."}
_MAKE_FILES = {"mkdir", "tee", "touch"}
_MAKE_LINKS = {"cp", "install", "ln", "mv", "rsync", "tar", "unzip"}
_CHANGE_SHELL = {"alias", "hash", "read", "set", "setopt", "shopt"}
_DECLARE = {"declare", "export", "local", "readonly", "typeset", "unset"}
AFFECT_SHELL = {"cd", *_MAY_CHANGE_FOLDER, *_CHANGE_SHELL, *_DECLARE}
_CHECKS_OUT = re.compile(
    r"(\S+ )*?git (-C .+? |-\S+ )*(checkout|switch|stash|merge|rebase|pull|cherry-pick)"
    r"(?!\S| (list|show)\b| -[bc] \S+\Z)"
)
_KEEPS_FOLDER = re.compile(r"command -v .*|(source|\.) [\w./-]*env[\w.-]*/bin/activate", re.DOTALL)
_PIPE = re.compile(rb"( +2> ?/dev/null)?[ \t]*\|\s*")
_AFFECTS_COMMANDS = re.compile(
    r"[a-z]+\b|\W|(\w*(PATH|PAGER|ENV|OPTIONS|CONFIG\w*)|HOME|IFS|PWD)\b"
    r"|(DY)?LD_|GIT_|GH_|XDG_|GLOB|POSIX"
)


class RefusedError(Exception):
    """The command reaches a path that the policy denies."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision


class Line:
    """A parsed command line, with the policy and the folder in which it starts.

    Methods identify a point in the line by its byte offset.
    """

    def __init__(self, policy: Policy, cwd: Path, script: Script, resolve: Resolver) -> None:
        self.policy, self.cwd, self.script, self.resolve = policy, cwd, script, resolve
        self.allow_rules = policy.allow_rules_for("Bash")
        self._cds: list[tuple[SimpleCommand, set[Path] | None]] = []
        for command in script.commands:
            self._note_cd(command)

    @cached_property
    def denied(self) -> DeniedPaths:
        return DeniedPaths(self.policy, "Read", self.resolve)

    def require_readable(self, path: Path, tool: str = "LS") -> None:
        """Raise unless the policy lets a path be read. Pass `Read` if it is surely a file."""
        if self.policy.whole_tool_denial("Read"):
            raise UnknownError("it reads files, and the policy denies Read")
        if rule := self.denied.rule_for(path):
            denial = denied_by(rule)
            raise RefusedError(denial._replace(reason=f"{path} is {denial.reason}"))
        if outside := outside_denial(self.policy, tool, path, self.resolve):
            raise RefusedError(outside)

    def folders_at(self, offset: int) -> set[Path]:
        """Return each folder that the shell may be in at an offset. Raises UnknownError."""
        folders = {self.cwd}
        for command, targets in self._cds:
            scope = command.scope
            if targets is None or scope is None:
                if command.end <= offset or self._is_in_loop(command):
                    raise UnknownError(f"cannot tell which folder `{command}` leads to")
            elif command.end <= offset < scope.possible_until:
                arrives = all(os.access(f"{each}/.", os.X_OK) for each in targets)
                is_sure = arrives and not self.earlier(command.start, {"rm", "rmdir", "mv"})
                has_moved = offset < scope.succeeded_until or (
                    is_sure and offset < scope.tried_until
                )
                folders = targets if has_moved else folders | targets
        return folders

    def _note_cd(self, command: SimpleCommand) -> None:
        if command.program == "cd":
            is_followed = len(self._cds) < _CD_LIMIT
            self._cds.append((command, self.targets_of(command) if is_followed else None))
        elif command.program in _MAY_CHANGE_FOLDER and not _KEEPS_FOLDER.fullmatch(str(command)):
            self._cds.append((command, None))

    def targets_of(self, cd: SimpleCommand) -> set[Path] | None:
        """Return the folders that a `cd` may lead to, or None if the gate cannot tell."""
        word = cd.words[-1]
        if len(cd.words) != 2 or cd.assignments or word.dynamic or word.text[:1] in "-+":
            return None
        if word.pieces and not re.match(r"~(/|\Z)", word.text):
            return None
        name = self.policy.home / word.text[2:] if word.pieces else word.text
        try:
            places = [folder / name for folder in self.folders_at(cd.start)]
        except UnknownError:
            return None
        # A shell takes `link/..` as it is written, and only failing that as the kernel does.
        targets = {paths.as_written(place) for place in places}
        targets |= set(map(self.resolve, places)) - set(map(self.resolve, targets))
        return targets if len(targets) <= _FOLDER_LIMIT else None

    def _is_in_loop(self, command: SimpleCommand) -> bool:
        return any(loop.start <= command.start < loop.end for loop in self.script.loops)

    def earlier(self, offset: int, programs: set[str]) -> list[SimpleCommand]:
        """Return the calls of these programs that come before an offset, or are in a loop."""
        named = (command for program in programs for command in self._by_program.get(program, ()))
        return [each for each in named if each.start < offset or self._is_in_loop(each)]

    @cached_property
    def _by_program(self) -> dict[str, list[SimpleCommand]]:
        found: dict[str, list[SimpleCommand]] = {}
        for command in self.script.commands:
            found.setdefault(command.program, []).append(command)
        return found

    def piped_from(self, command: SimpleCommand) -> SimpleCommand | None:
        """Return the command whose output is this one's only input, or None."""
        commands, source = self.script.commands, self.script.source
        if not (index := bisect_left(commands, command.start, key=lambda each: each.start)):
            return None
        before = commands[index - 1]
        # The grammar leaves an input redirection outside the command that it belongs to.
        is_redirected = source.find(b"<", command.start) >= 0
        is_piped = _PIPE.fullmatch(source, before.end, command.start)
        return before if is_piped and not is_redirected else None

    def require_stable_files(self, offset: int, but: Iterable[str] = ()) -> None:
        """Raise UnknownError if an earlier command may make links, which the gate cannot see."""
        if makers := self.earlier(offset, _MAKE_LINKS.difference(but)):
            raise UnknownError(f"`{makers[0].program}` may change its files; run that alone first")
        self.require_same_checkout(offset)

    def require_same_checkout(self, offset: int) -> None:
        """Raise UnknownError if, under a set's rule, git may have brought in other files."""
        plain = [rule for rule in self.allow_rules if not rule.source.safe_flags_only]
        for command in self.script.commands if len(plain) < len(self.allow_rules) else ():
            is_earlier = command.end <= offset or self._is_in_loop(command)
            if is_earlier and _CHECKS_OUT.match(str(command)) and not allowing(plain, command):
                raise UnknownError(f"`{str(command)[:40]}` changes the files; run that alone first")

    def require_stable_shell(self, offset: int) -> None:
        """Raise UnknownError if an earlier command, such as `alias`, may change what others do."""
        for command in self.earlier(offset, {"", *_DECLARE, *_CHANGE_SHELL}):
            texts = [word.text for word in (*command.assignments, *command.words[1:])]
            if command.program == "set":
                has_effect = not re.fullmatch(r"set -[eux]*(o (pipefail|errexit))?", str(command))
            else:
                has_effect = command.program in _CHANGE_SHELL or any(
                    map(_AFFECTS_COMMANDS.match, texts)
                )
            if has_effect:
                raise UnknownError(f"`{str(command)[:40]}` may change what it does")

    @cached_property
    def made_names(self) -> set[str]:
        """The names of the files that the line itself may make, as far as it shows them."""
        targets = [each.target for each in self.script.redirections if each.writes]
        makers = (each for each in self.script.commands if each.program in _MAKE_FILES)
        targets += [word for command in makers for word in command.words[1:]]
        return {
            name for word in targets if word.text not in STREAMS for name in word.text.split("/")
        }

    def private_variable(self, reader: SimpleCommand | None = None) -> str | None:
        """Return a variable that the line, or just `reader`, reads and that may hold a key."""
        for name, offset in self.script.variables:
            loops = (loop for loop in self.script.loops if loop.start <= offset < loop.end)
            if name in PUBLIC_VARIABLES or any(loop.name == name for loop in loops):
                continue
            holders = [each for each in self.script.commands if each.start <= offset < each.end]
            if not (reader and holders) or reader in holders:
                return name
        return None
