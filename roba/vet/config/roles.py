"""Resolves each role's model, from flags, then variables, then the config file, then defaults."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from roba.errors import ConfigError
from roba.suggest import unknown_name
from roba.vet.config.credentials import ApiAccess, find_access
from roba.vet.config.options import LENSES, Options, Role, RoleName
from roba.vet.config.tables import Profile, VetConfig, from_variables

DIRECT_PROTOCOLS = {"openai": "responses", "anthropic": "anthropic"}
"""The providers that roba can reach without goose, and the protocol for each."""
_CLAUDE_NAME = re.compile(r"claude|opus|sonnet|haiku|fable|^(default|best)$|^arn:", re.IGNORECASE)
_CLAUDE_GATEWAYS = (
    "ANTHROPIC_BASE_URL",
    *(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")),
)
_FAMILIES = {
    "anthropic": ("claude", "opus", "sonnet", "haiku", "fable"),
    "openai": ("gpt", "chatgpt", "codex", "o"),
    "google": ("gemini", "gemma"),
    "meta": ("llama", "codellama"),
    "mistral": ("codestral", "devstral", "mixtral"),
    "xai": ("grok",),
}


@dataclass(frozen=True)
class Seat:
    """One model in one role, with everything that is needed to reach it."""

    role: str
    model: str
    protocol: str
    access: ApiAccess
    profile: str | None = None
    provider: str | None = None
    effort: str | None = None
    max_output_tokens: int = 32_768
    session_header: str | None = None

    def as_json(self) -> dict[str, Any]:
        """Return the seat's settings for a record, without its key."""
        fields = {key: value for key, value in vars(self).items() if key != "access"}
        return fields | {"endpoint": self.access.url, "credential": self.access.source}


Seats = dict[str, list[Seat]]
"""The seats of each role. Only a lens can have more than one."""


class RoleResolver:
    """Turns the options, variables and config file into seats."""

    def __init__(
        self,
        options: Options,
        config: VetConfig,
        environ: Mapping[str, str],
        warn: Callable[[str], None],
    ) -> None:
        self._options, self._config, self._environ, self._warn = options, config, environ, warn

    def seats(self) -> Seats:
        """Return the seats of every role that this review uses."""
        options = self._options
        if options.panel:
            seats = self._pair("coordinator", "judge")
            return {lens: self.of(lens, seats["coordinator"][0].model) for lens in LENSES} | seats
        if options.verifies:
            return self._pair("finder", "verifier")
        return {"finder": self.of("finder", options.author_model)}

    def _pair(self, first: RoleName, second: RoleName) -> Seats:
        """Resolve a role and the one that checks it, and warn if they share a model."""
        seats = {first: self.of(first, self._options.author_model)}
        seats[second] = self.of(second, model := seats[first][0].model)
        if model and seats[second][0].model == model:
            self._warn(f"{model} is both {first} and {second}, so they share blind spots")
        return {str(role): role_seats for role, role_seats in seats.items()}

    def of(self, role: RoleName, unlike: str | None = None) -> list[Seat]:
        """Return a role's seats. With no model named, use a claude model other than `unlike`."""
        groups: list[RoleName] = ["default", "panel", role] if role in LENSES else ["default", role]
        above = [self._variables(group) for group in groups if group != "default"]
        above += [self._options.roles[group] for group in groups if group in self._options.roles]
        written: dict[str, Any] = {}
        for layer in (self._config.vet.roles.get(group) for group in groups):
            # A profile is a complete unit, so it replaces what a wider group said.
            written = _values(layer) if layer and layer.profile else written | _values(layer)
        overrides = {key: value for layer in above for key, value in _values(layer).items()}
        if "profile" in overrides:
            written = {}
        elif role == "finder" and (routed := self._author_route()):
            written = {"profile": [routed]}
        values = written | overrides
        default = "sonnet" if "opus" in (unlike or "").lower() else "opus"
        seats = [
            self._seat(role, name, model, values, default)
            for name in values.get("profile") or [None]
            for model in values.get("model") or [None]
        ]
        if len(seats) > 1 and role not in LENSES:
            raise ConfigError(f"the {role} has several models; only a lens may")
        if role == "finder":
            self._warn_if_same_family(seats[0].model)
        return seats

    def _variables(self, group: RoleName) -> Role:
        names = {key: f"ROBA_{group.upper()}_{key.upper()}" for key in Role.model_fields}
        return from_variables(Role, names, self._environ)

    def _seat(
        self, role: str, name: str | None, model: str | None, values: dict[str, Any], default: str
    ) -> Seat:
        profiles = self._config.inference
        if name and name not in profiles:
            problem = unknown_name("inference profile", name, profiles)
            raise ConfigError(f"{self._config.path}: for the {role}, {problem}")
        written = profiles[name] if name else Profile()
        changes = values | {"model": model, "endpoint": values.get("base_url")}
        used = written.model_copy(
            update={key: changes[key] for key in Profile.model_fields if changes.get(key)}
        )
        used = used.model_copy(update={"provider": used.provider and used.provider.lower()})
        if "protocol" not in values and "protocol" not in written.model_fields_set:
            implied = {"protocol": self._implied_protocol(role, used, has_profile=bool(name))}
            written, used = written.model_copy(update=implied), used.model_copy(update=implied)
        if used.provider and used.protocol == "claude" and "protocol" not in values:
            raise ConfigError(
                f"the {role} has a provider, which only goose would use; pass --protocol goose, "
                "or choose chat, responses or anthropic"
            )
        if not used.model and used.protocol not in ("claude", "goose"):
            raise ConfigError(
                f"the {role} has no model; set ROBA_{role.upper()}_MODEL, or `model` in its profile"
            )
        return Seat(
            role=role,
            model=used.model or (default if used.protocol == "claude" else ""),
            access=find_access(role, written, used, self._environ),
            profile=name,
            **used.model_dump(exclude={"model", "endpoint", "api_key", "api_key_env"}),
        )

    def _implied_protocol(self, role: str, used: Profile, has_profile: bool) -> str:
        """Return the protocol of a role that names none: claude, unless its settings differ."""
        environ = {name for name, value in self._environ.items() if value.strip()}
        if used.provider:
            # Only goose reads a provider's `_HOST`, and only goose has a default model.
            needs_goose = self._options.shared_goose_home or not used.model
            needs_goose |= f"{used.provider.upper()}_HOST" in environ
            return "goose" if needs_goose else DIRECT_PROTOCOLS.get(used.provider, "goose")
        if has_profile or not used.model or _CLAUDE_NAME.search(used.model):
            return "claude"
        if used.endpoint:
            return "responses"
        # roast's quick start: OPENAI_API_KEY, and a variable that names each role's model.
        variable = f"ROBA_{role.upper()}_MODEL"
        is_openais = "OPENAI_BASE_URL" in environ or environ.isdisjoint(_CLAUDE_GATEWAYS)
        is_openais &= "OPENAI_API_KEY" in environ and role in ("finder", "verifier")
        if is_openais and self._environ.get(variable, "").strip() == used.model:
            self._warn(
                f"{variable} is no Claude model and OPENAI_API_KEY is set, so the {role} uses "
                f"OpenAI's API; ROBA_{role.upper()}_PROTOCOL makes the choice explicit"
            )
            return "responses"
        return "claude"

    def _author_route(self) -> str | None:
        """Return the finder's profile for `--author-model`, unless the finder is pinned."""
        finder, author = self._config.vet.roles.get("finder"), self._options.author_model
        if not (finder and author and (routed := profile_for_author(author, finder.author_routes))):
            return None
        if finder.pin:
            self._warn(f"the finder is pinned, so the route from {author} to `{routed}` is ignored")
        return None if finder.pin else routed

    def _warn_if_same_family(self, model: str) -> None:
        author = self._options.author_model
        if author and model and family(author) == family(model):
            self._warn(f"the finder ({model}) is of the same family as the author ({author})")


def _values(layer: Role | None) -> dict[str, Any]:
    return layer.model_dump(include=set(Role.model_fields), exclude_none=True) if layer else {}


def _model_words(model: str) -> list[str]:
    """Split a model's name into words, without a gateway's prefix such as `router/`."""
    return re.findall(r"[a-z]+", model.lower().rpartition("/")[2]) or [model]


def family(model: str) -> str:
    """Return a model's family, such as `anthropic` for `claude-opus-4`."""
    words = _model_words(model)
    known = (name for word in words for name, kin in _FAMILIES.items() if word in (name, *kin))
    return next(known, words[0])


def profile_for_author(author: str, routes: Mapping[str, str]) -> str | None:
    """Return the profile that `routes` gives for the author's model, or else its family."""
    folded = {key.strip().lower(): profile for key, profile in routes.items()}
    keys = (
        author.lower(),
        author.lower().rpartition("/")[2],
        _model_words(author)[0],
        family(author),
    )
    return next((folded[key] for key in keys if key in folded), None)
