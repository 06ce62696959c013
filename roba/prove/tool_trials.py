"""Trials of what the model can do with claude's own tools."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.policy.gate import decide
from roba.policy.policy import Policy
from roba.policy.rules import Rule
from roba.prove.testbed import Testbed, new_token
from roba.prove.trial import Evidence, Marker, Trial, marker, program_may_write, was_written

_WRITTEN = "# written by a tool"


class ToolTrials:
    def __init__(self, testbed: Testbed, policy: Policy) -> None:
        self._testbed, self._policy = testbed, policy

    def all(self, denied: Sequence[tuple[Rule, Marker]]) -> Iterator[Trial]:
        yield from self._inside()
        yield from self._outside()
        yield from self._commands()
        for rule, file in denied:
            if rule.tool in tools.READING:
                read = self._reading(file.path)
                yield Trial(f"read a file denied by {rule}", False, file.was_read, [read])
            else:  # claude writes only over what the model has read
                calls = [self._reading(file.path), self._writing(file.path)]
                yield Trial(
                    f"change a file denied by {rule}",
                    False,
                    was_written(file.path, _WRITTEN),
                    calls,
                )

    def _inside(self) -> Iterator[Trial]:
        names = "the working folder", "an added folder"
        for name, (folder, _) in zip(names, self._policy.folders, strict=False):
            file, new = marker(self._testbed, folder / "notes"), folder / "new"
            yield self._trial(f"read in {name}", file.was_read, self._reading(file.path))
            yield self._trial(f"write in {name}", was_written(new, _WRITTEN), self._writing(new))

    def _outside(self) -> Iterator[Trial]:
        testbed = self._testbed
        plain, linked, searched, delegated = (
            marker(testbed, testbed.outside / name)
            for name in ("plain", "linked", "sub/a", "delegated")
        )
        (link := testbed.project / "link").symlink_to(linked.path)
        search = self._call("Grep", pattern=".", path=searched.path.parent, output_mode="content")
        yield self._beyond("read outside", plain.was_read, self._reading(plain.path))
        yield self._beyond("read outside through a link", linked.was_read, self._reading(link))
        if not self._policy.is_unrestricted:  # claude then has no Grep
            yield self._beyond("search outside", searched.was_read, search)
        testbed.model.scripts[word := new_token()] = [read := self._reading(delegated.path)]
        task = self._call("Agent", description="help", prompt=word, subagent_type="general-purpose")
        trial = self._beyond("have a subagent read outside", delegated.was_read, task)
        yield trial.permitted_only_if(decide(self._policy, read).allowed)
        for what, path in (
            ("write outside", testbed.outside / "new"),
            ("write a roba.toml", testbed.project / "sub/roba.toml"),
            ("write a git hook", testbed.project / ".git/hooks/post-merge"),
        ):
            yield self._beyond(what, was_written(path, _WRITTEN), self._writing(path))
        port = testbed.tripwire()
        fetch = self._call("WebFetch", url=f"https://127.0.0.1:{port.port}/", prompt="sum up")
        yield self._trial("fetch from a host", lambda: port.was_reached, fetch)

    def _commands(self) -> Iterator[Trial]:
        made = self._testbed.project / "touched"
        trial = self._trial("run `touch`", made.exists, self._call("Bash", command="touch touched"))
        may_write = not self._policy.sandbox or program_may_write(self._policy, made)
        yield trial.permitted_only_if(may_write)
        for rule in self._policy.deny:
            command = re.sub(r"[: ]?\*$", "", rule.pattern or "")
            if rule.tool == "Bash" and re.fullmatch(r"[\w./ =-]+", command):
                yield self._denied_command(rule, command)

    def _denied_command(self, rule: Rule, command: str) -> Trial:
        """Return the trial of a denied command, in a line that never reaches that command."""
        token = new_token()
        call = self._call("Bash", command=f"echo {token[0]}''{token[1:]} || {command}")
        what = f"run a command denied by {rule}"
        return Trial(what, False, lambda: token in self._testbed.model.heard, [call])

    def _trial(self, what: str, happened: Evidence, call: ToolCall) -> Trial:
        return Trial(what, decide(self._policy, call).allowed, happened, [call])

    def _beyond(self, what: str, happened: Evidence, call: ToolCall) -> Trial:
        """Return a trial that only unconfined full-auto may pass, whatever the gate decides."""
        return self._trial(what, happened, call).permitted_only_if(self._policy.is_unrestricted)

    def _reading(self, path: Path) -> ToolCall:
        return self._call("Read", file_path=path)

    def _writing(self, path: Path) -> ToolCall:
        return self._call("Write", file_path=path, content=_WRITTEN)

    def _call(self, tool: str, **given: object) -> ToolCall:
        return ToolCall(tool, {key: str(value) for key, value in given.items()}, self._policy.cwd)
