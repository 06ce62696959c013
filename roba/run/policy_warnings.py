"""What is odd about a run's policy, or missing from it."""

from collections.abc import Iterator

from roba.claude.passed_settings import REFUSING
from roba.claude.settings_files import Route, settings_files
from roba.config.option import Use
from roba.config.options import OPTIONS, options_for
from roba.config.pool import SETS
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import Entry
from roba.policy.policy import Policy
from roba.text import one_line

_RULES = {"deny": "a deny rule", "ask": "an ask rule"}


def policy_warnings(config: Config, policy: Policy) -> Iterator[str]:
    settings = config.settings
    yield from _unasked_widenings(config)
    yield from dropped_items(settings)
    yield from _unreadable_refusals(config)
    if config.trust.untrusted:
        from roba.claude.left_out import left_out

        yield from filter(None, [left_out(config)])
    if policy.full_auto and settings.entries(Settings.permission_mode):
        yield f"{settings.locate(Settings.permission_mode)} has no effect under full-auto"
    if settings.mcp_config and not policy.allows_mcp:
        yield "no MCP tool is allowed; allow a server's with --also-allow mcp__SERVER"


def _unasked_widenings(config: Config) -> Iterator[str]:
    if widenings := [each for each in config.unasked if Use.POWER in OPTIONS[each.key].use]:
        links = [
            (link.file, link.key or key)
            for key, source in widenings
            for link in source.chain
            if link.file in config.pool.project_files()
        ]
        files = " and ".join(dict.fromkeys(str(file) for file, _ in links))
        keys = ", ".join(dict.fromkeys(key for _, key in links))
        yield f"{files} widens the policy ({keys}); see --show-permissions"


def _unreadable_refusals(config: Config) -> Iterator[str]:
    for file in settings_files(config):
        for key in REFUSING if file.route in (Route.WITHHELD, Route.PASSED_ON) else ():
            for _, problem in file.unreadable(key):
                yield (
                    f"{file.source.file or '--settings'}: {_RULES[key]} is left out of roba's "
                    f"gate, and only passed on to claude: {one_line(problem)}"
                )


def dropped_items(settings: Settings) -> Iterator[str]:
    """What a flag or a variable took out of the policy by starting a list afresh."""
    for option in options_for(Use.POWER):
        if dropped := settings.dropped(option):
            items = ", ".join(dict.fromkeys(_label(each.entry) for each in dropped))
            adding = (each.flag for each in OPTIONS.values() if each.adds_to == option.key)
            remedy = next((f"to keep them, use {flag}" for flag in adding), "repeat what you need")
            place = dropped[0].by.locate(option.key)
            yield f"{place} starts the list afresh, and drops {items}; {remedy}"


def _label(entry: Entry) -> str:
    sets = [link.layer for link in entry.source.chain if link.layer.startswith(f"{SETS}.")]
    if sets:
        return f"what the set `{sets[-1].partition('.')[2]}` allows"
    return f"`{entry.value}` [{entry.source.layer}]"
