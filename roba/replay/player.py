"""Play a script to claude, and compare what happens to each call with what was recorded."""

import contextlib
import json
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from roba.claude import wire
from roba.claude.launch import Launch
from roba.claude.observer import Supervisor
from roba.claude.settings_files import merged
from roba.errors import CheckError, ConfigError
from roba.policy.decision import ToolCall
from roba.policy.policy import Policy
from roba.policy.tools import ANSWER_TOOL
from roba.replay.model import Request, Response, ScriptedModel, text_block, tool_block
from roba.replay.script import Call, Reply, Script
from roba.sessions.ending import last_response_id
from roba.sessions.store import LogStore, split_worktree
from roba.text import one_line

_NOTICE = "This run is a replay: the model's replies come from a file."
"""Goes into the system prompt, and tells the main agent's requests from claude's side requests."""
_ANSWER_LINE = f'{{"tool": "{ANSWER_TOOL}", "input": {{...}}}}'
_SAVED_OUTPUT = re.compile(r"saved to: (/.*/tool-results/\S+)")
_DENIED = re.compile(
    r"roba denied this call|This call did not run|No such tool available"
    r"|Permission to use |denied by your permission settings"
)


@contextlib.contextmanager
def replaying(script: Script, launch: Launch) -> Iterator[tuple["Player", Launch]]:
    """Start a scripted model, and yield its player and the launch that leads claude to it."""
    player = Player(script, _first_reply(script, launch))
    with ScriptedModel(player.respond) as model:
        direct = launch.environ.get("no_proxy") or launch.environ.get("NO_PROXY")
        variables = model.variables() | dict.fromkeys(
            ("NO_PROXY", "no_proxy"), f"{direct},127.0.0.1" if direct else "127.0.0.1"
        )
        launch = launch._replace(
            appended_system_prompt=f"{launch.appended_system_prompt}\n\n{_NOTICE}".strip(),
            variables={**launch.variables, **variables},
            # With settings to pass, all go into a private file, and the model's URL stays off argv.
            passed=merged(dict(launch.passed), {"apiKeyHelper": ""}),
        )
        yield player, launch


def _first_reply(script: Script, launch: Launch) -> int:
    """Return where to start: a session that stopped part of the way through this script goes on."""
    session = launch.session
    logs = LogStore(launch.environ).logs_of(session.resume) if session.resume else []
    last = last_response_id(logs[0]) if logs else ""
    found = re.match(rf"{wire.REPLAY_ID_PREFIX}{script.digest}_(\d+)_", last)
    played = int(found[1]) if found else 0
    return played if played < len(script.replies) or session.pending else 0


class Player(Supervisor):
    """Gives claude the script's replies in order, and stops the run at the first difference."""

    def __init__(self, script: Script, start: int) -> None:
        self._script, self._main = script, deque(script.replies[start:])
        self._subagents: dict[str, deque[Reply]] = {}
        self._unstarted: list[tuple[str, deque[Reply]]] = []
        """The prompt and the replies of each recorded subagent that has made no request yet."""
        self._open_calls: dict[str, Call] = {}
        self._moved_paths: dict[str, str] = {}
        self._missing_line = ""
        """An example of the line that the script lacks, once claude has asked for one."""

    def respond(self, request: Request) -> Response | None:
        """Return the next reply for the agent that asks, or None if the script has no more."""
        if not (request.agent_id or _NOTICE in json.dumps(request.body.get("system"))):
            return Response([text_block("A replay has no model to answer this.")], self._new_id())
        self._follow_saved_outputs(request)
        replies = self._replies_for(request)
        if not replies:
            wants_json = f'"name": "{ANSWER_TOOL}"' in json.dumps(request.body.get("tools"))
            self._missing_line = _ANSWER_LINE if wants_json else '{"text": "done"}'
            return None
        reply = replies.popleft()
        return Response(list(map(self._block, reply.parts)), self._new_id(), reply.is_cut)

    def arrived(self, policy: Policy) -> None:
        """Map the recorded run's folder, and the checkout of its worktree, to this run's."""
        if len(recorded := self._script.cwd) > 1:
            checkout = str(split_worktree(Path(recorded))[0])
            self._moved_paths[checkout] = str(split_worktree(policy.cwd)[0])
            self._moved_paths[recorded] = str(policy.cwd)

    def in_session(self, session_id: str) -> None:
        """Raise if claude has asked for a reply that the script lacks."""
        if self._missing_line:
            raise ConfigError(
                f"{self._script.path} ends before the run does; add the model's next reply, "
                f"such as {self._missing_line}"
            )

    def tool_ended(self, call: ToolCall, failed: bool, output: str) -> None:
        """Raise unless the call has succeeded, failed or been denied as when it was recorded."""
        recorded, now = self._open_calls.get(call.id), _outcome(failed, output)
        if not recorded or recorded.failed is None:
            return
        if now != _outcome(recorded.failed, recorded.output):
            raise self._difference(recorded, now, output)

    def checks_passed(self) -> None:
        """Raise if the run has ended before a call that the recorded run made."""
        for call in (call for reply in self._main for call in reply.calls):
            if call.failed is not None:
                raise self._difference(call, "unreached", "")

    def _replies_for(self, request: Request) -> deque[Reply]:
        """Return a recorded subagent's own replies. Any other agent takes the file's next ones."""
        if request.agent_id and request.agent_id not in self._subagents:
            opening = wire.text_of({"message": request.body["messages"][0]})
            matching = [each for each in self._unstarted if each[0] in opening]
            if own := max(matching, key=lambda each: len(each[0]), default=None):
                self._unstarted = [each for each in self._unstarted if each is not own]
                self._subagents[request.agent_id] = own[1]
        return self._subagents.get(request.agent_id or "", self._main)

    def _block(self, part: str | Call) -> wire.Event:
        if isinstance(part, str):
            return text_block(self._moved(part))
        block = tool_block(part.tool, self._moved(part.input))
        self._open_calls[block["id"]] = part
        if part.subagent:
            self._unstarted.append((str(block["input"].get("prompt", "")), deque(part.subagent)))
        return block

    def _follow_saved_outputs(self, request: Request) -> None:
        """Map the file in which claude saved a long output then to the one that it uses now."""
        for message in request.body["messages"][-2:]:
            for block in wire.blocks({"message": message}):
                call = self._open_calls.get(str(block.get("tool_use_id")))
                then = call and _SAVED_OUTPUT.search(call.output)
                if then and (now := _SAVED_OUTPUT.search(wire.output_of(block))):
                    self._moved_paths[then[1]] = now[1]

    def _moved(self, value: Any) -> Any:
        """Return a JSON value with the recorded run's paths replaced by this run's."""
        if isinstance(value, dict):
            return {key: self._moved(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._moved, value))
        if not (isinstance(value, str) and self._moved_paths):
            return value
        paths = "|".join(map(re.escape, sorted(self._moved_paths, key=len, reverse=True)))
        whole_path = rf"(?<![\w.-])(?:{paths})(?![\w-]|\.\w)"
        return re.sub(whole_path, lambda found: self._moved_paths[found[0]], value)

    def _new_id(self) -> str:
        """Return a response's id. It tells a later run how many replies have been played."""
        played = len(self._script.replies) - len(self._main)
        return f"{wire.REPLAY_ID_PREFIX}{self._script.digest}_{played}_{os.urandom(8).hex()}"

    def _difference(self, call: Call, now: str, output: str) -> CheckError:
        then, given = _outcome(bool(call.failed), call.output), self._moved(call.input)
        words = {"denied": "was denied", "unreached": "the run ended before it"}
        output = re.sub(r"</?tool_use_error>", "", output)
        said = f": {one_line(output, 400)}" if now in ("denied", "failed") and output else ""
        error = CheckError(
            f"the replay differs at {self._script.path}, line {call.line}: "
            f"{one_line(str(ToolCall(call.tool, given, Path())), 200)} {words.get(then, then)} "
            f"when it was recorded, but now {'' if now == 'unreached' else 'it '}"
            f"{words.get(now, now)}{said.partition('. Do not try')[0]}"
        )
        facts = {"line": call.line, "tool": call.tool, "input": given, "recorded": then}
        error.details["difference"] = facts | {"now": now, "output": output[:2000]}
        return error


def _outcome(failed: bool, output: str) -> str:
    return "succeeded" if not failed else "denied" if _DENIED.search(output[:200]) else "failed"
