"""What the reviewer's tables would do, told without a secret and without running anything."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from roba.errors import RobaError
from roba.suggest import unknown_name
from roba.vet.config import Profile, Tables
from roba.vet.credentials import find_access
from roba.vet.upload.settings import is_plaintext
from roba.vet.values import is_loopback


class Route(NamedTuple):
    """Where code goes, and which credential goes with it."""

    name: str
    destination: str
    credential: str


def routes_in(tables: Tables, environ: Mapping[str, str]) -> Iterator[Route]:
    for name, profile in tables.inference.items():
        url, credential = _access(profile, environ)
        place = _marked(url, url) if url else f"{profile.protocol}'s own endpoint"
        yield Route(f"inference.{name}", place, credential)
    if (upload := tables.vet.upload).endpoint:
        yield Route(
            f"vet.upload ({'automatic' if upload.enabled else 'by `runs sync`'})",
            _marked(upload.destination, upload.url),
            ", ".join(upload.variables) or "its literal token",
        )


def _access(profile: Profile, environ: Mapping[str, str]) -> tuple[str | None, str]:
    """As if every key were set, since any may be set later."""
    urls = {name: value for name, value in environ.items() if name.endswith("_BASE_URL")}
    keys = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", profile.api_key_env or "")
    try:
        access = find_access("finder", profile, profile, dict.fromkeys(keys, "key") | urls)
    except RobaError:
        return profile.endpoint, profile.api_key_env or "a role's own ROBA_<ROLE>_API_KEY"
    return access.url, access.source


def _marked(place: str, url: str) -> str:
    # A letter of another alphabet can pass for one of a host that the reader trusts.
    place = place.encode("ascii", "backslashreplace").decode()
    return place + " (not encrypted)" * (is_plaintext(url) and not is_loopback(url))


def literal_secrets(tables: Tables) -> Iterator[str]:
    """The keys that hold one."""
    for name, profile in tables.inference.items():
        if profile.api_key is not None:
            yield f"inference.{name}.api_key"
    if tables.vet.upload.token is not None:
        yield "vet.upload.token"


def faults_in(tables: Tables) -> Iterator[str]:
    """Those that no single key shows."""
    for role, settings in tables.vet.roles.items():
        for name in dict.fromkeys([*(settings.profile or ()), *settings.author_routes.values()]):
            if name not in tables.inference:
                problem = unknown_name("inference profile", name, tables.inference)
                yield f"in [vet.roles.{role}], {problem}"
    upload = tables.vet.upload
    if (upload.enabled or upload.endpoint) and (fault := upload.fault):
        yield fault
