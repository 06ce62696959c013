"""Files that git tracks, though they are named like secrets."""

from roba.vet.change import kinds
from roba.vet.change.diff import FileChange
from roba.vet.change.snapshot import Snapshot
from roba.vet.result.coverage import Gap

_NAMES_SHOWN = 20
_WORDING = {
    Gap.SECRET: "skipped as untracked secrets: {}",
    Gap.TRACKED_SECRET: "git tracks these, but they are named like secrets, so no model got them: "
    "{}. Untrack them, or pass their paths to have them read",
    None: "sent to the model, though named like secrets: {}",
}


def tracked(before: Snapshot, after: Snapshot, named: list[str]) -> dict[str, Gap]:
    """Those to withhold. Source is read whatever its name, and so is a file that the user names."""
    return {
        path: Gap.TRACKED_SECRET
        for path in filter(kinds.is_secret, before.entries.keys() | after.entries.keys())
        if not (path in named or kinds.is_code(path) or (after.text(path) or "").startswith("#!"))
    }


def notes(files: list[FileChange], gaps: dict[str, Gap]) -> list[str]:
    fates = {f.path: None for f in files if f.hunks and kinds.is_secret(f.path)} | gaps
    return [
        wording.format(", ".join(paths[:_NAMES_SHOWN]))
        for fate, wording in _WORDING.items()
        if (paths := sorted(path for path in fates if fates[path] is fate))
    ]
