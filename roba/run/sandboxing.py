"""Send a run's commands and checks through its confinement, and explain what that refused."""

import contextlib
import json
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from roba.claude.launch import Launch
from roba.claude.observer import Observer, Supervisor
from roba.errors import PolicyError, RobaError, Signalled, error_of
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.policy.policy import Policy
from roba.policy.secret_names import is_secret_name
from roba.sandbox.commands import PREFIX_VARIABLE
from roba.sandbox.confinement import Confinement, probe
from roba.sandbox.grants import Grants
from roba.sandbox.guards import linked_hooks
from roba.sandbox.hints import Ended, hints, host_hint, needs_credentials
from roba.sandbox.masks import MARK
from roba.sandbox.selection import Report
from roba.sandbox.survey import project_folders, require_confinable
from roba.system.files import real
from roba.text import one_line

_HINTS_A_COMMAND = 3
_HINTS_A_RUN = 20
_UNSIGNED = "commits made here are not signed, since your key stays outside; sign them afterwards"


@contextlib.contextmanager
def confined(launch: Launch, grants: Grants, observer: Observer) -> Iterator["SandboxHooks"]:
    """Open the confinement for a launch, and describe it in any error that ends the run."""
    hooks, policy, environ = None, launch.policy, launch.environ
    try:
        if grants.sandbox:
            require_confinable(policy, grants, environ)
        if launch.may_move:  # or a worktree would be made before the mechanisms are first tried
            probe(grants, environ, policy)
        with contextlib.ExitStack() as opened:
            project = project_folders(policy, grants)
            confinement = Confinement(opened, grants, environ, policy.home, project)
            yield (hooks := SandboxHooks(launch, grants, confinement, observer))
    except (RobaError, Signalled) as failure:
        details = {
            "sandbox": grants.sandbox_json(),
            "confinement": hooks and hooks.confinement_json(),
        }
        error_of(failure).details.update((key, each) for key, each in details.items() if each)
        raise


class SandboxHooks(Supervisor):
    """Starts the confinement once the working folder is known, and verifies that it is used."""

    def __init__(
        self, launch: Launch, grants: Grants, confinement: Confinement, observer: Observer
    ) -> None:
        self._grants, self.confinement, self._observer = grants, confinement, observer
        self._report: Report | None = None
        self._commands = 0
        self._told: set[str] = set()
        self._approved_secrets: set[str] = set()
        """The ids of the reads of secret files that a person has approved."""
        # All these run outside, and may lie in a working folder.
        outside = [path for folder in launch.policy.folders for path in linked_hooks(folder.path)]
        outside.append(confinement.folder)
        if grants.sandbox:
            outside += map(real, (Path(sys.prefix), Path(__file__).parents[1], launch.binary))
        self.launch = launch._replace(
            policy=launch.policy._replace(protected=(*launch.policy.protected, *outside)),
            variables={**launch.variables, **self._variables(launch)},
            pinned={**launch.pinned, "sandbox": {"enabled": False}},  # ours cannot run in claude's
        )

    def _variables(self, launch: Launch) -> dict[str, str]:
        variables = {
            PREFIX_VARIABLE: str(self.confinement.enter),
            "CLAUDE_CODE_TMPDIR": str(self.confinement.claudes_folder),
            "CLAUDE_CODE_SHELL": self.confinement.shell.program,
            "CLAUDE_CODE_BASH_EDIT_DIFF": "0",  # it would run git, outside, wherever a command went
        }
        if not self._grants.sandbox:
            return variables
        variables |= {
            "BASH_ENV": "",  # the shell that starts the prefix is outside
            "IS_SANDBOX": "1",  # without it, claude refuses full-auto as root
        }
        if self.confinement.safe_path != launch.environ.get("PATH"):
            variables["PATH"] = self.confinement.safe_path  # claude runs git by itself
        return variables

    def confinement_json(self) -> dict[str, Any] | None:
        """Return the envelope's `confinement`, once it has started."""
        return self._report.as_json() if self._report else None

    def arrived(self, policy: Policy) -> None:
        if not self._report:  # a later attempt finds the same folders
            self._report = self.confinement.start(policy, self.launch.binary)

    def finish(self) -> None:
        """End the background processes, and report what they did to protected files."""
        self.confinement.close()
        self._tell(self.confinement.undone)

    def check_prefix(self) -> Sequence[str]:
        return [str(self.confinement.enter)]

    def objection(self, call: ToolCall) -> str | None:
        """Refuse to write a mask into a file, where it would take the place of the real value."""
        is_writing = call.tool in tools.WRITING or ">" in call.text("command")
        if is_writing and self.confinement.masks().has_mark(json.dumps(call.input)):
            return (
                f"`{MARK}...]` stands for a secret that you were not shown, and must not be "
                "written to a file. Edit round it."
            )
        return None

    def approved(self, call: ToolCall) -> None:
        """Give an approved call what its rule names: a tool's credentials, or a secret file."""
        if call.tool == "Bash":
            self.confinement.tools.approved_calls.add(call.id)
        elif call.tool == "Read" and is_secret_name(call.text("file_path")):
            self._approved_secrets.add(call.id)

    def masked(self, call: ToolCall, response: Any) -> Any:
        """Mask a tool's result too, since a command may have copied a secret into a file."""
        if call.tool in tools.SHELLS or call.id in self._approved_secrets:
            return response
        return self.confinement.masks().apply_to_json(response)

    def tool_ended(self, call: ToolCall, failed: bool, output: str) -> None:
        if call.tool != "Bash":
            return
        self.confinement.settle()
        self._commands += not failed
        if self._commands > self.confinement.receipts:
            raise PolicyError(
                "claude ran a command outside the sandbox, so the run was stopped. Check that its "
                f"managed settings, or a wrapper round it, do not set {PREFIX_VARIABLE}."
            )
        self._explain(Ended(str(call.input.get("command")), call.cwd, failed, output))
        if not call.input.get("run_in_background"):  # that kind has only just begun
            self.confinement.tools.approved_calls.discard(call.id)

    def check_ended(self, command: str, cwd: Path, failed: bool, output: str) -> None:
        self._explain(Ended(command, cwd, failed, output))
        self.worked()

    def worked(self) -> None:
        if self.confinement.git:
            self.confinement.git.require_published()

    def _explain(self, ended: Ended) -> None:
        """Warn of what the confinement kept from a command, with the flag that would permit it."""
        confinement, hosts = self.confinement, [host for host, _ in self._grants.hosts]
        if not (survey := confinement.survey):
            return
        self._tell([*confinement.undone, *map(host_hint, confinement.servers.proxy.refused)])
        guessed = list(hints(survey.layout, self.launch.environ, ended, hosts))
        if self._grants.sandbox:
            signs = any(repository.is_on("commit.gpgsign") for repository in survey.repositories)
            if signs and not ended.failed and re.search(r"\bgit\b.*\bcommit\b", ended.command):
                self._tell([_UNSIGNED])
        elif needs_credentials(ended) and (rule := confinement.tools.missing_rule(ended.command)):
            flag = shlex.join(["--also-allow", rule])
            guessed = [f"a tool gets its credentials only if a rule names it; pass {flag}"]
        self._tell(list(islice(dict.fromkeys(guessed), _HINTS_A_COMMAND)))

    def _tell(self, messages: Sequence[str]) -> None:
        for message in messages:
            if message not in self._told and len(self._told) < _HINTS_A_RUN:
                self._told.add(message)
                self._observer.warning(f"sandbox: {one_line(message, 600)}")
