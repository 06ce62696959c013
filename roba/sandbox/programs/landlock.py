"""Restrict this process with Landlock, and then run a program.

Usage: landlock.py RULES PROGRAM ARG...

RULES is a file of entries that end in NUL. Each is `r` or `w`, followed by a path below which
files may be read, or read and changed.
"""

import ctypes
import os
import stat
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _READ_FILE, _REFER, _TRUNCATE = 1 << 1, 1 << 2, 1 << 13, 1 << 14
_MAKE_AND_REMOVE = sum(1 << bit for bit in range(4, 13))
_RULE_PATH_BENEATH, _ASK_VERSION = 1, 1
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION = 0x20080522

KEPT_CAPABILITIES = {
    "CAP_CHOWN": 0, "CAP_DAC_OVERRIDE": 1, "CAP_FOWNER": 3, "CAP_FSETID": 4, "CAP_KILL": 5,
    "CAP_SETGID": 6, "CAP_SETUID": 7, "CAP_NET_BIND_SERVICE": 10, "CAP_NET_RAW": 13,
}  # fmt: skip
"""What root keeps. With some of the others, it could read the environment of any process."""

_libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    """Return the kernel's Landlock ABI, or a number below 1 if it has none."""
    return int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION))


def restrict(rules: list[bytes]) -> None:
    abi = version()
    on_files = _READ_FILE | _WRITE_FILE | (_TRUNCATE if abi >= 3 else 0)
    handled = on_files | _MAKE_AND_REMOVE | (_REFER if abi >= 2 else 0)
    attributes = struct.pack("Q", handled)
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(8), 0))
    for rule in rules:
        try:
            parent = os.open(rule[1:], os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue  # it has just been removed
        writing = handled if stat.S_ISDIR(os.fstat(parent).st_mode) else on_files
        beneath = struct.pack("=Qi", writing if rule[:1] == b"w" else _READ_FILE, parent)
        _libc.syscall(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, beneath, 0)
        os.close(parent)
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))


def drop_capabilities() -> None:
    header, sets = struct.pack("Ii", _CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _checked(_libc.capget(header, sets))
    kept = sets[1] & sum(1 << bit for bit in KEPT_CAPABILITIES.values())
    _checked(_libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))


def _checked(result: int) -> int:
    if result < 0:
        sys.exit(f"landlock: {os.strerror(ctypes.get_errno())}")
    return result


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        restrict(file.read().split(b"\0")[:-1])
    drop_capabilities()
    os.execv(sys.argv[2], sys.argv[2:])
