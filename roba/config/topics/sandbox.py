"""Options that say what the sandbox lets commands do."""

from roba.config.kinds import FLAG, LIST
from roba.config.option import Clone, Option, Topic, Use

_WIDENS = Use.POLICY | Use.POWER


class SandboxOptions(Topic):
    title = "Sandbox"

    sandbox = Option(
        FLAG,
        "Isolate commands and checks from your files and the network. With --no-sandbox, not even "
        "the default confinement holds.",
        clone=Clone.TURN_ON,
        use=_WIDENS | Use.SHORT_HELP,
    )
    sandbox_write = Option(
        LIST,
        "Let confined commands write in a folder.",
        "DIR",
        use=_WIDENS,
        names="folder",
        risk="lets commands write in more folders",
    )
    sandbox_read = Option(
        LIST,
        "Let confined commands read a file or folder.",
        "PATH",
        use=_WIDENS,
        risk="lets commands read more files",
    )
    sandbox_env = Option(
        LIST,
        "Pass a variable to confined commands.",
        "NAME",
        use=_WIDENS,
        risk="hands variables to commands",
    )
    allow_host = Option(
        LIST,
        "Let sandboxed commands reach a host. Typing it turns the sandbox on.",
        "HOST[:PORT]",
        use=_WIDENS,
        risk="lets commands reach the network",
    )
