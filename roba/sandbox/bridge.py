"""How a confined command finds the proxy: socat leads ports of its loopback to the socket."""

import shlex
from collections.abc import Mapping, Sequence

from roba.errors import PolicyError
from roba.policy.hosts import parse_host
from roba.sandbox.layout import OWN_FOLDER, Layout
from roba.system.process import find_program

SOCKET = OWN_FOLDER / "proxy"
_PORT = 61080
"""Above those that Linux hands out by itself."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_FIRST_OPEN_PORT = 1024
_SCRIPT = """\
bridge() {{
    {socat} -t 3600 "TCP4-LISTEN:$1,bind=127.0.0.1,fork,backlog=256" "$3" <&- >&- 2>&- 7>&- &
    until listens "$2"; do kill -0 $! || exit; done
}}
listens() {{
    while read -r _ address _; do case $address in *:"$1") return ;; esac; done </proc/net/tcp
    return 1
}}
{bridges}
exec "$@"
"""


def add_bridge(layout: Layout, hosts: Sequence[str], environ: Mapping[str, str]) -> list[str]:
    """Returns what goes before a command, inside the sandbox."""
    if not (socat := find_program("socat", environ)):
        raise PolicyError("--allow-host needs `socat`, which is not on PATH; install it")
    bridges, direct = {_PORT: f"UNIX-CONNECT:{SOCKET}"}, list(_LOOPBACK)
    # Programs skip the proxy for loopback, as a test suite needs, so such a port gets a bridge.
    for host in (host for host in map(parse_host, hosts) if host.name in _LOOPBACK):
        if min(host.ports) < _FIRST_OPEN_PORT or ":" in host.name:
            direct = [name for name in direct if name != host.name]
        else:
            for port in host.ports:
                bridges.setdefault(port, f"PROXY:127.0.0.1:{host.name}:{port},proxyport={_PORT}")
    lines = "\n".join(f"bridge {port} {port:04X} {to}" for port, to in bridges.items())
    script = OWN_FOLDER / "bridge"
    layout.files[script] = _SCRIPT.format(socat=shlex.quote(str(socat)), bridges=lines)
    url = f"http://127.0.0.1:{_PORT}"
    for name, value in {"http": url, "https": url, "no": ",".join(direct)}.items():
        layout.variables |= dict.fromkeys((f"{name}_proxy", f"{name.upper()}_PROXY"), value)
    layout.variables["NODE_USE_ENV_PROXY"] = "1"
    return ["/bin/sh", str(script)]
