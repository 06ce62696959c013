"""Options that say what goes into the prompt."""

from roba.config.kinds import COUNT, DURATION, FLAG, LIST, TABLE, TEXT
from roba.config.option import Clone, Option, Reach, Topic, Use


class PromptOptions(Topic):
    title = "Prompt"

    prompt = Option(
        TEXT,
        "The prompt, never taken for a verb. `-` reads stdin.",
        "TEXT",
        "-p",
        reach=Reach.FLAG,
        clone=Clone.ANYTHING,
        conflicts=("file", "editor"),
    )
    file = Option(
        TEXT,
        "Read the prompt from a file. `-` is stdin.",
        "PATH",
        "-f",
        reach=Reach.FLAG,
        clone=Clone.NAME_OWN_FILES,
        conflicts=("editor",),
        use=Use.SHORT_HELP,
    )
    editor = Option(FLAG, "Write the prompt in $VISUAL or $EDITOR.", short="-e", reach=Reach.FLAG)
    editor_history = Option(
        COUNT, "How many earlier answers the editor shows.", "N", default=1, clone=Clone.ANYTHING
    )
    prepend = Option(
        LIST,
        "Put a file's text before the prompt.",
        "PATH",
        clone=Clone.NAME_OWN_FILES,
        names="file",
    )
    append = Option(
        LIST,
        "Put a file's text after the prompt.",
        "PATH",
        clone=Clone.NAME_OWN_FILES,
        names="file",
    )
    attach = Option(
        LIST, "Include each matching text file or image.", "GLOB", clone=Clone.NAME_OWN_FILES
    )
    git_diff = Option(FLAG, "Include the staged and unstaged changes.", clone=Clone.ANYTHING)
    git_diff_branch = Option(
        FLAG,
        "If --git-diff finds nothing uncommitted, include the branch's changes.",
        clone=Clone.ANYTHING,
    )
    git_log = Option(
        COUNT, "Include the last N commits (5 if N is left out).", "N", bare=5, clone=Clone.ANYTHING
    )
    git_status = Option(FLAG, "Include the short git status.", clone=Clone.ANYTHING)
    vars = Option(
        TABLE,
        "Replace {{NAME}} in the text that you wrote.",
        "NAME=VALUE",
        clone=Clone.ANYTHING,
        flag="--var",
    )
    require_input = Option(
        FLAG,
        "Exit 64 if no pipe, file or template command gives anything to work on.",
        clone=Clone.ANYTHING,
    )
    no_stdin = Option(FLAG, "Leave piped input unread.")
    stdin_timeout = Option(
        DURATION,
        "Fail if piped input has not begun by then. 0 is no limit.",
        "SECS",
        default=300.0,
        clone=Clone.LOWER,
    )
    slash_commands = Option(
        FLAG,
        "Let claude expand /command and @path in the prompt.",
        use=Use.POWER,
        risk="lets text in the prompt run commands and read files",
    )
