"""`roba policy check`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.cli.commands.policy.flags import POLICY_SETTINGS, trusted_config, under_alias
from roba.errors import ApprovalError, PolicyError, UsageError
from roba.output import envelope
from roba.output.console import OUT
from roba.policy.calls import call_of, json_call
from roba.policy.decision import Decision, ToolCall
from roba.policy.gate import decide
from roba.policy.policy import Policy
from roba.run.policy import policy_of
from roba.system.files import MIB
from roba.text import counted, printable

LINE_LIMIT = 10 * MIB
_EXIT_CODES = {"allow": 0, "ask": ApprovalError.exit_code, "deny": PolicyError.exit_code}


@click.command(cls=VerbCommand, settings=POLICY_SETTINGS)
@click.argument("tool", required=False)
@click.argument("given", metavar="[INPUT]", default="")
@click.option("--batch", is_flag=True, help="Judge each JSON line of stdin, and print one for it.")
@under_alias
@click.pass_obj
def check(app: App, tool: str | None, given: str, batch: bool, alias_name: str | None) -> int:
    """Say whether a call would be allowed, and by which rule. Exit 0 if so, else 77.

    A call that needs a person's approval is exit 8.

    INPUT is the command, path or URL, or the tool's whole input as a JSON object.

    \b
      roba policy check Bash 'git status' --permissions git-read
      roba policy check Write src/main.py --profile review
      echo '{"tool": "Read", "input": ".env"}' | roba policy check --batch
    """
    if batch == (tool is not None):
        raise UsageError("name a TOOL and its INPUT, or else pass --batch and pipe in JSON lines")
    if tool is None:
        return _check_lines(app, policy_of(trusted_config(app, alias_name)))
    try:
        call = call_of(tool, given, app.cwd)
    except ValueError as problem:
        raise UsageError(str(problem)) from None
    decision = decide(policy_of(trusted_config(app, alias_name)), call)
    remedy = f"\nto permit it, pass {decision.remedy}" if decision.remedy else ""
    verdict = (
        "" if decision.rule or decision.asks else "allowed: " if decision.allowed else "denied: "
    )
    app.report(
        _as_json(call, decision),
        lambda: app.console.wrapped(printable(verdict + decision.reason), OUT) + printable(remedy),
    )
    return _EXIT_CODES[decision.verdict]


def _check_lines(app: App, policy: Policy) -> int:
    """Judge each line of stdin, and print its answer before reading the next."""
    status, unread = 0, []
    for number, line in _numbered_lines():
        answer = _answer(line, policy, app.cwd)
        app.console.print(envelope.dumps({"line": number, **answer}, indent=None))
        status = max(status, _EXIT_CODES[answer["verdict"]])
        unread += [f"line {number}: {answer['error']}"] if "error" in answer else []
    if unread:
        raise UsageError(f"{counted(len(unread), 'line')} held no call, first {unread[0]}")
    return status


def _numbered_lines() -> Iterator[tuple[int, bytes]]:
    if not sys.stdin:
        raise UsageError("--batch reads stdin, which is closed")
    for number, line in enumerate(iter(lambda: sys.stdin.buffer.readline(LINE_LIMIT + 1), b""), 1):
        if len(line) > LINE_LIMIT:
            raise UsageError(f"line {number} is longer than the limit of {LINE_LIMIT // MIB} MiB")
        if line.strip():
            yield number, line


def _answer(line: bytes, policy: Policy, cwd: Path) -> dict[str, Any]:
    try:
        call = json_call(line, cwd)
    except ValueError as problem:
        return {"verdict": "deny", "allowed": False, "error": str(problem)}
    return _as_json(call, decide(policy, call))


def _as_json(call: ToolCall, decision: Decision) -> dict[str, Any]:
    return {
        "tool": call.tool,
        "input": call.input,
        "verdict": decision.verdict,
        **decision.as_json(),
    }
