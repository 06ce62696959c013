"""Run commands inside the confinement, until roba closes its socket.

Usage: server.py DESCRIPTOR [PORT]...

The server first listens on each port of its loopback, and passes those sockets out to roba's proxy.
For each command, roba then sends a socket of the command's own with its standard descriptors. On
that socket the server reads the request, answers one byte once the command has started, and two
when it has ended: its status, and whether any process is still running. If one is, a last byte
says that all have ended, unless another command ends first.

A mount is lost when the file below it is replaced from outside. The server then retires: it closes
each new request unanswered, and roba starts another server.
"""

import contextlib
import ctypes
import fcntl
import marshal
import os
import select
import signal
import socket
import sys
import time

FOLDER_REPORT = 7
"""The descriptor on which a shell reports the folder that it ends in."""
GRACE_SECONDS = 2
_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36


class Server:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._commands: dict[int, socket.socket] = {}
        """The socket of each running command, by its process id."""
        self._last: socket.socket | None = None
        """The socket of the last command to end, if it left processes running."""
        self._groups: set[int] = set()
        self._kill_at: dict[int, float] = {}
        self._is_retired = False
        self._wakeup, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._mount_tables = []
        if sys.platform == "linux":
            self._mount_tables.append(os.open("/proc/self/mountinfo", os.O_RDONLY))
        self._mounts = self._mount_ids()

    def serve(self) -> None:
        """Serve until roba is gone, or until a retired server has no reason to stay."""
        has_children = False
        while not self._is_retired or self._commands or (has_children and os.getpid() != 1):
            live = [each for pid, each in self._commands.items() if pid not in self._kill_at]
            readers = [self._control.fileno(), self._wakeup, *(each.fileno() for each in live)]
            timeout = 0.1 if self._kill_at else None
            ready, _, changed = select.select(readers, [], self._mount_tables, timeout)
            if changed and not self._mounts <= self._mount_ids():
                self._is_retired = True
            if self._wakeup in ready:
                os.read(self._wakeup, 4096)
            self._stop_abandoned(ready)
            if self._control.fileno() in ready and not self._accept():
                return
            has_children = self._reap()

    def end_all(self) -> None:
        """Send every process SIGTERM, wait a moment, and send SIGKILL.

        SIGTERM is sent only once, or it would end the programs that a trap starts to clean up.
        """
        self._signal_all(signal.SIGTERM)
        start = time.monotonic()
        while self._reap() and (waited := time.monotonic() - start) < 2 * GRACE_SECONDS:
            if waited > GRACE_SECONDS:
                self._signal_all(signal.SIGKILL)
            time.sleep(0.01)
        if self._groups and sys.platform != "linux":  # there, an orphan is no child to wait for
            time.sleep(max(start + GRACE_SECONDS - time.monotonic(), 0))
            self._signal_all(signal.SIGKILL)

    def _signal_all(self, number: int) -> None:
        groups = [-group for group in self._groups if sys.platform != "linux"]
        for target in (*(_descendants() if self._reap() else ()), *groups):
            _kill(target, number)

    def _accept(self) -> bool:
        """Start the command that roba sends. Return false if roba has closed the socket."""
        _, descriptors, _, _ = socket.recv_fds(self._control, 1, 8)
        if not descriptors:
            return False
        moved = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 10) for each in descriptors]
        for each in descriptors:
            os.close(each)
        channel = socket.socket(fileno=moved.pop(0))
        with contextlib.suppress(OSError, EOFError):
            if not self._is_retired:
                with channel.makefile("rb") as stream:
                    argv, cwd, umask, environ = marshal.load(stream)
                if not (pid := os.fork()):
                    _execute(argv, cwd, umask, environ, moved)
                self._commands[pid] = channel
                self._groups.add(pid)
                channel.send(b"+")
        if channel not in self._commands.values():
            channel.close()
        for each in moved:
            os.close(each)
        return True

    def _stop_abandoned(self, ready: list[int]) -> None:
        """End the process group of each command whose client has gone."""
        for pid, channel in self._commands.items():
            if channel.fileno() in ready:
                _kill(-pid, signal.SIGTERM)
                self._kill_at[pid] = time.monotonic() + GRACE_SECONDS
        for pid, moment in list(self._kill_at.items()):
            if moment < time.monotonic():
                _kill(-pid, signal.SIGKILL)
                del self._kill_at[pid]

    def _reap(self) -> bool:
        """Report each command that has ended, and return whether any child is left."""
        ended, has_children = {}, True
        try:
            while (waited := os.waitpid(-1, os.WNOHANG))[0]:
                ended[waited[0]] = os.waitstatus_to_exitcode(waited[1])
        except ChildProcessError:
            has_children = False
        self._groups = {group for group in self._groups if _kill(-group, 0)}
        is_busy = has_children or bool(self._groups)
        for pid, status in ended.items():
            if channel := self._commands.pop(pid, None):
                if self._last:
                    self._last.close()
                self._last = channel
                with contextlib.suppress(OSError):
                    channel.send(bytes([status if status >= 0 else 128 - status, is_busy]))
        if self._last and not is_busy:
            with self._last, contextlib.suppress(OSError):
                self._last.send(b"+")
            self._last = None
        return has_children

    def _mount_ids(self) -> set[bytes]:
        ids = set()
        for table in self._mount_tables:
            os.lseek(table, 0, os.SEEK_SET)
            with open(table, "rb", closefd=False) as lines:
                ids |= {line.split()[0] for line in lines}
        return ids


def _execute(
    argv: list[str], cwd: str, umask: int, environ: dict[str, str], descriptors: list[int]
) -> None:
    """Replace this forked process by the command, in a session of its own."""
    status = 126
    try:
        os.setsid()
        for source, target in zip(descriptors, (0, 1, 2, FOLDER_REPORT), strict=False):
            os.dup2(source, target)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these
            signal.signal(number, signal.SIG_DFL)
        os.umask(umask)
        os.chdir(cwd)
        status = 127
        os.execvpe(argv[0], argv, environ)
    except OSError as cause:
        problem = f"cannot run {argv[0]} in {cwd}: {cause.strerror}"
        os.write(2, os.fsencode(f"roba: {problem}\n"))
    finally:
        os._exit(status)


def _descendants() -> list[int]:
    """Return every process below this one, from /proc where there is one."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            parent = int(file.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, [])
    return found[1:]


def _kill(target: int, number: int) -> bool:
    """Send a signal, and return whether anything got it."""
    try:
        os.kill(target, number)
    except OSError:
        return False
    return True


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # a daemon stays a child, so it can be ended
    control = socket.socket(fileno=os.dup(int(sys.argv[1])))  # `select` needs a low number
    os.close(int(sys.argv[1]))
    for descriptor in map(int, os.listdir("/dev/fd")):  # no command gets what came from roba
        with contextlib.suppress(OSError):
            os.set_inheritable(descriptor, False)
    server = Server(control)
    if sys.platform == "linux":
        prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)  # no command may trace the server
    ports = [socket.create_server(("127.0.0.1", int(port)), backlog=256) for port in sys.argv[2:]]
    socket.send_fds(control, [b"+"], [each.fileno() for each in ports])
    for each in ports:
        each.close()
    try:
        server.serve()
    finally:
        server.end_all()


if __name__ == "__main__":
    main()
