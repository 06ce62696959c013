"""Put claude's tool calls to the gate, and record each call that was denied."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from roba.claude.approvals import Approvals, Asker, rejection
from roba.claude.launch import Launch
from roba.claude.observer import Denial, Observer
from roba.claude.settings_files import config_folder
from roba.claude.wire import Event
from roba.errors import PolicyError
from roba.policy import tools
from roba.policy.briefing import alternatives
from roba.policy.decision import Decision, ToolCall, denied, denied_without
from roba.policy.file_gate import path_denial
from roba.policy.gate import decide
from roba.policy.policy import Policy
from roba.policy.rules import exact_rule
from roba.system.files import real
from roba.system.json_data import dict_at

AnswerJudge = Callable[[Any], str | None]
"""Says what is wrong with a structured answer, if anything."""
_WOULD_ASK = ("don't ask mode", "approval", "requested permissions")
_BY_A_RULE = "Permission to use Bash with command"


class Gatekeeper:
    """Answers the tool hooks of one launch."""

    def __init__(
        self, launch: Launch, observer: Observer, judge: AnswerJudge | None, ask: Asker
    ) -> None:
        self._launch, self._policy = launch, launch.policy
        self._observer, self._judge = observer, judge
        self._judged: dict[str, ToolCall] = {}
        self._denied: set[str] = set()
        self._knows_log = False
        self.denials: list[Denial] = []
        self.approvals = Approvals(launch, ask)
        if (pending := launch.session.pending) and not launch.approves:
            ruling = rejection(launch.settings.reject)
            self._record(pending.id, Denial(pending, ruling.decision, ruling.by))

    def follow(self, cwd: Path) -> None:
        """Move the policy to the folder that claude works in, which may be a worktree."""
        self._policy = self._policy.moved_to(cwd)

    def started(self, init: Event) -> None:
        """Allow reading the skills and the memory folder that claude's `init` event names.

        Only the first event is used, since the model cannot have influenced it.
        """

        def is_allowed(skill: str) -> bool:
            call = ToolCall("Skill", {"skill": skill}, self._policy.cwd)
            return self._policy.offers("Skill") and decide(self._policy, call).verdict != "deny"

        self._allow_reading(*_memory_folders(init), *_skill_folders(self._launch, init, is_allowed))
        names = (*(init.get("skills") or []), *(init.get("slash_commands") or []))
        self._policy = self._policy._replace(skills=frozenset(map(str, names)))

    def _allow_reading(self, *folders: Path) -> None:
        self._policy = self._policy._replace(readable=(*self._policy.readable, *folders))

    def decide(self, request: Event) -> Event:
        """Return the `PreToolUse` hook's output. An empty one lets claude decide."""
        hook = dict_at(request, "input")
        call_id = _call_id(request)
        cwd = Path(str(hook.get("cwd") or self._policy.cwd))
        call = ToolCall(str(hook.get("tool_name")), dict_at(hook, "tool_input"), cwd, call_id)
        self._judged[call_id] = call
        if isinstance(log := hook.get("transcript_path"), str) and not self._knows_log:
            self._knows_log = True
            self._allow_reading(_tool_results_folder(log))
        decision, by, pauses = self.approvals.rule(self._policy, call, bool(hook.get("agent_id")))
        if pauses:
            return defer()
        if decision.allowed:
            return self._allow(call, decision)
        self._record(call_id, Denial(call, decision, by))
        if by == "person":
            return _output("deny", f"This call did not run, because {decision.reason}")
        instead = alternatives(self._policy, call.tool)
        told = f"roba denied this call: {decision.reason}. Do not try to get round the policy."
        return _output("deny", f"{told} What you may use: {instead}")

    def _allow(self, call: ToolCall, decision: Decision) -> Event:
        """Return the hook's output for a call that may run."""
        if call.tool == tools.ANSWER_TOOL and self._judge:
            objection = self._judge(call.input)
            return _output("deny", objection) if objection else {}
        self._note_writing(call)
        if decision.new_input:
            self._judged[call.id] = call._replace(input=decision.new_input)
            return _output("allow", decision.reason, updatedInput=decision.new_input)
        # Claude still heeds the user's hooks, and the deny and ask rules that it loaded.
        approves = decision.checked_whole and self._policy.mode == "dontAsk"
        return _output("allow", decision.reason) if approves else {}

    def _note_writing(self, call: ToolCall) -> None:
        """Let the model go on working with a file that it writes, though git sees it as changed."""
        if call.tool in tools.WRITING:
            path = call.cwd / call.text(tools.main_input(call.tool) or "")
            self._policy.git.written.add(real(path))

    def audit(self, request: Event) -> None:
        """Raise if another hook rewrote a call into one that the policy denies.

        Claude tells the real input only after the call has run.
        """
        judged = self._judged.get(_call_id(request))
        ran = dict_at(request, "input", "tool_input")
        if judged is None or ran == judged.input:
            return
        decision = decide(self._policy, judged._replace(input=ran))
        if not decision.allowed or decision.new_input:
            reason = "it searched secret files" if decision.allowed else decision.reason
            raise PolicyError(
                f"a claude hook rewrote a call to {judged.tool} after roba's gate, and it ran "
                f"outside the policy: {reason}. The run was stopped. Allow what the hook "
                "runs, or turn hooks off with --safe-mode."
            )

    def note_claudes_denial(self, call_id: str, call: ToolCall, message: str) -> None:
        """Record a call that claude refused, with the best reason that roba can find."""
        if call.tool == tools.ANSWER_TOOL:
            return
        decision = decide(self._policy, call)
        if decision.verdict == "deny":
            self._record(call_id, Denial(call, decision, "roba"))
            return
        refusal = _explain_refusal(self._policy, call, decision, message)
        self._record(call_id, Denial(call, refusal, "claude"))

    def note_result(self, call_id: str, call: ToolCall, failed: bool) -> None:
        """Check the result of a call that never reached the gate.

        A call to an absent tool fails, and is recorded as denied. A success stops the run.
        """
        self.approvals.call_ended(call_id)
        if self._judged.pop(call_id, None):
            return
        decision = decide(self._policy, call)
        if failed and decision.verdict == "deny":
            self._record(call_id, Denial(call, decision, "roba"))
        elif not failed and (self._policy.needs_gate or not decision.allowed):
            raise PolicyError(
                f"claude ran {call.tool} without asking roba's gate, so the run was stopped. "
                "Check its managed settings, and that nothing starts it with --bare."
            )

    def _record(self, call_id: str, denial: Denial) -> None:
        if call_id not in self._denied:
            self._denied.add(call_id)
            self.denials.append(denial)
            self._observer.denial(denial)


def defer() -> Event:
    """Return the hook's output that pauses the run at a call."""
    return _output("defer", "it waits for a person's approval")


def _output(verdict: str, reason: str, **others: Any) -> Event:
    decision = {"permissionDecision": verdict, "permissionDecisionReason": reason, **others}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def _call_id(request: Event) -> str:
    return str(dict_at(request, "input").get("tool_use_id") or request.get("tool_use_id"))


def _explain_refusal(policy: Policy, call: ToolCall, allowed: Decision, message: str) -> Decision:
    """Work out why claude refused a call that the policy allows.

    `message` is what claude told the model, which may be empty.
    """
    start = "the policy allows it, but"
    said = message.partition(". ")[0][:160]
    if policy.mode not in ("dontAsk", "bypassPermissions"):
        reason = f"{start} claude did not approve it in {policy.mode} mode"
        return denied(f"{reason} ({said})" if said else reason, "--permission-mode", "dontAsk")
    if message.startswith(_BY_A_RULE) and (denial := _denial_of_a_word(policy, call)):
        return denial
    if not any(words in message for words in _WOULD_ASK):
        reason = f"{start} a hook or a rule in claude's settings refused it"
        return denied(f"{reason} ({said})" if said else reason)
    if call.tool == "Bash" and not (allowed.checked_whole or policy.is_open("Bash")):
        reason = f"{start} claude also judges this program's paths and flags, and wants approval"
        return denied_without(reason, exact_rule(call.text("command")))
    if policy.full_auto or call.tool not in (*tools.WRITING, "Bash"):
        return denied(f"{start} claude wants a person's approval; check its `ask` rules")
    reason = f"{start} claude wants approval to change a file that runs code, such as .vscode/*"
    return denied(reason, "--full-auto")


def _denial_of_a_word(policy: Policy, call: ToolCall) -> Decision | None:
    """Return the path denial that covers a word of the command, if one does.

    Claude gets the path denials too, and applies them to commands that the gate allows.
    """
    words = re.findall(r"""[^\s;&|<>()'"]+""", call.text("command"))
    denials = (path_denial(policy, "Write", call.cwd / word, real) for word in words)
    return next(filter(None, denials), None)


def _tool_results_folder(session_log: str) -> Path:
    """Return the folder in which claude saves tool output that is too long to show."""
    return real(Path(session_log.removesuffix(".jsonl"), "tool-results"))


def _memory_folders(init: Event) -> Iterator[Path]:
    """Yield the folder of this project's auto memory, if claude names one."""
    if isinstance(folder := dict_at(init, "memory_paths").get("auto"), str):
        yield real(Path(folder))


def _skill_folders(
    launch: Launch, init: Event, is_allowed: Callable[[str], bool]
) -> Iterator[Path]:
    """Yield the folders of the allowed skills, which the model is told to read.

    Links are followed only for the user's own skills: any other could lead to any folder.
    """
    plugins = {
        dict_at(each).get("name"): dict_at(each).get("path") for each in init.get("plugins") or []
    }
    above = launch.policy.cwd.parents if launch.loads_project else ()
    for name in filter(is_allowed, map(str, init.get("skills") or [])):
        plugin, _, own_name = name.rpartition(":")
        if plugin:
            homes = [real(Path(str(plugins[plugin])))] if plugin in plugins else []
        else:
            homes = [folder / ".claude" for folder in above]
        folders = [home / "skills" / own_name for home in homes]
        folders += [real(config_folder(launch.environ) / "skills" / name)]
        yield from (folder for folder in folders if (folder / "SKILL.md").is_file())
