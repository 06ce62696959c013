"""The built-in verbs. Each is the `command` of the module of its name, imported when called."""

from importlib import import_module
from typing import Any

import click

VERBS = {
    "vet": "Review a change with two models, or a panel.",
    "batch": "Run one prompt or alias over many inputs.",
    "history": "List recent sessions.",
    "last": "Print the end of the latest session.",
    "show": "Print a session's result, or wait for it.",
    "cost": "Sum tokens and dollars by project, model or day.",
    "worktree": "List the repository's worktrees.",
    "policy": "List, test and suggest rules, and judge a tool call.",
    "trust": "Let a clone's config widen the policy.",
    "profile": "Inspect or draft profiles.",
    "alias": "Inspect or draft aliases.",
    "config": "Inspect, lint or draft config files.",
    "skill": "Install the Agent Skill that teaches an agent to call roba.",
    "doctor": "Check the set-up.",
    "completions": "Print a shell's completion script.",
    "help": "Explain a verb or an alias.",
}
COMPLETION_VARIABLE = "_ROBA_COMPLETE"
CONTEXT_SETTINGS: dict[str, Any] = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def load_verb(name: str) -> click.Command:
    """Import a verb's module, and return its click command."""
    command: click.Command = import_module(f"roba.cli.commands.{name}").command
    command.name, command.short_help = name, VERBS[name]
    command.help = command.help or VERBS[name]
    return command
