"""Convert files as git would store them, with the repository's clean filters.

A file behind git-lfs or git-crypt differs from its blob even when nobody has edited it. Only the
filter can tell whether it changed, and only the filter's output can go into a patch or a backup.
A filter is a program that the project may supply, so it is confined like any of the run's commands.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from roba.system.git import git_argv, without_git_variables
from roba.system.process import Child
from roba.worktrees.checkout import Checkout

_PATHS_A_COMMAND = 200


class CommandPrefix(NamedTuple):
    """How the run starts a command."""

    words: Callable[[], Sequence[str] | None]
    """Returns what goes before the command, or None if no command may run."""
    environ: Mapping[str, str]


def store_filtered(
    checkout: Checkout, paths: Sequence[bytes], prefix: CommandPrefix
) -> dict[bytes, bytes]:
    """Store the files in the repository through their filters, and return the id of each.

    A file is left out if it cannot be read or its filter fails.
    """
    ids: dict[bytes, bytes] = {}
    if not paths or (words := prefix.words()) is None:
        return ids
    done = 0
    while batch := paths[done : done + _PATHS_A_COMMAND]:
        stored = _hash_objects(checkout, batch, words, prefix.environ)
        ids |= zip(batch, stored, strict=False)
        done += min(len(stored) + 1, len(batch))  # git stops at the file that fails
    return ids


def _hash_objects(
    checkout: Checkout, paths: Sequence[bytes], prefix: Sequence[str], environ: Mapping[str, str]
) -> list[bytes]:
    pinned = [word for setting in _pinned_settings(checkout) for word in ("-c", setting)]
    place = f"--git-dir={checkout.git_folder}", f"--work-tree={checkout.root}"
    _, *words = git_argv(*pinned, *place, "hash-object", "-w", "--", *map(os.fsdecode, paths))
    argv, output = [*prefix, str(checkout.program), *words], b""
    with Child(argv, checkout.root, without_git_variables(environ)) as child:
        child.close_input()
        for chunk in child.output():
            output += chunk
            checkout.tick()
    return output.split()


def _pinned_settings(checkout: Checkout) -> list[str]:
    """Return the filters' commands as they were before the run, and make each one required.

    Git would otherwise store the raw file when a filter fails.
    """
    commands = (
        f"filter.{n}.{key}" for n in checkout.filter_names() for key in ("clean", "process")
    )
    return [
        "core.fsmonitor=",
        *(f"filter.{name}.required=true" for name in checkout.filter_names()),
        *(f"{key}={checkout.settings[key]}" for key in commands if key in checkout.settings),
    ]
