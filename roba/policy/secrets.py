"""Which secret files a run withholds.

The rule `Read(<secrets>)` stands for every file that `secret_names` lists. Every run has it by
default, unless it is an unconfined full-auto. The default is lenient in three ways:

1. A file that is committed and unchanged is no secret.
2. An allow rule that names a file lets it through.
3. A file that does not exist can be looked for, and made.

Where a config gives the rule, as the set `secrets` does, it is a denial like any other, and none
of the three applies.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from roba.policy import paths
from roba.policy.decision import Decision, denied_by, denied_without
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.rules import Rule
from roba.policy.secret_names import is_in_package_store, is_secret_name, is_secret_pattern

_GIT_FOLDERS_WITHOUT_CONFIG = ("objects", "refs", "logs", "lfs")


def secret_denial(
    policy: Policy, path: Path, resolve: Resolver, is_changed: bool = False
) -> Decision | None:
    """Return the denial of any use of `path` if that is a withheld secret, else None.

    `is_changed` says that an uncommitted version is meant, such as a staged or a stashed one.
    """
    if not (rule := policy.secrets_rule):
        return None
    actual = resolve(path)
    names = (str(actual), str(paths.as_written(path)))
    listed = next((name for name in names if is_listed(policy, name)), None)
    if not listed or os.path.isdir(actual):
        return None
    if not policy.secrets_are_lenient:
        return denied_by(rule)._replace(reason=f"{path} is denied by {rule} {rule.source}")
    if _is_named(policy, path, resolve):
        return None
    if not is_changed and (not os.path.lexists(actual) or policy.git.is_public(actual)):
        return None
    # `lacking` stays empty, so that `roba policy suggest` never proposes to send a secret.
    reason = f"{path} is withheld, since it is named like a secret"
    denial = denied_without(reason, f"Read({paths.pattern_of(policy, Path(listed))})")
    return denial._replace(rule=str(rule), source=rule.source, missing_rules=())


def is_listed(policy: Policy, path: str) -> bool:
    """Return whether the file at an absolute path is named like a secret, and is no package's.

    A package store above a working folder does not count, or it would exempt the whole project.
    """
    if not is_secret_name(path):
        return False
    inside = (paths.below(str(folder.path), path) for folder in policy.folders)
    return not is_in_package_store(next(filter(None, inside), path))


def listed_files(policy: Policy, folder: Path, skipped: str = "") -> Iterator[Path]:
    """Yield each file below `folder` that is named like a secret, apart from those in `skipped`."""
    waiting = [str(folder)]
    while waiting:
        try:
            entries = list(os.scandir(parent := waiting.pop()))
        except OSError:
            continue
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                if is_listed(policy, entry.path):
                    yield Path(entry.path)
            elif not (
                entry.path == skipped
                or is_in_package_store(f"{entry.name}/")
                or (entry.name in _GIT_FOLDERS_WITHOUT_CONFIG and parent.endswith("/.git"))
            ):
                waiting.append(entry.path)


def withheld_files(
    policy: Policy, folder: Path, resolve: Resolver, skipped: str = ""
) -> Iterator[Path]:
    """Yield each secret below `folder` that the run may not read."""
    for path in listed_files(policy, folder, skipped) if policy.secrets_rule else ():
        if secret_denial(policy, path, resolve):
            yield path


def _is_named(policy: Policy, path: Path, resolve: Resolver) -> bool:
    """Return whether an allow rule asks for this secret by name. `Read(src/**)` does not."""

    def names_it(rule: Rule) -> bool:
        if not (rule.is_path and is_secret_pattern(rule.pattern or "")):
            return False
        is_link_named = paths.allowed_area(rule, policy.home).covers(paths.as_written(path))
        return is_link_named or paths.is_allowed(rule, policy, path, resolve)

    return any(map(names_it, policy.allow))
