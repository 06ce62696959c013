"""The code reviewer: `roba vet`, and `roba.vet.review` for programs.

A review goes through these steps, which `pipeline.py` calls in order:

1. `config` resolves the options, and the model of each role. The checkout has no say in either.
2. `change` finds the base, freezes the files in git trees, and diffs them. The team's rules come
   from the base branch. Everything later reads this snapshot, never the worktree.
3. `passes` splits the diff into batches, and `context` adds the callers and callees to each.
4. `stages` asks models about each batch: a finder and then a verifier, or with `--panel` three
   lenses, a coordinator and a judge. Each conversation is a pass, which one of `runners` holds.
5. Each claim is grounded: its quote is looked up in the snapshot. A claim that is found becomes a
   finding, and one that is not is dropped, with the reason.
6. `stages/build_review.py` assembles a `Review` (see `result`), which lists every changed file as
   read or not. Code that no model read is never called clean.

`reports` renders a review, `records` stores it, `upload` and `broker` send it to storage, and
`posting` puts it on a pull request. None of these can change its verdict.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roba.vet.api import (
        Dropped,
        Finding,
        Options,
        PassReport,
        Plan,
        Review,
        Role,
        Runner,
        Severity,
        Task,
        Tokens,
        Tool,
        ToolError,
        Verdict,
        plan,
        review,
    )

__all__ = [
    "Dropped",
    "Finding",
    "Options",
    "PassReport",
    "Plan",
    "Review",
    "Role",
    "Runner",
    "Severity",
    "Task",
    "Tokens",
    "Tool",
    "ToolError",
    "Verdict",
    "plan",
    "review",
]


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that small commands need not load the reviewer."""
    if name in __all__:
        return getattr(import_module("roba.vet.api"), name)
    raise AttributeError(f"module 'roba.vet' has no attribute {name!r}")
