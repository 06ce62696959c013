"""Options that say when a run stops and what counts as success."""

from roba.config.kinds import COMMANDS, COUNT, DOLLARS, DURATION, FLAG, NAME
from roba.config.option import Clone, Option, Topic, Use


class LimitOptions(Topic):
    title = "Limits and checks"

    max_turns = Option(
        COUNT, "Exit 5 after N model turns. 0 is no limit.", "N", clone=Clone.LOWER, use=Use.DRAFTS
    )
    max_budget_usd = Option(
        DOLLARS, "Exit 7 once this much is spent.", "USD", clone=Clone.LOWER, use=Use.DRAFTS
    )
    timeout = Option(
        DURATION,
        "Exit 4 after this long: 90, 90s or 10m. 0 is no limit.",
        "TIME",
        clone=Clone.LOWER,
        use=Use.DRAFTS,
    )
    no_retry = Option(FLAG, "Fail at the first API error.", clone=Clone.ANYTHING, use=Use.DRAFTS)
    fail_on_warning = Option(FLAG, "Make any warning an error.", clone=Clone.TURN_ON, use=Use.POWER)
    setup = Option(
        COMMANDS,
        "Run a command in the working folder before the model; exit 1 if it fails.",
        "CMD",
        use=Use.POWER,
        risk="runs commands in your shell",
    )
    check = Option(
        COMMANDS,
        "Run a command after the model; exit 3 if it fails.",
        "CMD",
        use=Use.POWER,
        risk="runs commands in your shell",
    )
    check_retries = Option(COUNT, "Hand a failed check back to the model up to N times.", "N")
    require_changes = Option(FLAG, "Exit 3 if the run changed no file.", clone=Clone.TURN_ON)
    commit = Option(
        FLAG,
        "Commit the run's files once its checks pass.",
        use=Use.POWER,
        risk="makes commits, which run the repository's hooks",
    )
    commit_message = Option(
        NAME,
        "The message of that commit, in place of the prompt's first line.",
        "TEXT",
        clone=Clone.ANYTHING,
    )
