"""Copy a worker's commits from its private git folder to its branch in the user's repository.

This runs outside the sandbox, also after roba is killed, and so imports nothing of roba's. The
worker controls every byte of the private folder. So git never runs on that folder, no link in it
is followed, and each object is hashed again on its way in.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any, BinaryIO

OPERATION_FILES = re.compile(
    r"(MERGE|CHERRY_PICK|REVERT|REBASE|BISECT)_\w+|(rebase-merge|rebase-apply|sequencer)/[\w.-]+"
)
"""The state of an unfinished operation, in a worktree's git folder."""
STASH_LOG = "logs/refs/stash"
_ID = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")
_LOOSE_OBJECT = re.compile(r"objects/([0-9a-f]{2})/([0-9a-f]{38}(?:[0-9a-f]{24})?)")
_PACK = re.compile(r"objects/pack/pack-[0-9a-f]+\.pack")
_LFS_OBJECT = re.compile(r"lfs/objects/(..)/(..)/(\1\2[0-9a-f]{60})")
_TEXT_LIMIT = 64 << 20
_CLOCK_SLACK_SECONDS = 0.1


class PublishError(Exception):
    pass


class Publisher:
    """Publishes what is new in one private folder. `state.json` beside it says what is not."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        with open(f"{folder}/state.json", "rb") as file:
            self._state: dict[str, Any] = json.load(file)
        self._own, self._common = self._state["own"], self._state["common"]
        self._index_version: list[int] = []

    def publish(self) -> None:
        # Refs are read first, so that all the objects which they name have been written.
        texts = {name: _text(file) for name, file in self._files("common", "(packed-)?refs|logs")}
        own = {name: _text(file) for name, file in self._files("own", "(?!index|shared|logs).*")}
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            index = self._copy_index(scratch)
            self._publish_objects(scratch)
            refs, head = _refs_in(texts), own.get("HEAD", "").strip()
            files = {name: text for name, text in own.items() if OPERATION_FILES.fullmatch(name)}
            is_rebasing = any(name.startswith("rebase-") for name in files)
            self._publish_head(refs, refs.get(head.removeprefix("ref: "), head), is_rebasing)
            if index:
                self._publish_index(index)
        users = self._state["users_refs"]
        kept = {name: id for name, id in refs.items() if name not in users}
        self._keep({"head": head, "refs": kept, "files": files, "stash": texts.get(STASH_LOG, "")})

    def save(self) -> None:
        _replace(f"{self._folder}/state.json", json.dumps(self._state).encode())

    def _files(self, part: str, first_name: str) -> Iterator[tuple[str, BinaryIO]]:
        """Yield the regular files below the entries of a folder whose names match `first_name`."""
        top = f"{self._folder}/{part}"
        for folder, folders, names, descriptor in os.fwalk(top):
            if folder == top:
                folders[:] = [each for each in folders if re.fullmatch(first_name, each)]
                names = [each for each in names if re.fullmatch(first_name, each)]
            for name in names:
                try:
                    opened = os.open(name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
                except OSError:  # it is a link, or is gone
                    continue
                with open(opened, "rb") as file:
                    if stat.S_ISREG(os.fstat(opened).st_mode):
                        yield f"{folder}/{name}"[len(top) + 1 :], file

    def _copy_index(self, scratch: str) -> str | None:
        """Copy the worker's index, and return the copy's path, unless it is as it was."""
        for _, file in self._files("own", "index"):
            found = os.fstat(file.fileno())
            self._index_version = [found.st_ino, found.st_ctime_ns]
            if self._index_version != self._state["index"]:
                _copy(file, f"{scratch}/index")
                return f"{scratch}/index"
        return None

    def _publish_objects(self, scratch: str) -> None:
        done, loose, new = set(self._state["published"]), [], []
        for name, file in self._files("common", "objects|lfs"):
            if name in done:
                continue
            if match := _LOOSE_OBJECT.fullmatch(name):
                os.makedirs(f"{scratch}/objects/{match[1]}", exist_ok=True)
                _copy(file, f"{scratch}/{name}")
                loose.append(f"{match[1]}{match[2]}\n")
            elif _PACK.fullmatch(name):
                self._store(file)
            elif match := _LFS_OBJECT.fullmatch(name):
                self._store_lfs_object(name, match[3], file)
            else:
                continue
            new.append(name)
        if loose:
            packing = "pack-objects", "-q", "--window=0", "--no-reuse-object", f"{scratch}/new"
            store = f"{scratch}/objects"
            name = self._git(*packing, stdin="".join(loose), GIT_OBJECT_DIRECTORY=store)
            with open(f"{scratch}/new-{name}.pack", "rb") as pack:
                self._store(pack)
        self._state["published"] += new

    def _store(self, pack: BinaryIO) -> None:
        # Loose objects need new folders, in which the repository's owner could then not write.
        is_owner = os.stat(f"{self._common}/objects").st_uid == os.geteuid()
        self._git(
            *(("unpack-objects", "-q") if is_owner else ("index-pack", "--stdin")), stdin=pack
        )

    def _store_lfs_object(self, name: str, digest: str, file: BinaryIO) -> None:
        if os.path.lexists(target := f"{self._common}/{name}"):
            return
        os.makedirs(os.path.dirname(target), exist_ok=True)
        _copy(file, draft := f"{target}.{os.getpid()}")
        with open(draft, "rb") as copy:
            is_whole = hashlib.file_digest(copy, "sha256").hexdigest() == digest
        if is_whole:
            os.replace(draft, target)
        else:
            os.unlink(draft)

    def _publish_head(self, refs: dict[str, str], head: str, is_rebasing: bool) -> None:
        """Move the worker's branch, and leave the real HEAD at the same commit as the worker's.

        Commits on another branch of the worker's go to its own if they only add to that.
        Otherwise the real HEAD is detached, so that neither line of work is lost.
        """
        state, branch = self._state, self._state["branch"]
        head = head if _ID.fullmatch(head) else state["head"]
        tip = refs.get(branch, state["tip"])
        if (head, tip, is_rebasing) == tuple(state.get("seen", ())):
            return
        seen = [head, tip, is_rebasing]
        commits = [f"{each}^{{commit}}" for each in (head, tip) if each]
        self._git("rev-list", "--quiet", "--objects", *commits, "--not", "--all")
        if tip and not is_rebasing and not self._git("rev-list", "-1", tip, f"^{head}"):
            tip = head
        if tip != state["tip"]:
            try:
                self._git("update-ref", "-m", "roba: sandbox", branch, tip, state["tip"])
            except PublishError as cause:
                raise PublishError(f"they end at {tip}, but {cause}") from None
            state["tip"] = tip
        is_attached = head == tip and not is_rebasing
        if is_attached and not state["is_attached"]:
            self._git("symbolic-ref", "HEAD", branch)
        elif not is_attached:
            self._git("update-ref", "--no-deref", "-m", "roba: sandbox", "HEAD", head)
        state.update(head=head, is_attached=is_attached, seen=seen)

    def _publish_index(self, index: str) -> None:
        """Replace the worktree's index. One that would break the user's `git gc` is not used."""
        whole = "--indexed-objects", "--objects", "--missing=allow-promisor", "--quiet"
        try:
            self._git("rev-list", "--single-worktree", *whole, GIT_INDEX_FILE=index)
        except PublishError:
            self._git("read-tree", "-i", "--reset", "HEAD")
        else:
            with open(index, "rb") as file:
                _copy(file, draft := f"{self._own}/index.roba")
            os.replace(draft, f"{self._own}/index")
        self._state["index"] = self._index_version

    def _keep(self, private: dict[str, Any]) -> None:
        """Save what only the worker has, for the next run in this worktree."""
        published = {name: self._state[name] for name in ("branch", "tip")}
        record = {**published, "commit": self._state["head"], **private}
        os.makedirs(os.path.dirname(self._state["record"]), exist_ok=True)
        _replace(self._state["record"], json.dumps(record).encode())

    def _git(self, *arguments: str, stdin: str | BinaryIO = "", **variables: str) -> str:
        quiet = "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor="
        done = subprocess.run(
            [self._state["git"], *quiet, *arguments],
            cwd="/",
            env={**self._state["environ"], **variables},
            input=stdin.encode() if isinstance(stdin, str) else None,
            stdin=None if isinstance(stdin, str) else stdin,
            capture_output=True,
        )
        if done.returncode:
            raise PublishError(done.stderr.decode(errors="replace"))
        return done.stdout.decode().strip()


def _refs_in(texts: dict[str, str]) -> dict[str, str]:
    packed = (line.partition(" ") for line in texts.get("packed-refs", "").split("\n"))
    refs = {name: id for id, _, name in packed} | {n: text.strip() for n, text in texts.items()}
    return {
        name: id
        for name, id in refs.items()
        if name.startswith("refs/") and not name.endswith(".lock") and _ID.fullmatch(id)
    }


def _text(file: BinaryIO) -> str:
    return os.fsdecode(file.read(_TEXT_LIMIT))


def _copy(file: BinaryIO, path: str) -> None:
    """Copy a file with its mtime, by which git tells which entries of an index to distrust."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    with open(path, "xb") as copy:
        shutil.copyfileobj(file, copy)
    os.utime(path, ns=(time.time_ns(), os.fstat(file.fileno()).st_mtime_ns))


def _replace(path: str, content: bytes) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(f"{path}.new")
    with open(f"{path}.new", "xb") as file:
        file.write(content)
    os.replace(f"{path}.new", path)


def main(folder: str) -> None:
    """Copy the worker's commits to the user's repository, and write any failure to `problem`."""
    with open(f"{folder}/stamp", "ab") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        began, publisher = time.time() - _CLOCK_SLACK_SECONDS, Publisher(folder)
        problem = ""
        try:
            publisher.publish()
            os.utime(stamp.fileno(), (began, began))
        except (PublishError, OSError, RecursionError) as cause:
            problem = str(cause) or "git failed"
        publisher.save()
        _replace(f"{folder}/problem", problem.encode(errors="replace"))


if __name__ == "__main__":
    main(sys.argv[1])
