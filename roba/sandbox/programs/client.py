"""Hand a command and its descriptors to roba, and exit with its status.

Usage: client.py program|tool ARG...
       client.py line LINE [FILE]   where FILE gets the folder that the shell ends in

This runs once for every command, so it imports only modules that are built in.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

_FAILED = 126


def main() -> int:
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    kind, *arguments = sys.argv[1:]
    descriptors = [0, 1, 2]
    report = arguments.pop() if kind == "line" and arguments[1:] else ""
    if report:
        descriptors.append(posix.open(report, posix.O_WRONLY | posix.O_CREAT, 0o600))
    head = [kind, posix.getcwd(), str(posix.umask(0)), str(len(arguments)), *arguments]
    fields = [text.encode(sys.getfilesystemencoding(), "surrogateescape") for text in head]
    body = b"\0".join([*fields, *(b"%s=%s" % pair for pair in posix.environ.items())])

    posix.chdir(sys.argv[0].rpartition("/")[0])  # the path of a socket must be short
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect("socket")
    rights = b"".join(number.to_bytes(4, sys.byteorder) for number in descriptors)
    connection.sendmsg([len(body).to_bytes(4)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
    connection.sendall(body)
    status = connection.recv(1)
    if report and not posix.fstat(descriptors[-1]).st_size:
        posix.unlink(report)
    return status[0] if status else _FAILED


if __name__ == "__main__":
    try:
        posix._exit(main())
    except OSError as cause:
        sys.stderr.write(f"roba: the command was not run: {cause}\n")
        sys.exit(_FAILED)
