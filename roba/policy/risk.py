"""Classify an allow rule: does it only read, or can it run any code?"""

import os
import re

from roba.policy import tools
from roba.policy.rules import Rule
from roba.policy.shell.patterns import names_reading_command, pattern_words

_READING_TOOLS = {*tools.READING, "WebFetch", "WebSearch"}

# fmt: off
_INERT = re.compile("|".join([
    "basename", "cat", "cd", "chmod", "cmp", "comm", "cp", "curl", "cut", "date", "df", "diff",
    "dirname", "du", "echo", "false", "grep", "head", "jq", "ln", "ls", "mkdir", "mv", "nl", "ps",
    "pwd", "realpath", "rm", "rmdir", "sleep", "stat", "tail", "tee", "touch", "tr", "tree", "true",
    "uniq", "wc", "which", "ruff( check| format)?", "gofmt", "black", "isort",
    "git (add|blame|branch|describe|diff|log|ls-files|ls-tree|merge-base|mv|restore|rev-list"
    "|rev-parse|rm|shortlog|show|stash|status|tag)",
    "gh (issue|pr|release|repo|run) (checks|diff|list|status|view)",
]))
# fmt: on


def only_reads(rule: Rule) -> bool:
    """Return whether an allow rule can neither write nor run code.

    A Bash rule counts if it names a reading command of the tables, with none but its safe flags.
    The answer holds as long as the rule is applied with `safe_flags_only`.
    """
    if rule.tool != "Bash":
        return rule.tool in _READING_TOOLS
    if not rule.pattern or _is_compound(rule.pattern) or ">" in rule.pattern:
        return False
    return names_reading_command(rule.pattern)


def _is_compound(pattern: str) -> bool:
    return bool(re.search(r"[;&|`\n]|[$<>]\\?\(", pattern))


def runs_any_code(rule: Rule) -> bool:
    """Tell whether a rule lets the model run code of its choice, by an argument or an edited file.

    Any program that `_INERT` does not list counts. Inert does not mean harmless: `rm` is inert.
    """
    if rule.tool not in tools.SHELLS:
        return rule.tool == "Workflow"
    if rule.source.safe_flags_only and rule.pattern:
        return False
    words = pattern_words(rule.pattern or "*") if rule.tool == "Bash" else ["*"]
    words = [os.path.basename(words[0]) if words[0].startswith("/") else words[0], *words[1:]]
    is_compound = _is_compound(rule.pattern or "")
    return is_compound or not any(_INERT.fullmatch(" ".join(words[:n])) for n in (1, 2, 3))
