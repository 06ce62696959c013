"""The ladder: top-level keys, the active profile, variables, an alias's flags, typed flags."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from roba.config.environment import environment_layer
from roba.config.option import Option
from roba.config.options import OPTIONS
from roba.config.pool import Pool
from roba.config.settings import Settings
from roba.config.source import COMMAND_LINE, DEFAULT, Entry, Layer, Source
from roba.config.trust import Trust, assess_trust
from roba.config.widening import Widening, widened_keys
from roba.errors import PolicyError
from roba.suggest import unknown_name


class Config(NamedTuple):
    """The settings of one run, with the files and the trust behind them."""

    pool: Pool
    environ: Mapping[str, str]
    settings: Settings
    profile: Entry | None
    """The active profile's name, and what chose it."""
    trust: Trust
    blocked: list[Widening]
    """What this run would take from untrusted files."""
    unasked: list[Widening]
    """What the user's own project files add although the command names no profile or alias."""

    def only(self, options: Sequence[Option[Any]]) -> "Config":
        """For a run of roba's own, which takes just these from the user's settings."""
        keys = {option.key for option in options}
        blocked = [widening for widening in self.blocked if widening.key in keys]
        return self._replace(settings=self.settings.only(options), blocked=blocked, unasked=[])

    def require_trust(self, *others: Widening) -> None:
        if blocked := [*self.blocked, *others]:
            listing = "".join(f"\n  {widening}" for widening in blocked)
            raise PolicyError(
                f"{self.trust.project} is not trusted, and its config would widen this run:"
                f"{listing}\nRead the file, then run `roba trust`, or pass --trust for one run."
            )


def resolve(
    pool: Pool, environ: Mapping[str, str], typed: dict[str, Any], alias: Layer | None = None
) -> Config:
    if alias:
        require_no_grant_of_trust(alias)
    upper = [environment_layer(environ), *([alias] if alias else []), Layer(COMMAND_LINE, typed)]
    profile = active_profile(pool, upper)
    require_profile(pool, profile)
    settings = climb(pool, upper)
    trust = assess_trust(pool, settings.value(Settings.trust), environ)

    def is_untrusted(source: Source) -> bool:
        return source.file in trust.untrusted_files

    def is_unasked(source: Source) -> bool:
        automatic = source.layer in ("config", "profile.default")
        return automatic and source.file in pool.project_files() and trust.state != "trusted"

    def widenings(suspect: Callable[[Source], bool]) -> list[Widening]:
        without = climb(pool, upper, suspect)
        keys = widened_keys(settings, without, trust.project)
        return [_blame(key, settings, suspect, alias) for key in keys]

    blocked, unasked = widenings(is_untrusted), widenings(is_unasked)
    if trust.untrusted_files and not blocked:
        blocked = _widened_by_hiding(pool, upper, settings, trust)
    return Config(pool, environ, settings, profile, trust, blocked, unasked)


def _widened_by_hiding(
    pool: Pool, upper: Sequence[Layer], settings: Settings, trust: Trust
) -> list[Widening]:
    """A clone's alias or profile may set nothing wide, and yet replace a narrower one."""

    def is_trusted(layer: Layer) -> bool:
        return layer.source.file not in trust.untrusted_files

    own = pool._replace(files=[f for f in pool.files if f.path not in trust.untrusted_files])
    uncovered = [next(filter(is_trusted, (layer, *layer.hides)), None) for layer in upper]
    lost = widened_keys(settings, climb(own, [*filter(None, uncovered)]), trust.project)
    profile = active_profile(pool, upper)
    layers = [*upper, *(pool.profile(profile.value) if profile else [])]
    culprit = next((layer.source for layer in layers if not is_trusted(layer)), None)
    if not (culprit and any(lost)):
        return []
    return [Widening(culprit.layer, culprit._replace(layer="config"))]


def require_no_grant_of_trust(alias: Layer) -> None:
    if alias.values.get("trust"):
        raise PolicyError(
            f"{alias.source.locate('trust')}: an alias cannot grant trust. "
            "Run `roba trust`, or type --trust yourself."
        )


def require_profile(pool: Pool, profile: Entry | None) -> None:
    if profile and not pool.profile(profile.value):
        problem = unknown_name("profile", profile.value, pool.names("profile"))
        raise profile.source.error(f"{profile.source.locate('profile')}: {problem}")


def climb(
    pool: Pool, upper: Sequence[Layer], left_out: Callable[[Source], bool] = lambda _: False
) -> Settings:
    upper = [layer for layer in upper if not left_out(layer.source)]
    profile = active_profile(pool, upper)
    layers = [*pool.top_level(), *(pool.profile(profile.value) if profile else []), *upper]
    return Settings((layer for layer in layers if not left_out(layer.source)), pool.cwd)


def active_profile(pool: Pool, upper: Sequence[Layer]) -> Entry | None:
    flags = [layer for layer in upper if layer.source.layer != "env"]
    no_default = any(layer.values.get("no_default_profile") for layer in flags)
    for layer in reversed(flags if no_default else upper):
        if name := layer.values.get("profile"):
            return Entry(name, layer.source)
    defined = any("default" in file.data.get("profile", {}) for file in pool.files)
    return Entry("default", DEFAULT) if defined and not no_default else None


def _blame(
    key: str, settings: Settings, suspect: Callable[[Source], bool], alias: Layer | None
) -> Widening:
    for entry in settings.entries(OPTIONS[key]):
        if suspect(entry.source):
            return Widening(key, entry.source)
    # No suspect names the key, so an alias switched to a profile that is looser about it.
    if alias:
        return Widening("flags", alias.source)
    return Widening(key, settings.source(OPTIONS[key]))
