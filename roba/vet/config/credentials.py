"""Decides which endpoint a role's requests go to, and which key may be sent there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from roba.errors import AuthError, ConfigError
from roba.system.urls import is_loopback
from roba.vet.config.options import Role
from roba.vet.config.tables import Profile, from_variables
from roba.vet.field_types import usable_key


class Provider(NamedTuple):
    """A model provider: the prefix of its environment variables, and its default endpoint."""

    prefix: str
    default_url: str

    def urls(self, environ: Mapping[str, str]) -> list[str]:
        """Return the endpoints that this provider's key is meant for, the preferred one first."""
        named = from_variables(Role, {"base_url": f"{self.prefix}_BASE_URL"}, environ).base_url
        return [url for url in (named, self.default_url) if url]

    @property
    def key_variable(self) -> str:
        return f"{self.prefix}_API_KEY"

    def owns(self, url: str, environ: Mapping[str, str]) -> bool:
        """Return whether this provider's key is meant for `url`."""
        return url.removesuffix("/v1") in [own.removesuffix("/v1") for own in self.urls(environ)]


OPENAI = Provider("OPENAI", "https://api.openai.com/v1")
ANTHROPIC = Provider("ANTHROPIC", "https://api.anthropic.com/v1")
_PROVIDERS = {"chat": OPENAI, "responses": OPENAI, "openai": OPENAI, "anthropic": ANTHROPIC}
SHORTEST_SECRET = 8
"""The shortest value to redact. A shorter one is a placeholder, and would match other text."""


@dataclass(frozen=True)
class ApiAccess:
    """An endpoint, and the key to send to it."""

    url: str | None
    source: str
    """Where the key came from, for people."""
    key: str = field(default="", repr=False)

    def quoted(self, said: str) -> str:
        """Shorten a server's text for an error message, and redact the key if it is echoed."""
        said = said.replace(self.key, "[key]") if len(self.key) >= SHORTEST_SECRET else said
        return " ".join(said[:400].split()).rstrip(".")


def provider_of(profile: Profile) -> Provider | None:
    """Return the provider whose variables apply to a profile, if any do."""
    name = profile.provider if profile.protocol == "goose" else profile.protocol
    return _PROVIDERS.get(name or "")


def find_access(
    role: str, written: Profile, used: Profile, environ: Mapping[str, str]
) -> ApiAccess:
    """Return the endpoint and the key for a role, or raise if no key may be sent there.

    `written` is the profile as configured, and `used` is the same after flags and variables.
    """
    own_variable = f"ROBA_{role.upper()}_API_KEY"
    provider, used = provider_of(used), _without_stale_credentials(written, used, environ)
    if environ.get(own_variable, "").strip():
        used = used.model_copy(update={"api_key_env": own_variable})
    is_directed = used.endpoint or used.api_key_env or used.api_key
    if used.protocol in ("claude", "goose") and not is_directed:
        return ApiAccess(None, f"{used.protocol}'s own sign-in")
    if not provider:
        raise ConfigError(
            f"the {role} has an endpoint or a key, which {used.protocol} would not use. Set its "
            "protocol to chat, responses or anthropic, or goose's provider to openai or anthropic."
        )
    url = used.endpoint or provider.urls(environ)[0]
    keyed = used.endpoint if used.protocol == "goose" else url  # goose has an endpoint of its own
    if used.api_key_env:
        return _from_variable(keyed, used.api_key_env, environ)
    if used.api_key:
        return _with_key(keyed, "the profile's api_key", used.api_key.get_secret_value())
    shared, is_providers = provider.key_variable, provider.owns(url, environ)
    if is_providers and environ.get(shared, "").strip():
        return _from_variable(url, shared, environ)
    if is_loopback(url):
        return ApiAccess(url, "no key")
    if is_providers:
        raise AuthError(f"the {role} has no key for {url}; set {shared} or {own_variable}")
    raise ConfigError(
        f"the {role} has no key for {url}, and {shared} is not sent there unasked. "
        f"Set {own_variable}, or `api_key_env` in its profile."
    )


def _without_stale_credentials(
    written: Profile, used: Profile, environ: Mapping[str, str]
) -> Profile:
    """Drop the profile's key or endpoint if an override has moved the role to another provider."""
    former, provider, url = provider_of(written), provider_of(used), used.endpoint
    is_moved = url != written.endpoint
    if former == provider:
        named = (each for each in (OPENAI, ANTHROPIC) if each.key_variable == used.api_key_env)
        owner = next(named, None)
        key_stays_behind = bool(owner and url and is_moved and not owner.owns(url, environ))
    else:
        if former and url and not is_moved and (not provider or former.owns(url, environ)):
            url = None  # the endpoint stays behind too
        key_stays_behind = not url or is_moved
    keyless = {"api_key_env": None, "api_key": None} if key_stays_behind else {}
    return used.model_copy(update={"endpoint": url, **keyless})


def _from_variable(url: str | None, name: str, environ: Mapping[str, str]) -> ApiAccess:
    return _with_key(url, name, environ.get(name, ""))


def _with_key(url: str | None, source: str, key: str) -> ApiAccess:
    return ApiAccess(url, source, usable_key(source, key, url or "goose"))
