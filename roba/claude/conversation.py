"""Drive one launch of claude, from the handshake to its exit."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from roba.claude import failures, wire
from roba.claude.binary import require_version, version_of
from roba.claude.gatekeeper import AnswerJudge, Gatekeeper, defer
from roba.claude.handshake import Handshake, start_warnings, verify_start
from roba.claude.launch import Launch
from roba.claude.observer import Observer, Supervisor, require_no_warning
from roba.claude.transcript import Transcript
from roba.claude.wire import Event
from roba.errors import RobaError
from roba.policy.decision import ToolCall
from roba.prompt.message import Prompt
from roba.system.json_data import dict_at
from roba.system.process import Deadline

_EXIT_SECONDS = 5
_INTERRUPT_SECONDS = 2
_FROZEN = {"decision": "block", "reason": "roba keeps the settings that the run began with"}


class Conversation:
    """Reads claude's events, answers its callbacks, and records all in a transcript."""

    def __init__(
        self,
        launch: Launch,
        observer: Observer,
        judge: AnswerJudge | None = None,
        supervisors: Sequence[Supervisor] = (),
    ) -> None:
        self._launch, self._observer, self._supervisors = launch, observer, supervisors
        self._has_arrived = False
        self.transcript = Transcript(observer, launch.policy.cwd)
        exact = self.transcript.submissions.exact
        judge_exactly = (lambda rounded: judge(exact(rounded))) if judge else None
        self.gatekeeper = Gatekeeper(launch, observer, judge_exactly, self._ask)
        self._handshake: Handshake | None = None
        self._lines = wire.Lines()
        self._deadline, self._exit_deadline = Deadline(0), Deadline(0)
        self._is_skipping_turn = False
        """Set while roba blocks the turn that claude begins after a paused call is refused."""

    def run(self, prompt: Prompt, deadline: Deadline) -> None:
        """Start claude, send the prompt, and handle events until claude ends.

        Raises unless claude's result is a success. The transcript is filled either way.
        """
        launch, self._deadline = self._launch, deadline
        if launch.approves:  # the call runs before claude names its session
            self.transcript.session_id = launch.session.resume
        if not launch.may_move:
            self._arrive(launch.policy.cwd)
        with launch.start() as child:
            self._child = child
            try:
                self._converse(self._begin_handshake(prompt), deadline)
            except BaseException:
                self._shut_down()
                raise
            status, stderr = child.status, child.stderr
        if not self._is_prompted:  # a claude that is too old exits at a flag that it lacks
            require_version(version_of(launch.binary, launch.environ))
        error = self.gatekeeper.approvals.error
        if error := error or failures.failure(launch, self.transcript, status, stderr):
            raise error
        if status:
            self._observer.warning(f"claude gave its answer, then ended with status {status}")
        if self.transcript.tasks:
            self._observer.warning("claude ended with a subagent or a command unfinished")

    @property
    def _is_prompted(self) -> bool:
        return bool(self._handshake and self._handshake.is_over)

    def _begin_handshake(self, prompt: Prompt) -> Handshake:
        self._handshake = Handshake(self._launch, prompt, self._observer, self._child.send)
        return self._handshake

    def _converse(self, handshake: Handshake, deadline: Deadline) -> None:
        """Handle events until claude exits, or is finished and has had its time to exit."""
        held: list[Event] = []
        for event in self._events():
            if event and not handshake.is_over and dict_at(event, "request").get("callback_id"):
                held.append(event)  # a resumed call does not wait for the handshake's checks
            elif event:
                self._handle(event)
            handshake.tick()
            while held and handshake.is_over:
                self._handle(held.pop(0))
            if session_id := self.transcript.session_id:
                for supervisor in self._supervisors:
                    supervisor.in_session(session_id)
            self._observer.tick()
            if self._exit_deadline.passed or (deadline.passed and self._is_finished()):
                return
            deadline.enforce()

    def _events(self) -> Iterator[Event | None]:
        """Yield each event, and None several times a second so that the caller can check timers."""
        for chunk in self._child.output():
            yield from map(self._decode, self._lines.feed(chunk))
            yield None
        yield from map(self._decode, self._lines.feed(b"\n"))

    def _decode(self, line: bytes) -> Event | None:
        event = wire.decode(line)
        if event and self._handshake and self._handshake.absorbs(event):
            return None
        if event and not str(event.get("type")).startswith("control_"):
            self._observer.event(line)
        return event

    def _ask(self, call: ToolCall, reason: str) -> bool | str | None:
        with self._deadline.suspended():
            return self._observer.ask(call, reason)

    def _handle(self, event: Event) -> None:
        if self._is_skipping_turn and (
            event.get("type") == "result" or event.get("prevent_continuation")
        ):
            self._is_skipping_turn = event.get("type") != "result"
            return
        is_first_start = event.get("subtype") == "init" and not self.transcript.init
        self.transcript.add(event)
        match event.get("type"), event.get("subtype"):
            case "control_response", _ if self._handshake:
                self._handshake.responded(dict_at(event, "response"))
            case "control_request", _:
                self._answer(event.get("request_id"), dict_at(event, "request"))
            case "system", "init":
                self._started(event, is_first_start)
            case "system", "api_retry":
                if error := failures.retry_failure(self._launch, event):
                    raise error
            case "system", "permission_denied":
                self._denied_by_claude(event)
            case "user", _:
                self._tools_ended(event)
            case "result", _:
                self._result(event)

    def _answer(self, request_id: object, request: Event) -> None:
        """Reply to a control request: answer roba's hook callbacks, and refuse anything else."""
        if request.get("subtype") != "hook_callback":
            self._child.send(wire.refusal(request_id))
        elif request.get("callback_id") == wire.ARRIVAL:
            verdict: Event = {"decision": "block", "reason": "roba stopped the run"}
            try:
                self._arrive(Path(str(dict_at(request, "input").get("cwd"))))
                verdict = verdict if self._is_skipping_turn else {}
            finally:
                self._child.send(wire.hook_reply(request_id, verdict))
        elif request.get("callback_id") == wire.AUDIT:
            self.gatekeeper.audit(request)
            self._child.send(wire.hook_reply(request_id, self._after(dict_at(request, "input"))))
        elif request.get("callback_id") == wire.CONFIG_CHANGE:
            # A command may have planted a hook, which claude would run outside the confinement.
            is_confined = any(each.confinement_json() for each in self._supervisors)
            self._child.send(wire.hook_reply(request_id, _FROZEN if is_confined else {}))
        else:
            self._note_if_resumed(request_id, dict_at(request, "input"))
            reason = self._objection(call := _call_in(dict_at(request, "input")))
            output = wire.denial(reason) if reason else self.gatekeeper.decide(request)
            if call.id in self.gatekeeper.approvals.approved:
                for supervisor in self._supervisors:
                    supervisor.approved(call)
            self._child.send(wire.hook_reply(request_id, output))

    def _note_if_resumed(self, request_id: object, hook: Event) -> None:
        """Prepare for the call that the session was paused at, which comes before all else."""
        pending = self._launch.session.pending
        if not pending or hook.get("tool_use_id") != pending.id:
            return
        cwd = Path(str(hook.get("cwd")))
        try:
            self._arrive(cwd)
        except BaseException:
            self._child.send(wire.hook_reply(request_id, defer()))
            if self._launch.approves:  # the call still waits, unless an interrupt reaches claude
                self._child.close_input()
            raise
        self.gatekeeper.follow(cwd)
        self.transcript.open_calls[pending.id] = pending
        # Claude next tells the model to continue. If a prompt follows, that turn would be wasted.
        self._is_skipping_turn = not self._launch.approves
        if self._launch.approves:
            self._observer.tool(pending)

    def _objection(self, call: ToolCall) -> str | None:
        return next(filter(None, (each.objection(call) for each in self._supervisors)), None)

    def _after(self, hook: Event) -> Event:
        """Return the hook output that masks a result, and adds the instructions for a file."""
        if hook.get("hook_event_name") != "PostToolUse":
            return {}
        call, response, output = _call_in(hook), hook.get("tool_response"), {}
        for supervisor in self._supervisors:
            response = supervisor.masked(call, response)
        if response != hook.get("tool_response"):
            output["updatedToolOutput"] = response
        if call.tool == "Read" and self._launch.after_reading:
            reader = f"{hook.get('session_id')} {hook.get('agent_id')}"
            if text := self._launch.after_reading(call.cwd / call.text("file_path"), reader):
                output["additionalContext"] = text
        return {"hookSpecificOutput": {"hookEventName": "PostToolUse", **output}} if output else {}

    def _arrive(self, cwd: Path) -> None:
        """Tell the supervisors, once, in which folder claude works."""
        if self._has_arrived:
            return
        self._has_arrived, policy = True, self._launch.policy.moved_to(cwd)
        for supervisor in self._supervisors:
            supervisor.arrived(policy)
        for supervisor in self._supervisors:
            supervisor.ready()
        require_no_warning(self._launch.settings, self._observer.warnings)

    def _started(self, init: Event, is_first: bool) -> None:
        """Check claude's `init` event against the policy, and pass its facts to the gatekeeper."""
        self._exit_deadline = Deadline(0)
        verify_start(self._launch, init)
        if is_first and self._handshake:
            self._arrive(self.transcript.cwd)  # bare mode skips the callback
            self.gatekeeper.follow(self.transcript.cwd)
            self.gatekeeper.started(init)
            self._handshake.warn(start_warnings(self._launch, init))

    def _denied_by_claude(self, denial: Event) -> None:
        call_id = str(denial.get("tool_use_id"))
        call = self.transcript.open_calls.get(call_id) or ToolCall(
            str(denial.get("tool_name")), dict_at(denial, "tool_input"), self.transcript.cwd
        )
        self.gatekeeper.note_claudes_denial(call_id, call, str(denial.get("message") or ""))

    def _tools_ended(self, event: Event) -> None:
        """Tell the gatekeeper and the supervisors of each tool result in this event."""
        for block in wire.blocks(event):
            call_id = str(block.get("tool_use_id"))
            if call := self.transcript.open_calls.pop(call_id, None):
                failed = bool(block.get("is_error"))
                self.gatekeeper.note_result(call_id, call, failed=failed)
                for supervisor in self._supervisors:
                    supervisor.tool_ended(call, failed, wire.output_of(block))
                if not self.transcript.open_calls:
                    self._observer.status("thinking")

    def _result(self, result: Event) -> None:
        """Record the result's denials, and let claude exit if the result is final."""
        for denial in result.get("permission_denials") or []:
            self._denied_by_claude(dict_at(denial))
        if self._is_finished():
            self._child.close_input()
            self._exit_deadline = Deadline(_EXIT_SECONDS)

    def _is_finished(self) -> bool:
        """Return whether claude has given its final result.

        A success with tasks pending is not final, and closing stdin would block their tools.
        """
        result = self.transcript.result
        return result is not None and bool(result.get("is_error") or not self.transcript.tasks)

    def _shut_down(self) -> None:
        """Interrupt claude, so that it can stop its tools, report its cost and close its log."""
        if not self._is_prompted:
            return
        self._child.send(wire.interrupt())
        self._child.close_input()
        grace = Deadline(_INTERRUPT_SECONDS)
        with contextlib.suppress(OSError, RobaError):  # the first failure is the one to report
            for event in self._events():
                if event and (event.get("type") == "result" or event.get("subtype") == "init"):
                    self.transcript.add(event)
                grace.enforce()


def _call_in(hook: Event) -> ToolCall:
    """Return the tool call that a hook's input describes."""
    tool, cwd = str(hook.get("tool_name")), Path(str(hook.get("cwd")))
    return ToolCall(tool, dict_at(hook, "tool_input"), cwd, str(hook.get("tool_use_id")))
