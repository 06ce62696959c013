"""Which rules give more than they seem to."""

import os
import re

from roba.policy import tools
from roba.policy.rules import Rule
from roba.policy.shell.patterns import pattern_words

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


def runs_any_code(rule: Rule) -> bool:
    """Whether the model could have code of its choice run: by an argument, or by a file it edits.

    A program that is not known to be inert counts. Inert does not mean harmless: `rm` is inert.
    """
    if rule.tool not in tools.SHELLS:
        return rule.tool == "Workflow"
    if rule.source.safe_flags_only and rule.pattern:
        return False
    words = pattern_words(rule.pattern or "*") if rule.tool == "Bash" else ["*"]
    words = [os.path.basename(words[0]) if words[0].startswith("/") else words[0], *words[1:]]
    is_compound = bool(re.search(r"[;&|`\n]|[$<>]\\?\(", rule.pattern or ""))
    return is_compound or not any(_INERT.fullmatch(" ".join(words[:n])) for n in (1, 2, 3))
