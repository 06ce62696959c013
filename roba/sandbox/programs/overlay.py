"""Mount a copy-on-write view of some folders, and then run a program.

Usage: overlay.py STAGE FOLDER... -- PROGRAM ARG...

The view of the Nth folder appears at STAGE/N, in a mount namespace of this process's own. What is
written there stays in memory. bubblewrap can do this itself only from version 0.11.
"""

import ctypes
import os
import sys

_CLONE_NEWUSER, _CLONE_NEWNS = 0x10000000, 0x20000
_libc = ctypes.CDLL(None, use_errno=True)


def enter_namespaces() -> None:
    user, group = os.geteuid(), os.getegid()
    _checked(_libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def mount_views(stage: str, folders: list[str]) -> None:
    _checked(_libc.mount(b"tmpfs", os.fsencode(stage), b"tmpfs", 0, None))
    os.chdir(stage)
    for number, folder in enumerate(folders):
        for suffix in ("", ".upper", ".work"):
            os.mkdir(f"{number}{suffix}")
        os.symlink(folder, f"{number}.lower")  # a `,` or `:` in its name would end the option
        options = f"lowerdir={number}.lower,upperdir={number}.upper,workdir={number}.work,userxattr"
        _checked(_libc.mount(b"overlay", b"%d" % number, b"overlay", 0, options.encode()))


def _checked(result: int) -> None:
    if result < 0:
        sys.exit(f"overlay: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    end = sys.argv.index("--")
    enter_namespaces()
    mount_views(sys.argv[1], sys.argv[2:end])
    os.execv(sys.argv[end + 1], sys.argv[end + 1 :])
