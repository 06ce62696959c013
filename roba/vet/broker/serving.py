"""Starts the broker, after checking all its settings."""

import ipaddress
import socket
from collections.abc import Callable, Mapping
from pathlib import Path

import uvicorn

from roba.errors import ConfigError
from roba.system.files import MIB, read_bytes
from roba.vet.broker.api import Api
from roba.vet.broker.bucket import Bucket
from roba.vet.broker.settings import Address, read_settings
from roba.vet.config.shared import read_published

_SHUTDOWN_SECONDS = 5


def serve(
    environ: Mapping[str, str], log: Callable[[str], None], warn: Callable[[str], None]
) -> None:
    """Run the broker until it gets a signal."""
    settings = read_settings(environ)
    service = settings.service
    client_config = _client_config(path) if (path := service.client_config_file) else None
    config = uvicorn.Config(
        Api(settings, Bucket(settings, environ), client_config, log).application(),
        workers=1,
        ws="none",
        lifespan="off",
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    with _listener(service.listen_address) as listener:
        host, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(host).is_loopback:
            warn(f"whoever connects can set {service.principal_header}; admit only the proxy")
        log(f"listening on http://{f'[{host}]' if ':' in host else host}:{port}")
        uvicorn.Server(config).run([listener])


def _client_config(path: Path) -> str:
    content = read_bytes(path.expanduser(), MIB)
    read_published(content, path)
    return content.decode("utf-8-sig")


def _listener(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as cause:
        raise ConfigError(
            f"cannot listen on port {address.port}: {cause.strerror}; "
            "set ROBA_BROKER_LISTEN_ADDRESS"
        ) from None
