"""Run the watch round each command, and tell the user's changes from those of a command.

A change counts as the user's if no confined process was running when it was made.
"""

import contextlib
import marshal
import os
import selectors
import socket
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from roba.sandbox.programs.watch import Watch
from roba.sandbox.survey import Survey
from roba.system.process import find_program

_SETTLE_SECONDS = 10


class Watcher:
    """Counts the commands that are running. Once started, it puts protected files back."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        """`folder` is the run's own, and `environ` has a PATH that no command can change."""
        self._folder, self._environ = folder, environ
        self.undone: list[str] = []
        """What has been put back, in sentences."""
        self.is_busy = False
        """Whether a background process may be running."""
        self._state = threading.Condition()
        self._clients: set[socket.socket] = set()
        self._latest: socket.socket | None = None
        self._borrowed: set[str] = set()
        """The protected files that are watched only while a tool may change them."""
        self._survey: Survey | None = None
        self._placeholders: list[str] = []
        self._dumped: object = None
        self._watch: Watch | None = None
        (folder / "idle").touch()

    def expect_placeholders(self, paths: Iterable[Path]) -> None:
        """Have these folders removed if roba is killed."""
        self._placeholders = list(map(str, paths))
        self._dump()

    def start(self, survey: Survey, paths: Iterable[Path]) -> None:
        """Keep these paths as they are, and keep new settings files out of the project."""
        git = str(find_program("git", self._environ) or "git")
        known = map(str, (*survey.layout.places, *survey.found))
        watch = Watch(survey.index, known, git, survey.layout.is_sandbox)
        for path in paths:
            watch.keep(str(path))
        self._survey, self._watch = survey, watch
        self._dump()

    def borrow(self, paths: Iterable[Path]) -> None:
        """Watch files that the mechanism holds, until no command is running."""
        with self._state:
            if watch := self._watch:
                for path in set(map(str, paths)) - watch.saved.keys():
                    watch.keep(path)
                    self._borrowed.add(path)
                self._dump()

    @contextlib.contextmanager
    def command(self, client: socket.socket) -> Iterator[list[str]]:
        """Surround one command. Afterwards, the list that this yields says what was undone."""
        undone: list[str] = []
        with self._state:
            if self._watch and not (self._clients or self.is_busy):
                self._watch.accept(self._changes())
                self._dump()
            self._clients.add(client)
            self._latest = client
            (self._folder / "idle").unlink(missing_ok=True)
        try:
            yield undone
        finally:
            with self._state:
                self._clients.discard(client)
                self._state.notify_all()
                undone += self._restore()
                self._run_after_script()
                while self._watch and self._borrowed and not self._clients:
                    del self._watch.saved[self._borrowed.pop()]
                if not (self._clients or self.is_busy):
                    (self._folder / "idle").touch()

    def expect_idle(self, client: socket.socket, channel: socket.socket) -> None:
        """Stop being busy once the channel says that the background processes have ended."""

        def wait() -> None:
            with channel, contextlib.suppress(OSError):
                has_ended = channel.recv(1)
                with self._state:
                    self._state.wait_for(lambda: client not in self._clients)
                    if has_ended and self._latest is client and not self._clients:
                        self._become_idle()

        threading.Thread(target=wait, daemon=True).start()

    def settle(self) -> None:
        """Wait for the commands whose clients were killed to end, and for their watch."""
        with self._state:
            self._state.wait_for(lambda: not any(map(_has_hung_up, self._clients)), _SETTLE_SECONDS)

    def finish(self) -> None:
        """Put back what background processes changed, once they have all been ended."""
        with self._state:
            self._state.wait_for(lambda: not self._clients, _SETTLE_SECONDS)
            self._become_idle()

    def _become_idle(self) -> None:
        if self.is_busy:
            self._restore(is_thorough=True)
        self.is_busy, self._latest = False, None
        (self._folder / "idle").touch()

    def _changes(self, is_thorough: bool = False) -> list[os.DirEntry[str]]:
        """Return the entries of the folders that have changed, and note new secret files."""
        assert self._survey
        changed = list(self._survey.index.changes(is_thorough))
        self._survey.secrets.notice(changed)
        return changed

    def _restore(self, is_thorough: bool = False) -> list[str]:
        undone = self._watch.restore(self._changes(is_thorough)) if self._watch else []
        self.undone += undone
        return undone

    def _run_after_script(self) -> None:
        if self._watch and (script := self._folder / "after").exists():
            subprocess.run(["/bin/sh", script], env=self._environ, input=b"", capture_output=True)

    def _dump(self) -> None:
        """Save the watch's state, if it has changed, for the clean-up after a kill."""
        if self._dumped != (state := [self._watch and dict(self._watch.saved)]):
            data = marshal.dumps((self._watch.dump() if self._watch else b"", self._placeholders))
            (self._folder / "watch.new").write_bytes(data)
            (self._folder / "watch.new").replace(self._folder / "watch")
            self._dumped = state


def _has_hung_up(client: socket.socket) -> bool:
    """Return whether a client has gone. It sends nothing after its request."""
    with selectors.DefaultSelector() as selector:
        selector.register(client, selectors.EVENT_READ)
        return bool(selector.select(0))
