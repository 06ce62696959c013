"""The broker's settings, which come from ROBA_BROKER_* variables."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, SecretStr

from roba.errors import ConfigError
from roba.system.files import MIB
from roba.system.urls import is_exposed
from roba.vet.config.tables import from_variables
from roba.vet.config.upload import Storage, matching
from roba.vet.field_types import Seconds, Table

_SHORTEST_SIGNING_KEY = 32
_REQUIRED = ("PRINCIPAL_HEADER", "SIGNING_KEY", "S3_ENDPOINT", "S3_BUCKET")
_KEYS = ("S3_ACCESS_KEY", "S3_SECRET_KEY", "S3_SESSION_TOKEN")
_LONGEST_PUT = 5 * 1024 * MIB


class Address(NamedTuple):
    host: str
    """Empty for every interface."""
    port: int


def _address(text: Any) -> Address:
    found = re.fullmatch(r"(?:\[([\da-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})", text.strip(), re.ASCII)
    if not found or int(found[3]) > 65535:
        raise ValueError("use HOST:PORT, or :PORT for every interface")
    return Address(found[1] or found[2], int(found[3]))


class Service(Table):
    principal_header: Annotated[str, matching(r"[A-Za-z\d-]+", "use a header's name")]
    signing_key: SecretStr
    listen_address: Annotated[Address, BeforeValidator(_address)] = Address("127.0.0.1", 8080)
    max_bundle_bytes: Annotated[int, Field(ge=1, le=_LONGEST_PUT)] = 256 * MIB
    grant_lifetime: Annotated[Seconds, Field(ge=1, le=24 * 3600)] = 900
    client_config_file: Path | None = None


class BrokerSettings(NamedTuple):
    service: Service
    storage: Storage
    keys: list[str]
    """Empty if the machine's own identity is to be used."""


def read_settings(environ: Mapping[str, str]) -> BrokerSettings:
    """Read and validate the broker's variables, or raise a ConfigError that names one."""
    given = {name: environ.get(_variable(name), "").strip() for name in (*_REQUIRED, *_KEYS)}
    needed = (*_REQUIRED, *_KEYS[:2]) if any(given[name] for name in _KEYS) else _REQUIRED
    if missing := [_variable(name) for name in needed if not given[name]]:
        raise ConfigError(f"the broker needs {', '.join(missing)}")
    if len(given["SIGNING_KEY"]) < _SHORTEST_SIGNING_KEY:
        raise ConfigError(
            f"{_variable('signing_key')} needs at least {_SHORTEST_SIGNING_KEY} random bytes; "
            "make one with `openssl rand -hex 32`"
        )
    service = from_variables(Service, {k: _variable(k) for k in Service.model_fields}, environ)
    if service.principal_header.lower() in ("authorization", "cookie", "host"):
        raise ConfigError(f"{_variable('principal_header')} must be one that only the proxy sets")
    names = {key: _variable(f"s3_{key}") for key in Storage.model_fields}
    storage = from_variables(Storage, names, environ)
    if is_exposed(storage.url) and not storage.allow_insecure_http:
        raise ConfigError(
            f"{names['endpoint']} is not encrypted; use https, or on a network that you trust "
            f"set {names['allow_insecure_http']}=1"
        )
    return BrokerSettings(service, storage, [given[name] for name in _KEYS if given[name]])


def _variable(key: str) -> str:
    return f"ROBA_BROKER_{key.upper()}"
