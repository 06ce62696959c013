"""Resolve the config of one run.

From lowest to highest, the layers are: top-level keys, the active profile, variables, an alias's
flags, and typed flags. The last three are called the upper layers.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.environment import environment_layer
from roba.config.inheritance import SourceFilter, no_source, profile_layers, require_defined
from roba.config.option import Option
from roba.config.permission_sets import with_sets
from roba.config.pool import Pool
from roba.config.settings import Settings
from roba.config.source import COMMAND_LINE, DEFAULT, Entry, Layer, Source
from roba.config.trust import Trust, assess_trust
from roba.config.widening import Widening, trace_widening, widened_keys
from roba.errors import PolicyError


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
    input_lists: Sequence[Path] = ()
    """The files from which this run's batch read its inputs."""

    def only(self, options: Sequence[Option[Any]]) -> "Config":
        """Return this config with only the given options, for a run that roba starts itself."""
        keys = {option.key for option in options} | {key for _, key in self.trust.git_commands}
        blocked = [widening for widening in self.blocked if widening.key in keys]
        return self._replace(settings=self.settings.only(options), blocked=blocked, unasked=[])

    def require_trust(self, *others: Widening) -> None:
        """Raise a PolicyError if untrusted files would widen this run, or `others` are given."""
        if blocked := [*self.blocked, *others]:
            listing = "".join(f"\n  {widening}" for widening in dict.fromkeys(map(str, blocked)))
            raise PolicyError(
                f"{self.trust.refusal()}, and its config would widen this run:"
                f"{listing}\nRead the file, then run `roba trust`, or pass --trust for one run."
            )


def resolve(
    pool: Pool, environ: Mapping[str, str], typed: dict[str, Any], alias: Layer | None = None
) -> Config:
    """Merge all the layers, assess trust, and find what the project's files add to the run."""
    if alias:
        require_no_grant_of_trust(alias)
    upper = [environment_layer(environ), *([alias] if alias else []), Layer(COMMAND_LINE, typed)]
    profile = active_profile(pool, upper)
    require_profile(pool, profile)
    layers = layers_of_run(pool, upper)
    settings = Settings(layers, pool.cwd)
    worktree = settings.text(Settings.worktree)
    trust = assess_trust(pool, settings.value(Settings.trust), environ, worktree)

    def is_automatic(source: Source) -> bool:
        automatic = source.chain[-1].layer in ("config", "profile.default")
        return automatic and any(link.file in pool.project_files() for link in source.chain)

    def widenings(is_excluded: SourceFilter) -> list[Widening]:
        if not any(is_excluded(layer.source) for layer in layers):
            return []
        without = settings_of_run(pool, upper, is_excluded)
        keys = widened_keys(settings, without, trust.files)
        return [trace_widening(key, settings, without, layers, is_excluded) for key in keys]

    blocked = widenings(trust.distrusts) or _widened_by_an_alias(pool, upper, settings, trust)
    blocked += (Widening(key, Source("config", file)) for file, key in trust.git_commands)
    unasked = [] if trust.state == "trusted" else widenings(is_automatic)
    return Config(pool, environ, settings, profile, trust, blocked, unasked)


def _widened_by_an_alias(
    pool: Pool, upper: Sequence[Layer], settings: Settings, trust: Trust
) -> list[Widening]:
    """Return a widening if an untrusted alias hides a stricter one of the same name."""
    for alias in (layer for layer in upper if trust.distrusts(layer.source)):
        hidden = (layer for layer in alias.hides if not trust.distrusts(layer.source))
        own = next(hidden, alias)
        without = settings_of_run(
            pool, [own if each is alias else each for each in upper], trust.distrusts
        )
        if any(widened_keys(settings, without, trust.files)):
            return [Widening(alias.source.layer, alias.source._replace(layer="config"))]
    return []


def require_no_grant_of_trust(alias: Layer) -> None:
    """Raise a PolicyError if an alias's flags include `--trust`."""
    if alias.values.get("trust"):
        raise PolicyError(
            f"{alias.source.locate('trust')}: an alias cannot grant trust. "
            "Run `roba trust`, or type --trust yourself."
        )


def require_profile(pool: Pool, profile: Entry | None) -> None:
    """Raise an error if the chosen profile is not defined."""
    if profile:
        require_defined(pool, "profile", profile.value, profile.source.at("profile"))


def settings_of_run(
    pool: Pool, upper: Sequence[Layer], is_excluded: SourceFilter = no_source
) -> Settings:
    """Return the settings of a run, without the excluded sources."""
    return Settings(layers_of_run(pool, upper, is_excluded), pool.cwd)


def layers_of_run(
    pool: Pool, upper: Sequence[Layer], is_excluded: SourceFilter = no_source
) -> list[Layer]:
    """Return every layer of a run, lowest first, without the excluded sources."""
    upper = [layer for layer in upper if not is_excluded(layer.source)]
    top_level = [layer for layer in pool.top_level() if not is_excluded(layer.source)]
    profile = active_profile(pool, upper)
    chosen = profile_layers(pool, profile.value, is_excluded) if profile else []
    return list(with_sets(pool, [*top_level, *chosen, *upper], is_excluded))


def active_profile(pool: Pool, upper: Sequence[Layer]) -> Entry | None:
    """Return the name of the profile in effect with what chose it, or None."""
    flags = [layer for layer in upper if layer.source.layer != "env"]
    no_default = any(layer.values.get("no_default_profile") for layer in flags)
    for layer in reversed(flags if no_default else upper):
        if name := layer.values.get("profile"):
            return Entry(name, layer.source)
    defined = any("default" in file.data.get("profile", {}) for file in pool.files)
    return Entry("default", DEFAULT) if defined and not no_default else None
