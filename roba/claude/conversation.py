"""One launch of claude, from the handshake to its exit."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from roba.claude import failures, wire
from roba.claude.binary import require_version, version_of
from roba.claude.gatekeeper import AnswerJudge, Gatekeeper
from roba.claude.handshake import Handshake, start_warnings, verify_start
from roba.claude.launch import Launch
from roba.claude.observer import Observer, Supervisor, require_no_warning
from roba.claude.transcript import Transcript
from roba.claude.wire import Event
from roba.errors import RobaError
from roba.policy.decision import ToolCall
from roba.prompt.message import Prompt
from roba.system.json_data import dict_at
from roba.system.process import Child, Deadline

_LINGER_SECONDS = 5
_INTERRUPT_SECONDS = 2


class Conversation:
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
        self.gatekeeper = Gatekeeper(launch, observer, judge)
        self._opening: Handshake | None = None
        self._lines = wire.Lines()
        self._linger = Deadline(0)

    def run(self, prompt: Prompt, deadline: Deadline, booting: Child | None = None) -> None:
        """Raises unless claude gave a result that is no error. The transcript holds either."""
        launch = self._launch
        if not launch.may_move:
            self._arrive(launch.policy.cwd)
        with booting or launch.start() as child:
            self._child = child
            try:
                self._converse(self._open(prompt), deadline)
            except BaseException:
                self._wind_down()
                raise
            status, stderr = child.status, child.stderr
        if not self._is_prompted:  # an old claude stops at a flag that it does not know
            require_version(version_of(launch.binary, launch.environ))
        if error := failures.failure(launch, self.transcript, status, stderr):
            raise error
        if status:
            self._observer.warning(f"claude gave its answer, then ended with status {status}")
        if self.transcript.tasks:
            self._observer.warning("claude ended with a subagent or a command unfinished")

    @property
    def _is_prompted(self) -> bool:
        return bool(self._opening and self._opening.is_over)

    def _open(self, prompt: Prompt) -> Handshake:
        self._opening = Handshake(self._launch, prompt, self._observer, self._child.send)
        return self._opening

    def _converse(self, opening: Handshake, deadline: Deadline) -> None:
        for event in self._events():
            if event:
                self._handle(event)
            opening.tick()
            if session_id := self.transcript.session_id:
                for supervisor in self._supervisors:
                    supervisor.in_session(session_id)
            self._observer.tick()
            if self._linger.passed or (deadline.passed and self._is_finished()):
                return
            deadline.enforce()

    def _events(self) -> Iterator[Event | None]:
        """None during silence."""
        for chunk in self._child.output():
            yield from map(self._decode, self._lines.feed(chunk))
            yield None
        yield from map(self._decode, self._lines.feed(b"\n"))

    def _decode(self, line: bytes) -> Event | None:
        event = wire.decode(line)
        if event and not str(event.get("type")).startswith("control_"):
            self._observer.event(line)
        return event

    def _handle(self, event: Event) -> None:
        is_first_start = event.get("subtype") == "init" and not self.transcript.init
        self.transcript.add(event)
        match event.get("type"), event.get("subtype"):
            case "control_response", _ if self._opening:
                self._opening.responded(dict_at(event, "response"))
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
        if request.get("subtype") != "hook_callback":
            self._child.send(wire.refusal(request_id))
        elif request.get("callback_id") == wire.ARRIVAL:
            verdict: Event = {"decision": "block", "reason": "roba stopped the run"}
            try:
                self._arrive(Path(str(dict_at(request, "input").get("cwd"))))
                verdict = {}
            finally:
                self._child.send(wire.hook_reply(request_id, verdict))
        elif request.get("callback_id") == wire.AUDIT:
            self.gatekeeper.audit(request)
            self._child.send(wire.hook_reply(request_id, self._context(dict_at(request, "input"))))
        else:
            self._child.send(wire.hook_reply(request_id, self.gatekeeper.ruling(request)))

    def _context(self, hook: Event) -> Event:
        has_read = (hook.get("hook_event_name"), hook.get("tool_name")) == ("PostToolUse", "Read")
        if not (has_read and self._launch.after_reading):
            return {}
        file = Path(str(hook.get("cwd")), str(dict_at(hook, "tool_input").get("file_path")))
        text = self._launch.after_reading(file, f"{hook.get('session_id')} {hook.get('agent_id')}")
        output = {"hookEventName": "PostToolUse", "additionalContext": text}
        return {"hookSpecificOutput": output} if text else {}

    def _arrive(self, cwd: Path) -> None:
        if self._has_arrived:
            return
        self._has_arrived, policy = True, self._launch.policy.moved_to(cwd)
        for supervisor in self._supervisors:
            supervisor.arrived(policy)
        require_no_warning(self._launch.settings, self._observer.warnings)

    def _started(self, init: Event, is_first: bool) -> None:
        self._linger = Deadline(0)
        verify_start(self._launch, init)
        if is_first and self._opening:
            self._arrive(self.transcript.cwd)  # bare mode skips the callback
            self.gatekeeper.follow(self.transcript.cwd)
            self.gatekeeper.started(init)
            self._opening.warn(start_warnings(self._launch, init))

    def _denied_by_claude(self, denial: Event) -> None:
        call_id = str(denial.get("tool_use_id"))
        call = self.transcript.open_calls.get(call_id) or ToolCall(
            str(denial.get("tool_name")), dict_at(denial, "tool_input"), self.transcript.cwd
        )
        self.gatekeeper.note_claudes_denial(call_id, call, str(denial.get("message") or ""))

    def _tools_ended(self, event: Event) -> None:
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
        for denial in result.get("permission_denials") or []:
            self._denied_by_claude(dict_at(denial))
        if self._is_finished():
            self._child.close_input()
            self._linger = Deadline(_LINGER_SECONDS)

    def _is_finished(self) -> bool:
        """A success with tasks pending is interim, and closing stdin would block their tools."""
        result = self.transcript.result
        return result is not None and bool(result.get("is_error") or not self.transcript.tasks)

    def _wind_down(self) -> None:
        """An interrupt lets claude stop its tools, report its cost and close its log."""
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
