"""Run a program under a seccomp filter that refuses what a container's default filter refuses.

Usage: seccomp.py namespaces[,landlock] PROGRAM ARG...
"""

import ctypes
import errno
import os
import platform
import struct
import sys

UNSHARE, CLONE, MOUNT = {"x86_64": (272, 56, 165), "aarch64": (97, 220, 40)}[platform.machine()]
CLONE3, LANDLOCK_CREATE_RULESET = 435, 444
NEW_NAMESPACES = 0x7E020000
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, ERROR = 0x7FFF0000, 0x00050000


def instructions(refused):
    errors = {UNSHARE: errno.EPERM, MOUNT: errno.EPERM, CLONE3: errno.ENOSYS}
    errors |= {LANDLOCK_CREATE_RULESET: errno.ENOSYS} if "landlock" in refused else {}
    yield LOAD, 0, 0, 0
    for call, number in errors.items():
        yield from [(IF_EQUAL, 0, 1, call), (RETURN, 0, 0, ERROR | number)]
    yield from [(IF_EQUAL, 0, 3, CLONE), (LOAD, 0, 0, 16), (IF_ANY_BIT, 0, 1, NEW_NAMESPACES)]
    yield from [(RETURN, 0, 0, ERROR | errno.EPERM), (RETURN, 0, 0, ALLOW)]


if __name__ == "__main__":
    code = b"".join(struct.pack("HBBI", *each) for each in instructions(sys.argv[1]))
    buffer, prctl = ctypes.create_string_buffer(code), ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0  # no new privileges
    assert prctl(22, 2, struct.pack("HP", len(code) // 8, ctypes.addressof(buffer)), 0, 0) == 0
    os.execvp(sys.argv[2], sys.argv[2:])
