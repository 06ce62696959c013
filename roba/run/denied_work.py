"""Tell a run that was kept from its work from one that had nothing to change."""

import re
from collections.abc import Sequence
from pathlib import Path

from roba.claude.observer import Denial
from roba.config.source import DEFAULT
from roba.errors import CheckError, PolicyError
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.policy.gate import decide
from roba.policy.policy import Folder, Policy
from roba.policy.rules import Rule
from roba.run.workspace import Workspace
from roba.system.process import Tick
from roba.text import listing, one_line

_CHANGES_NO_FILE = re.compile(
    r"\bgit (push\b|tag (-[adfms]\b|\w)|branch (-[dDmM]\b|\w))"
    r"|\bgh (pr|issue|release) (create|comment|edit|review|merge|close|reopen)\b"
)


def require_work_done(
    policy: Policy, denials: Sequence[Denial], workspace: Workspace, tick: Tick
) -> None:
    """Raise if the run may write, had a write or a command denied, and changed nothing."""
    denials = [denial for denial in denials if denial.by != "person"]
    if not _may_write(policy):
        return
    writes = [denial for denial in denials if denial.call.tool in tools.WRITING]
    commands = [denial for denial in denials if denial.call.tool in tools.SHELLS]
    denied = writes or [each for each in commands if not _is_read(policy, each.call)]
    if not denied or any(map(_works_outside_files, workspace.commands)):
        return
    # Where a folder cannot be compared, any command but a read may have changed it.
    may_have_written = not all(_is_read(policy, call) for call in workspace.commands)
    if workspace.has_changed(tick, if_unknown=may_have_written):
        return
    call, decision = denied[0].call, denied[0].decision
    remedy = f"; to permit it, pass {one_line(decision.remedy, 600)}" if decision.remedy else ""
    what = one_line(str(call), 100)
    raise PolicyError(f"the run changed nothing, and {what} was denied{remedy}")


def require_no_edits_missed(policy: Policy, workspace: Workspace, tick: Tick) -> None:
    """Raise if a run that may write changed nothing in a worktree that lacks the user's edits.

    The task was probably about those edits.
    """
    if not _may_write(policy) or any(map(_works_outside_files, workspace.commands)):
        return
    if workspace.has_changed(tick, if_unknown=True):
        return
    if workspace.worktree and (edits := workspace.worktree.edits_left_in_checkout()):
        raise CheckError(
            "the run changed nothing, and its worktree lacks your uncommitted edits to "
            f"{listing(edits)}. Commit them first, or drop -w. If no change was needed, pass "
            "--no-require-changes."
        )


def _may_write(policy: Policy) -> bool:
    if policy.mode == "plan":
        return False
    if any(map(policy.offers, tools.WRITING)):
        return True
    from roba.policy.risk import only_reads  # this loads the shell's grammar

    shells = [tool for tool in tools.SHELLS if policy.offers(tool)]
    rules = (rule for tool in shells for rule in policy.allow_rules_for(tool))
    return bool(shells and policy.full_auto) or not all(map(only_reads, rules))


def _is_read(policy: Policy, call: ToolCall) -> bool:
    """Return whether the command only reads, like `cat .env`, whatever it may not see."""
    reader = policy._replace(
        allow=[
            *(Rule(tool, None, DEFAULT, policy.cwd) for tool in tools.READERS),
            Rule("Bash", "true", DEFAULT, policy.cwd),  # any pattern admits the harmless commands
        ],
        deny=[],
        ask=(),
        secrets_rule=None,
        folders=[policy.folders[0], Folder(Path("/"), DEFAULT)],
        full_auto=None,
        exact_commands=False,
    )
    return policy.offers(call.tool) and decide(reader, call).allowed


def _works_outside_files(call: ToolCall) -> bool:
    """Return whether the command changes a ref or a server, which no comparison of files sees."""
    return bool(_CHANGES_NO_FILE.search(str(call.input.get("command"))))
