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
    """Raises ValueError. Without a port, a host means those of the web."""
    match = _HOST.fullmatch(text)
    if not match or (match[2] and not 0 < int(match[2]) < 65536):
        raise ValueError(f"`{text}` is no host; write a name such as pypi.org, or localhost:8080")
    return Host(_plain(match[1]), (int(match[2]),) if match[2] else _WEB_PORTS)


def is_allowed(hosts: Iterable[str], name: str, port: int) -> bool:
    return any(host.name == _plain(name) and port in host.ports for host in map(parse_host, hosts))


def host_flag(name: str, port: int) -> str:
    """The value of `--allow-host` that permits it."""
    name = f"[{_plain(name)}]" if ":" in name else _plain(name)
    return name if port in _WEB_PORTS else f"{name}:{port}"


def _plain(name: str) -> str:
    return name.strip("[]").rstrip(".").lower()
