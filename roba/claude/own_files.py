"""The files outside the working folders that claude itself tells the model to read."""

from collections.abc import Callable, Iterator
from pathlib import Path

from roba.claude.launch import Launch
from roba.claude.settings_files import config_folder
from roba.claude.wire import Event
from roba.system.files import real
from roba.system.json_data import dict_at


def spilled_output(session_log: str) -> Path:
    """Where tool output goes that is too long to show."""
    return real(Path(session_log.removesuffix(".jsonl"), "tool-results"))


def notes(init: Event) -> Iterator[Path]:
    """This project's auto memory."""
    if isinstance(folder := dict_at(init, "memory_paths").get("auto"), str):
        yield real(Path(folder))


def skill_folders(launch: Launch, init: Event, is_allowed: Callable[[str], bool]) -> Iterator[Path]:
    """Only the user's own skills may be links: any other could lead to any folder."""
    plugins = {
        dict_at(each).get("name"): dict_at(each).get("path") for each in init.get("plugins") or []
    }
    above = launch.policy.cwd.parents if launch.loads_project else ()
    for name in filter(is_allowed, map(str, init.get("skills") or [])):
        plugin, _, own_name = name.rpartition(":")
        if plugin:
            homes = [real(Path(str(plugins[plugin])))] if plugin in plugins else []
        else:
            homes = [folder / ".claude" for folder in above]
        folders = [home / "skills" / own_name for home in homes]
        folders += [real(config_folder(launch.environ) / "skills" / name)]
        yield from (folder for folder in folders if (folder / "SKILL.md").is_file())
