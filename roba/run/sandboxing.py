"""Send a run's commands and checks through the sandbox, and explain what it refused."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from roba.claude.launch import Launch
from roba.claude.observer import Observer, Supervisor
from roba.errors import PolicyError, RobaError, Signalled, error_of
from roba.policy.decision import ToolCall
from roba.policy.policy import Policy
from roba.sandbox.enclosure import Enclosure, require_working
from roba.sandbox.grants import Grants
from roba.sandbox.guards import linked_hooks
from roba.sandbox.hints import Ended, hints, host_hint
from roba.sandbox.layout import Layout
from roba.sandbox.survey import project_folders, require_confinable, survey
from roba.sandbox.toolchains import offer_ripgrep
from roba.system.files import real
from roba.text import one_line

_HINTS_A_COMMAND = 3
_HINTS_A_RUN = 20


@contextlib.contextmanager
def sandboxed(launch: Launch, grants: Grants, observer: Observer) -> Iterator["SandboxHooks"]:
    """Open the sandbox for a launch, and add its grants to any error that ends the run."""
    try:
        require_confinable(launch.policy, grants, launch.environ)
        project = project_folders(launch.policy, grants)
        if launch.may_move:  # or a worktree would be made before the sandbox is first tried
            require_working(launch.environ, project, launch.policy.home)
        with contextlib.ExitStack() as opened:
            yield SandboxHooks(launch, grants, Enclosure(opened, launch.environ, project), observer)
    except (RobaError, Signalled) as failure:
        error_of(failure).details["sandbox"] = grants.as_json()
        raise


class SandboxHooks(Supervisor):
    """Builds the sandbox once the working folder is known, and verifies that commands ran in it."""

    def __init__(
        self, launch: Launch, grants: Grants, enclosure: Enclosure, observer: Observer
    ) -> None:
        self._grants, self._enclosure, self._observer = grants, enclosure, observer
        self._layout: Layout | None = None
        self._commands = 0
        self._told: set[str] = set()
        # All these run outside the sandbox, and may lie in a working folder.
        own = map(real, (Path(sys.prefix), Path(__file__).parents[1], launch.binary))
        hooks = (path for folder in launch.policy.folders for path in linked_hooks(folder.path))
        self.launch = launch._replace(
            policy=launch.policy._replace(protected=(*launch.policy.protected, *own, *hooks)),
            variables={**launch.variables, **self._variables(launch)},
            pinned={**launch.pinned, "sandbox": {"enabled": False}},  # ours cannot run in claude's
        )

    def _variables(self, launch: Launch) -> dict[str, str]:
        variables = {
            "CLAUDE_CODE_SHELL_PREFIX": str(self._enclosure.enter),
            "CLAUDE_CODE_TMPDIR": str(self._enclosure.claudes_folder),
            # The shell that starts the prefix is outside, and must read nothing of the model's.
            "CLAUDE_CODE_SHELL": self._enclosure.bash,
            "BASH_ENV": "",
            "CLAUDE_CODE_BASH_EDIT_DIFF": "0",  # it would run git, outside, wherever a command went
            "IS_SANDBOX": "1",  # without it, claude refuses full-auto as root
        }
        if self._enclosure.safe_path != launch.environ.get("PATH"):
            variables["PATH"] = self._enclosure.safe_path  # claude runs git by itself
        return variables

    def arrived(self, policy: Policy) -> None:
        if not self._layout:  # a later attempt finds the same folders
            self._layout = survey(
                policy, self._grants, self.launch.environ, self._enclosure.safe_path
            )
            offer_ripgrep(self._layout, self.launch.binary)
            self._enclosure.confine(self._layout, policy.hosts)

    def check_prefix(self) -> Sequence[str]:
        return [str(self._enclosure.enter)]

    def tool_ended(self, call: ToolCall, failed: bool, output: str) -> None:
        if call.tool != "Bash":
            return
        if failed:
            self._enclosure.sweep()
        else:
            self._commands += 1
        if self._commands > self._enclosure.receipts:
            raise PolicyError(
                "claude ran a command outside the sandbox, so the run was stopped. Check that its "
                "managed settings, or a wrapper round it, do not set CLAUDE_CODE_SHELL_PREFIX."
            )
        self._explain(str(call.input.get("command")), call.cwd, failed, output)

    def check_ended(self, command: str, cwd: Path, failed: bool, output: str) -> None:
        self._explain(command, cwd, failed, output)

    def _explain(self, command: str, cwd: Path, failed: bool, output: str) -> None:
        """Warn of what the sandbox probably refused a command, and of the flag that grants it."""
        assert self._layout
        guessed = hints(self._layout, self.launch.environ, Ended(command, cwd, failed, output))
        known = [*self._enclosure.set_aside, *map(host_hint, self._enclosure.refused_hosts)]
        for message in (*known, *islice(dict.fromkeys(guessed), _HINTS_A_COMMAND)):
            if message not in self._told and len(self._told) < _HINTS_A_RUN:
                self._told.add(message)
                self._observer.warning(f"sandbox: {one_line(message, 600)}")
