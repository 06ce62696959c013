"""The base that a patch implies, for a checkout without history."""

import codecs
import os
import re
from pathlib import Path

from roba.errors import UsageError
from roba.system.files import MIB, read_bytes
from roba.system.git import GitError
from roba.vet.change.base import Base
from roba.vet.change.repository import Workspace, path_name
from roba.vet.change.rules import holds_rules

_PATCH_LIMIT = 256 * MIB


def base_before_patch(workspace: Workspace, patch: Path, head: str) -> tuple[Base, list[str]]:
    """The head with the patch undone, and the files that git took for binary.

    A patch holds too little of those, so the base lacks them, and they count as new.
    """
    diff = _read(patch)

    def binaries(*flags: str) -> list[bytes]:
        counts = workspace.run("apply", "--numstat", "-z", *flags, stdin=diff).split(b"\0")
        return [line[4:] for line in counts if line.startswith(b"-\t-\t")]

    workspace.run("read-tree", head)
    try:
        skipped = binaries()
        # Undone, a binary file that was renamed goes by its other name.
        names = list(map(os.fsdecode, skipped + binaries("-R")))
        if lost := next(filter(holds_rules, names), None):
            problem = f"{patch} takes {lost} for binary, so the rules before the change are unknown"
            raise UsageError(f"--patch: {problem}; make it with `git diff --text`")
        skips = ("--exclude=" + re.sub(r"[][*?\\]", r"\\\g<0>", name) for name in names)
        workspace.run("apply", "--cached", "-R", *skips, stdin=diff)
    except GitError as problem:
        raise UsageError(f"{patch} is not the diff that led to the head: {problem}") from None
    workspace.update_index(skipped, "--force-remove")
    base = Base(workspace.index_as_tree(), f"the start of {patch.name}")
    return base, list(map(path_name, skipped))


def _read(patch: Path) -> bytes:
    diff = read_bytes(patch, _PATCH_LIMIT, UsageError)
    if diff.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell's `>` saves it
        diff = diff.decode("utf-16", "replace").encode()
    if not (diff := diff.removeprefix(codecs.BOM_UTF8)).strip():
        raise UsageError(f"--patch: {patch} is empty; check the command that made it")
    if diff.partition(b"\n")[0].endswith(b"\r"):
        diff = diff.replace(b"\r\n", b"\n")
    return diff if diff.endswith(b"\n") else diff + b"\n"
