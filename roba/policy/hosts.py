"""The hosts that a sandboxed run may reach."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_WEB_PORTS = (80, 443)
_HOST = re.compile(r"([\w-]+(?:\.[\w-]+)*\.?|\[[0-9a-f:.]+\])(?::(\d{1,5}))?", re.ASCII | re.I)


class Host(NamedTuple):
    name: str
    ports: tuple[int, ...]


def parse_host(text: str) -> Host:
    """Parse HOST or HOST:PORT, or raise ValueError. Without a port, 80 and 443 are meant."""
    match = _HOST.fullmatch(text)
    if not match or (match[2] and not 0 < int(match[2]) < 65536):
        raise ValueError(f"`{text}` is no host; write a name such as pypi.org, or localhost:8080")
    return Host(_normalized(match[1]), (int(match[2]),) if match[2] else _WEB_PORTS)


def is_allowed(hosts: Iterable[str], name: str, port: int) -> bool:
    """Tell whether any of the `--allow-host` values covers this host and port."""
    return any(
        host.name == _normalized(name) and port in host.ports for host in map(parse_host, hosts)
    )


def host_flag(name: str, port: int) -> str:
    """Return the value of `--allow-host` that would permit this host and port."""
    name = f"[{_normalized(name)}]" if ":" in name else _normalized(name)
    return name if port in _WEB_PORTS else f"{name}:{port}"


def _normalized(name: str) -> str:
    return name.strip("[]").rstrip(".").lower()
