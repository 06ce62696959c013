"""Options that choose a run's session and its worktree."""

from roba.config.kinds import FLAG, FLAG_OR_TEXT, NAME, UUID
from roba.config.option import Clone, Option, Reach, Topic, Use


class SessionOptions(Topic):
    title = "Sessions"

    continue_ = Option(
        FLAG_OR_TEXT,
        "Resume this folder's latest session, or the one whose id begins so.",
        "ID",
        "-c",
        bare=True,
        conflicts=("session", "session_id", "pick", "fresh"),
        use=Use.SHORT_HELP,
    )
    session = Option(
        NAME,
        "Create or resume the session that [session] binds to NAME.",
        "NAME",
        reach=Reach.VARIABLE,
        conflicts=("session_id", "pick", "fresh"),
    )
    session_id = Option(
        UUID,
        "Start a session with this id.",
        "UUID",
        reach=Reach.VARIABLE,
        conflicts=("fork", "pick"),
    )
    fork = Option(FLAG, "Resume into a copy, and leave the original as it is.", reach=Reach.API)
    fresh = Option(
        FLAG,
        "Start a new session, whatever is configured.",
        reach=Reach.API,
        clone=Clone.ANYTHING,
        conflicts=("pick", "fork"),
    )
    pick = Option(FLAG, "Choose the session to resume from a list.", reach=Reach.FLAG)
    approve = Option(
        FLAG,
        "Run the call that the resumed session is paused at, and go on.",
        reach=Reach.API,
        conflicts=("reject", "fork", "fresh", "no_session_persistence", "prompt", "file", "editor"),
    )
    reject = Option(
        FLAG_OR_TEXT,
        "Refuse that call, tell the model why, and go on.",
        "REASON",
        bare=True,
        reach=Reach.API,
        conflicts=("fresh", "prompt", "file", "editor"),
    )
    no_session_persistence = Option(
        FLAG, "Keep no log, so nothing can be resumed.", clone=Clone.ANYTHING, use=Use.CLAUDE
    )
    worktree = Option(
        FLAG_OR_TEXT,
        "Work in a git worktree, new or named.",
        "NAME",
        "-w",
        bare=True,
        off_flag="--no-worktree",
        top_level_risk="every run below this file makes a worktree",
    )
    detach = Option(
        FLAG,
        "Print the session id and go on in the background.",
        reach=Reach.FLAG,
        conflicts=("json", "stream", "code", "show_thinking", "editor", "pick"),
    )
