"""Get a person's answer to a call that an `ask` rule matches, or pause the run at that call.

To pause, the gate answers `defer`. Claude then ends its turn and keeps the call in its log, so
roba stores nothing. When the session is resumed, claude puts that call to the gate again, before
any prompt and before its `init` event.
"""

import os
import shlex
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from roba.claude.launch import Launch
from roba.errors import ApprovalError, PolicyError, RobaError, UsageError
from roba.policy import tools
from roba.policy.decision import Decision, ToolCall, denied
from roba.policy.gate import decide
from roba.policy.policy import Policy
from roba.system.files import real
from roba.text import one_line

Asker = Callable[[ToolCall, str], bool | str | None]
"""Takes a call and why it needs approval. Returns what `Observer.ask` does."""


class Ruling(NamedTuple):
    """What becomes of a call: the gate's decision, changed by a person's answer."""

    decision: Decision
    by: str = "roba"
    pauses: bool = False


class Approvals:
    """Follows one launch's calls that need a person."""

    def __init__(self, launch: Launch, ask: Asker) -> None:
        self._launch, self._ask = launch, ask
        self._paused: ToolCall | None = None
        self.approved: set[str] = set()
        """The ids of the calls that a person has approved."""
        self.error: RobaError | None = None
        """Why the approved call could not run. It then still waits."""

    def rule(self, policy: Policy, call: ToolCall, by_subagent: bool) -> Ruling:
        """Put a call to the gate, and to a person if the gate says so."""
        pending = self._launch.session.pending
        if pending and call.id == pending.id:
            return self._rule_on_resumed(policy, call, pending)
        decision = decide(policy, call)
        if self._paused and not by_subagent and (decision.allowed or decision.asks):
            # Claude would run this call before the paused one, or drop it if it paused too.
            waiting = one_line(str(self._paused), 100)
            reason = f"it came after {waiting}, which waits for approval; make it again afterwards"
            return Ruling(denied(reason))
        if not decision.asks:
            return Ruling(decision)
        answer = self._ask(call, decision.reason)
        if answer is True:
            self.approved.add(call.id)
            return Ruling(_approved(decision))
        if answer is not None:
            return rejection(answer)
        if obstacle := self._obstacle_to_pausing(by_subagent):
            return Ruling(decision._replace(asks=False, reason=f"{decision.reason}, {obstacle}"))
        self._paused = call
        return Ruling(decision, pauses=True)

    def call_ended(self, call_id: str) -> None:
        """Forget a pause that did not happen, since a hook of the user's refused the call."""
        if self._paused and self._paused.id == call_id:
            self._paused = None

    def _obstacle_to_pausing(self, by_subagent: bool) -> str | None:
        if by_subagent:
            return "and a subagent cannot wait for it; the main agent must make this call"
        if self._launch.settings.no_session_persistence:
            return "and a run with no session log cannot wait for it"
        return None

    def _rule_on_resumed(self, policy: Policy, call: ToolCall, pending: ToolCall) -> Ruling:
        """Rule on the call that the session was paused at. Only `--approve` lets it run.

        `pending` is the call as the person saw it, and `call` is what claude now makes of it.
        """
        if not self._launch.approves:
            return rejection(self._launch.settings.reject)
        decision = decide(policy, pending)
        if not any(real(pending.cwd).is_relative_to(folder.path) for folder in policy.folders):
            self.error = UsageError(
                f"the call that waits was made in {pending.cwd}, and this run works in "
                f"{policy.cwd}; approve it there, or pass --reject"
            )
        elif decision.verdict == "deny":
            self.error = cannot_approve(pending, decision)
        if self.error:
            return Ruling(decision, pauses=True)
        self.approved.add(call.id)
        given = decision.new_input or pending.input
        if pending.cwd != call.cwd:
            given = _in_folder(pending.tool, given, str(pending.cwd))
        return Ruling(
            _approved(decision)._replace(new_input=None if given == call.input else given)
        )


def _in_folder(tool: str, given: Mapping[str, Any], folder: str) -> Mapping[str, Any]:
    """Return the input with which a call acts in `folder`, as claude forgets any `cd`."""
    if tool in tools.SHELLS:
        return {**given, "command": f"cd {shlex.quote(folder)} || exit\n{given.get('command')}"}
    if tool in ("Glob", "Grep"):
        return {**given, "path": os.path.join(folder, str(given.get("path") or ""))}
    return given


def rejection(answer: bool | str) -> Ruling:
    """Return the denial of a call that a person did not approve. A string is their reason."""
    reason = f"a person rejected it: {answer}" if isinstance(answer, str) and answer else None
    return Ruling(denied(reason or "a person did not approve it"), "person")


def cannot_approve(call: ToolCall, decision: Decision) -> PolicyError:
    """Return the error for `--approve` under a policy that denies the call."""
    return PolicyError(
        f"this command's policy denies {one_line(str(call), 100)}: {decision.reason}. The call "
        "still waits; approve it with the flags or the profile of the run that paused."
    )


def waiting_error(call: ToolCall) -> ApprovalError:
    """Return the error of a run that is paused at this call."""
    error = ApprovalError(f"{one_line(str(call), 200)} waits for a person's approval")
    error.details["pending"] = {"tool": call.tool, "input": call.input}
    return error


def _approved(decision: Decision) -> Decision:
    return decision._replace(allowed=True, asks=False, reason="a person approved it")
