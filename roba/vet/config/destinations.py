"""What the reviewer's tables would do, told without a secret and without running anything."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.errors import RobaError
from roba.system.urls import is_exposed
from roba.vet.config.credentials import ANTHROPIC, OPENAI, Access, find_access
from roba.vet.config.options import Options, RoleName
from roba.vet.config.roles import RoleResolver
from roba.vet.config.tables import Tables, VetConfig

_PROVIDERS = (OPENAI, ANTHROPIC)
_ROLES_OWN = "a role's own ROBA_<ROLE>_API_KEY"


class Route(NamedTuple):
    """Where code goes, and which credential goes with it."""

    name: str
    destination: str
    credential: str


def routes_in(tables: Tables, environ: Mapping[str, str]) -> Iterator[Route]:
    named = (profile.api_key_env or "" for profile in tables.inference.values())
    # As if every key were set, since any may be set later.
    supposed = dict.fromkeys([*named, *(each.key_variable for each in _PROVIDERS)], "key")
    for name in (f"{each.prefix}_BASE_URL" for each in _PROVIDERS):
        supposed[name] = environ.get(name, "")
    for name, profile in tables.inference.items():
        try:
            access = find_access("finder", profile, profile, supposed)
        except RobaError:
            access = Access(profile.endpoint, profile.api_key_env or _ROLES_OWN)
        yield _route(f"inference.{name}", profile.protocol, access)
    casting = RoleResolver(
        Options(), VetConfig(Path(), tables.inference, tables.vet), supposed, lambda _: None
    )
    for role in dict(redirections(tables)):
        try:
            seats = [(seat.protocol, seat.access) for seat in casting.of(role)]
        except RobaError:
            seats = [("its protocol", Access(tables.vet.roles[role].base_url, _ROLES_OWN))]
        yield from (_route(f"vet.roles.{role}", *seat) for seat in seats)
    if (upload := tables.vet.upload).endpoint:
        yield Route(
            f"vet.upload ({'automatic' if upload.enabled else 'by `runs sync`'})",
            _marked(upload.destination, upload.url),
            ", ".join(upload.variables) or "its literal token",
        )


def _route(name: str, protocol: str, access: Access) -> Route:
    place = _marked(access.url, access.url) if access.url else f"{protocol}'s own endpoint"
    return Route(name, place, access.source)


def _marked(place: str, url: str) -> str:
    return f"{place} (not encrypted)" if is_exposed(url) else place


def redirections(tables: Tables) -> Iterator[tuple[RoleName, str]]:
    """Each role and key that can lead away from a profile's endpoint."""
    for name, role in tables.vet.roles.items():
        yield from (
            (name, key) for key in ("base_url", "protocol", "provider") if getattr(role, key)
        )


def literal_secrets(tables: Tables) -> Iterator[str]:
    """The keys that hold one."""
    for name, profile in tables.inference.items():
        if profile.api_key is not None:
            yield f"inference.{name}.api_key"
    if tables.vet.upload.token is not None:
        yield "vet.upload.token"
