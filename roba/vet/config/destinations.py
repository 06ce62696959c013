"""Describes where a config would send code and keys, without showing a secret or sending any."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.errors import RobaError
from roba.system.urls import is_exposed
from roba.vet.config.credentials import ANTHROPIC, OPENAI, ApiAccess, find_access
from roba.vet.config.options import Options, RoleName
from roba.vet.config.roles import RoleResolver
from roba.vet.config.tables import VetConfig, VetTables

_PROVIDERS = (OPENAI, ANTHROPIC)
_ROLES_OWN = "a role's own ROBA_<ROLE>_API_KEY"


class Destination(NamedTuple):
    """Where code goes, and which credential goes with it."""

    name: str
    destination: str
    credential: str


def routes_in(tables: VetTables, environ: Mapping[str, str]) -> Iterator[Destination]:
    """Yield the destination of each profile, of each role that overrides one, and of uploads."""
    named = (profile.api_key_env or "" for profile in tables.inference.values())
    # As if every key were set, since any may be set later.
    supposed = dict.fromkeys([*named, *(each.key_variable for each in _PROVIDERS)], "key")
    for name in (f"{each.prefix}_BASE_URL" for each in _PROVIDERS):
        supposed[name] = environ.get(name, "")
    for name, profile in tables.inference.items():
        try:
            access = find_access("finder", profile, profile, supposed)
        except RobaError:
            access = ApiAccess(profile.endpoint, profile.api_key_env or _ROLES_OWN)
        yield _destination(f"inference.{name}", profile.protocol, access)
    resolver = RoleResolver(
        Options(), VetConfig(Path(), tables.inference, tables.vet), supposed, lambda _: None
    )
    for role in dict(redirections(tables)):
        try:
            seats = [(seat.protocol, seat.access) for seat in resolver.of(role)]
        except RobaError:
            seats = [("its protocol", ApiAccess(tables.vet.roles[role].base_url, _ROLES_OWN))]
        yield from (_destination(f"vet.roles.{role}", *seat) for seat in seats)
    if (upload := tables.vet.upload).endpoint:
        yield Destination(
            f"vet.upload ({'automatic' if upload.enabled else 'by `runs sync`'})",
            _flag_unencrypted(upload.destination, upload.url),
            ", ".join(upload.variables) or "its literal token",
        )


def _destination(name: str, protocol: str, access: ApiAccess) -> Destination:
    place = (
        _flag_unencrypted(access.url, access.url) if access.url else f"{protocol}'s own endpoint"
    )
    return Destination(name, place, access.source)


def _flag_unencrypted(place: str, url: str) -> str:
    return f"{place} (not encrypted)" if is_exposed(url) else place


def redirections(tables: VetTables) -> Iterator[tuple[RoleName, str]]:
    """Yield each role and key that can send requests somewhere other than its profile says."""
    for name, role in tables.vet.roles.items():
        yield from (
            (name, key) for key in ("base_url", "protocol", "provider") if getattr(role, key)
        )


def literal_secrets(tables: VetTables) -> Iterator[str]:
    """Yield the names of the keys that hold a secret itself, rather than a variable's name."""
    for name, profile in tables.inference.items():
        if profile.api_key is not None:
            yield f"inference.{name}.api_key"
    if tables.vet.upload.token is not None:
        yield "vet.upload.token"
