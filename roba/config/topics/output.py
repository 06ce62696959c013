"""Options that say what is printed and written."""

from roba.config.kinds import FLAG, FLAG_OR_TEXT, NAME, TEXT
from roba.config.option import Clone, Option, Reach, Topic, Use


class OutputOptions(Topic):
    title = "Output"

    json = Option(
        FLAG,
        "Print the versioned JSON envelope.",
        clone=Clone.ANYTHING,
        conflicts=("code", "stream"),
        use=Use.SHORT_HELP,
    )
    json_schema = Option(
        NAME,
        "Require an answer that meets this JSON Schema.",
        "PATH",
        clone=Clone.NAME_OWN_FILES,
        names="file",
    )
    code = Option(
        FLAG_OR_TEXT,
        "Print only the code blocks, or those in LANG; exit 6 if none.",
        "LANG",
        bare=True,
        reach=Reach.FLAG,
        clone=Clone.ANYTHING,
        conflicts=("stream",),
    )
    out = Option(
        TEXT,
        "Also write the answer to a file; the envelope if it is .json.",
        "PATH",
        "-o",
        reach=Reach.FLAG,
        conflicts=("stream",),
    )
    patch_out = Option(NAME, "Save the run's changes as a patch that `git apply` takes.", "FILE")
    stream = Option(FLAG, "Print the model's text as it comes.", clone=Clone.ANYTHING)
    show_thinking = Option(FLAG, "Print the model's thinking on stderr.", clone=Clone.ANYTHING)
    trace = Option(NAME, "Write each event to a JSONL file as it happens.", "PATH")
    echo = Option(FLAG, "Print the composed prompt on stderr.", clone=Clone.ANYTHING)
    quiet = Option(FLAG, "Print no progress and no footer.", short="-q", clone=Clone.ANYTHING)
    plain = Option(FLAG, "Use no Markdown rendering, colour or live line.", clone=Clone.ANYTHING)
    no_dollars = Option(FLAG, "Show tokens without their cost.", clone=Clone.ANYTHING)
    rates_file = Option(
        NAME, "Price tokens from this file.", "PATH", clone=Clone.NAME_OWN_FILES, names="file"
    )
    dry_run = Option(
        FLAG,
        "Print the prompt and the claude command, and exit.",
        reach=Reach.FLAG,
        clone=Clone.ANYTHING,
        use=Use.SHORT_HELP,
    )
