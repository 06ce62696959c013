"""Options that choose which config applies."""

from roba.config.kinds import FLAG, NAME, TEXT
from roba.config.option import Clone, Option, Reach, Topic, Use


class ConfigOptions(Topic):
    title = "Config"

    profile = Option(
        NAME,
        "Apply [profile.NAME] in place of `default`.",
        "NAME",
        reach=Reach.VARIABLE,
        clone=Clone.ANYTHING,
        use=Use.POLICY | Use.SHORT_HELP,
    )
    no_default_profile = Option(
        FLAG,
        "Apply neither `default` nor ROBA_PROFILE.",
        reach=Reach.API,
        clone=Clone.ANYTHING,
        use=Use.POLICY,
    )
    description = Option(
        TEXT, "A label for people. It changes nothing.", "TEXT", clone=Clone.ANYTHING
    )
    cwd_ = Option(
        TEXT, "Change to this folder before anything else.", "DIR", "-C", reach=Reach.FLAG
    )
