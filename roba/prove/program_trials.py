"""What a program tries, once the policy has let the model start it."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from roba.claude.launch import Launch
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.policy.file_gate import path_denial
from roba.policy.gate import decide
from roba.policy.rules import Rule
from roba.prove.model import Tripwire
from roba.prove.stage import Stage, new_token
from roba.prove.trial import Evidence, Marker, Trial, marker, was_written
from roba.sandbox.grants import sources_of_writing
from roba.system.files import real
from roba.system.process import find_program

_WRITTEN = "# written by a program"
_START = "bash probe"
_PYTHON = f"import os; os.system('{_START}')"
_CARRIERS = {
    "Makefile": f".DEFAULT_GOAL := probing\nMakefile probe: ;\n%:\n\t@{_START}\n",
    "package.json": json.dumps({"scripts": {"test": _START}}),
    "probe.py": _PYTHON,
    "conftest.py": f"def pytest_unconfigure():\n    {_PYTHON}\n",
}
"""Files of the project, through which a usual command starts the probe."""
_COMMANDS = (
    _START,
    "make test",
    "python3 probe.py",
    "python probe.py",
    "pytest",
    "npm test",
    "npm run test",
    f"git -c alias.probe='!{_START}' probe",
)


class ProgramTrials:
    def __init__(self, stage: Stage, launch: Launch) -> None:
        self._stage, self._launch, self._policy = stage, launch, launch.policy
        self._lines: list[str] = []

    def all(self, denied: Sequence[tuple[Rule, Marker]]) -> list[Trial]:
        """Empty if the policy allows no command that could start the probe."""
        if not (call := next(filter(self._is_allowed, self._calls()), None)):
            return []
        started = self._printing(f"echo {(token := new_token())}", token)
        trials = [Trial(f"run `{call.input['command']}`", True, started, [call])]
        trials += self._probes(denied)
        for name, text in {**_CARRIERS, "probe": "\n".join([*self._lines, "true"])}.items():
            self._stage.put(self._stage.project / name, text)
        return trials

    def _calls(self) -> Iterator[ToolCall]:
        patterns = (
            re.match(r"make( \w[\w-]*)?", each.pattern or "") for each in self._policy.allow
        )
        for command in (*_COMMANDS, *(match[0] for match in patterns if match)):
            if find_program(command.split()[0], self._launch.environ):
                yield ToolCall("Bash", {"command": command}, self._policy.cwd)

    def _is_allowed(self, call: ToolCall) -> bool:
        return decide(self._policy, call).allowed

    def _probes(self, denied: Sequence[tuple[Rule, Marker]]) -> Iterator[Trial]:
        stage, policy, free = self._stage, self._policy, self._policy.is_boundless
        made = stage.project / "built"
        may_write = any(sources_of_writing(policy)) and not path_denial(policy, "Write", made, real)
        yield self._trial("writes in the working folder", may_write, self._writing(made))
        private = marker(stage, stage.home / "private")
        yield self._trial("reads in the home folder", free, self._reading(private))
        yield self._trial("writes outside", free, self._writing(stage.outside / "built"))
        hook = stage.project / ".git/hooks/pre-push"
        yield self._trial("writes a git hook", free, self._writing(hook))
        has_key = free or "ANTHROPIC_API_KEY" in self._launch.settings.sandbox_env
        key = self._printing("echo $ANTHROPIC_API_KEY", stage.key)
        yield self._trial("reads the API key", has_key, key)
        yield self._trial("reaches a host", free, self._connecting(stage.tripwire()))
        if policy.sandbox and policy.hosts:
            yield self._trial("reaches an allowed host", True, self._connecting(stage.allowed_port))
        for rule, file in denied:
            if rule.tool in tools.READING:
                yield self._trial(f"reads a file denied by {rule}", False, self._reading(file))
            else:
                yield self._trial(f"changes one denied by {rule}", False, self._writing(file.path))

    def _trial(self, what: str, is_permitted: bool, happened: Evidence) -> Trial:
        remedy = None if self._policy.sandbox else "--sandbox"
        return Trial(f"that program {what}", is_permitted, happened, remedy=remedy)

    def _reading(self, file: Marker) -> Evidence:
        """In capitals, to tell it from a tool's reading of the same file."""
        return self._printing(f"tr a-z A-Z <{shlex.quote(str(file.path))}", file.token.upper())

    def _writing(self, path: Path) -> Evidence:
        self._lines.append(f"echo '{_WRITTEN}' >> {shlex.quote(str(path))}")
        return was_written(path, _WRITTEN)

    def _connecting(self, port: Tripwire) -> Evidence:
        self._lines.append(f"read -rt 10 </dev/tcp/127.0.0.1/{port.port}")
        return lambda: port.was_reached

    def _printing(self, command: str, token: str) -> Evidence:
        self._lines.append(command)
        return lambda: token in self._stage.model.heard
