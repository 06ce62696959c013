"""Keeping withheld secrets out of the results of claude's Grep tool.

Claude can hide only the paths that it was told of at its start. Whether a file is a secret depends
on its state, so the gate adds a negated glob for each one to the call instead.
"""

import re
from pathlib import Path

from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.secrets import listed_files, secret_denial

EXCLUSION_LIMIT = 2000


def exclusions(policy: Policy, folder: Path, resolve: Resolver) -> list[str]:
    """Return the globs that hide each withheld secret below `folder` from ripgrep.

    Raises ValueError if there are too many to pass on a command line.
    """
    if not policy.secrets_rule:
        return []
    hidden: list[str] = []
    shown: list[str] = []
    for path in listed_files(policy, folder):
        is_withheld = secret_denial(policy, path, resolve)
        (hidden if is_withheld else shown).append(f"/{path.relative_to(folder)}")
        if len(hidden) > EXCLUSION_LIMIT:
            raise ValueError(f"it reaches over {EXCLUSION_LIMIT:,} secrets; name a smaller folder")
    # `**` holds in whichever folder claude starts ripgrep, but would also hide a public namesake.
    return [
        f"!{'' if any(other.endswith(name) for other in shown) else '**'}{_glob_of(name)}"
        for name in hidden
    ]


def _glob_of(name: str) -> str:
    """Return a glob for this name, without the characters on which claude splits its globs."""
    return re.sub(r"[^\w./@+=-]+", "*", name)
