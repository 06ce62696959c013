"""Keeping withheld secrets out of the results of claude's Grep tool.

Claude can hide only the paths that it was told of at its start. Whether a file is a secret depends
on its state, so the gate adds a negated glob for each one to the call instead.
"""

import os
import re
from pathlib import Path

from roba.policy.denied_paths import DeniedPaths
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.secrets import listed_files, secret_denial

EXCLUSION_LIMIT = 2000


def exclusions(policy: Policy, folder: Path, resolve: Resolver) -> list[str]:
    """Return the globs that hide from ripgrep each secret, and each path that needs approval.

    Raises ValueError if there are too many to pass on a command line.
    """
    hidden = [f"/{path.relative_to(folder)}" for path in _asked_paths(policy, folder, resolve)]
    shown: list[str] = []
    for path in listed_files(policy, folder) if policy.secrets_rule else ():
        is_withheld = secret_denial(policy, path, resolve)
        (hidden if is_withheld else shown).append(f"/{path.relative_to(folder)}")
        if len(hidden) > EXCLUSION_LIMIT:
            raise ValueError(f"it reaches over {EXCLUSION_LIMIT:,} secrets; name a smaller folder")
    # `**` holds in whichever folder claude starts ripgrep, but would also hide a public namesake.
    return [
        f"!{'' if any(other.endswith(name) for other in shown) else '**'}{_glob_of(name)}"
        for name in hidden
    ]


def _asked_paths(policy: Policy, folder: Path, resolve: Resolver) -> list[Path]:
    """Return the files and folders below `folder` that may be read only with approval."""
    asked, found = DeniedPaths(policy._replace(deny=list(policy.ask)), "Read", resolve), []
    for parent, folders, files in os.walk(folder) if asked.may_lie_in(folder) else ():
        matching = [name for name in (*folders, *files) if asked.rule_for_name(f"{parent}/{name}")]
        folders[:] = set(folders).difference(matching)
        found += [Path(parent, name) for name in matching]
        if len(found) > EXCLUSION_LIMIT:
            raise ValueError(f"it reaches over {EXCLUSION_LIMIT:,} files that need approval")
    return sorted(found)


def _glob_of(name: str) -> str:
    """Return a glob for this name, without the characters on which claude splits its globs."""
    return re.sub(r"[^\w./@+=-]+", "*", name)
