"""Options that choose the model and its instructions."""

from roba.config.kinds import FLAG, LIST, NAME, TEXT, choice
from roba.config.option import Clone, Option, Reach, Topic, Use

EFFORT = choice("low", "medium", "high", "xhigh", "max")


class ModelOptions(Topic):
    title = "Model"

    model = Option(
        NAME,
        "A model's alias or full id.",
        "MODEL",
        clone=Clone.ANYTHING,
        use=Use.CLAUDE | Use.DRAFTS | Use.SHORT_HELP,
    )
    fallback_model = Option(
        NAME,
        "The model to use when the first is overloaded.",
        "MODEL",
        clone=Clone.ANYTHING,
        use=Use.CLAUDE | Use.DRAFTS,
    )
    replay = Option(
        NAME,
        "Take the model's replies from a trace or a script. `sample` is built in.",
        "FILE",
        reach=Reach.VARIABLE,
        use=Use.DRAFTS,
    )
    effort = Option(
        EFFORT,
        "How hard the model thinks.",
        "LEVEL",
        clone=Clone.ANYTHING,
        use=Use.CLAUDE | Use.DRAFTS,
    )
    agent = Option(
        NAME, "Run as one of claude's agents.", "NAME", clone=Clone.ANYTHING, use=Use.CLAUDE
    )
    agents = Option(
        NAME,
        "Define agents for claude, in a JSON file or as JSON.",
        "FILE",
        use=Use.POWER,
        risk="can run hooks and start MCP servers",
    )
    plugin_dir = Option(
        LIST,
        "Load one of claude's plugins from a folder.",
        "DIR",
        use=Use.POWER,
        names="folder",
        risk="can run hooks and start MCP servers",
    )
    settings = Option(
        NAME,
        "Add to claude's settings, from a JSON file or as JSON.",
        "FILE",
        use=Use.POWER,
        risk="can run hooks and change claude's endpoint",
    )
    no_agent_check = Option(
        FLAG, "Do not warn of agent tools that the policy lacks.", clone=Clone.ANYTHING
    )
    system_prompt = Option(TEXT, "Replace claude's system prompt.", "TEXT", clone=Clone.ANYTHING)
    append_system_prompt = Option(TEXT, "Add to the system prompt.", "TEXT", clone=Clone.ANYTHING)
    agent_notice = Option(
        TEXT, "Replace the notice that the run is unattended.", "TEXT", clone=Clone.ANYTHING
    )
    no_agent_notice = Option(
        FLAG, "Leave that notice out.", clone=Clone.ANYTHING, off_flag="--keep-agent-notice"
    )
