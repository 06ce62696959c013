"""Putting a call to the gate in-process, on a machine that has no links unless a test says so."""

from pathlib import Path

from roba.config.settings import Settings
from roba.config.source import COMMAND_LINE, Layer
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.policy.gate import decide
from roba.policy.policy import build_policy

HOME = Path("/nowhere/home")
PROJECT = HOME / "project"


def policy(allow=(), deny=(), cwd=PROJECT, **settings):
    values = {"allow_tool": list(allow), "deny_tool": list(deny)} | settings
    return build_policy(Settings([Layer(COMMAND_LINE, values)], cwd), HOME)


def ask(policy, tool, given=None, **tool_input):
    tool_input |= {} if given is None else {tools.main_input(tool): given}
    return decide(policy, ToolCall(tool, tool_input, policy.cwd))


def allows(policy, tool, given=None, **tool_input):
    return ask(policy, tool, given, **tool_input).allowed
