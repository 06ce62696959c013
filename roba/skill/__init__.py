"""The bundled Agent Skill, and the folders in which agents look for it."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from roba.claude.settings_files import config_folder
from roba.config.editing import keep_copy, replace_file
from roba.config.pool import home_folder, user_file
from roba.errors import ConfigError
from roba.system.files import MIB, read_text

BUNDLED = Path(__file__).with_name("SKILL.md")
# The digest of what roba wrote, which tells an old copy from an edited one.
_MARK = ".installed"

State = Literal["current", "outdated", "edited", "missing"]


class SkillFolder(NamedTuple):
    """A folder of skills, in which roba's may be installed."""

    parent: Path

    @property
    def file(self) -> Path:
        return self.parent / "roba" / BUNDLED.name

    def state(self) -> State:
        """Compare the installed skill with the bundled one."""
        if not self.file.exists():
            return "missing"
        try:
            if (text := read_text(self.file, MIB)) == BUNDLED.read_text("utf-8"):
                return "current"
            mark = read_text(self.file.with_name(_MARK), MIB).strip()
        except ConfigError:
            return "edited"
        return "outdated" if mark == _digest(text) else "edited"

    def install(self) -> Path | None:
        """Write the bundled skill. Back up an edited one first, and return the backup's path."""
        copy = keep_copy(self.file) if self.state() == "edited" else None
        text = BUNDLED.read_text("utf-8")
        replace_file(self.file, lambda _: text)
        replace_file(self.file.with_name(_MARK), lambda _: _digest(text) + "\n")
        return copy


def usual_places(environ: Mapping[str, str]) -> list[SkillFolder]:
    """Return the folders that `roba skill install` writes to by default."""
    polytoken = user_file(environ).with_name("polytoken")
    homes = [home_folder(environ) / ".agents"]
    if polytoken.is_dir():
        homes.append(polytoken)
    return [SkillFolder(home / "skills") for home in homes]


def claudes_place(environ: Mapping[str, str]) -> SkillFolder | None:
    """Return Claude Code's skill folder, if it is installed. roba writes there only if told to."""
    home = config_folder(environ)
    return SkillFolder(home / "skills") if home.is_dir() else None


def known_places(environ: Mapping[str, str]) -> list[SkillFolder]:
    """Return every folder that may hold the skill."""
    claudes = claudes_place(environ)
    return [*usual_places(environ), *([claudes] if claudes else [])]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
