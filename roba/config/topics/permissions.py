"""Options that say what the model may do."""

from roba.config.kinds import FLAG, LIST, choice
from roba.config.option import Clone, Option, Reach, Topic, Use

MODE = choice("dontAsk", "default", "plan", "acceptEdits", "auto", "bypassPermissions")


class PermissionOptions(Topic):
    title = "Permissions"

    readonly = Option(
        FLAG,
        "Allow Read, Glob and Grep. This is the default.",
        clone=Clone.ANYTHING,
        conflicts=("writable", "full_auto"),
        use=Use.POLICY,
    )
    writable = Option(
        FLAG,
        "Also allow Edit and Write in the working folders.",
        conflicts=("full_auto",),
        use=Use.POLICY | Use.SHORT_HELP | Use.POWER,
    )
    full_auto = Option(
        FLAG,
        "Allow all that is not denied, unasked. For sandboxes only.",
        use=Use.POLICY | Use.POWER,
        risk="allows every tool, anywhere, unasked",
        top_level_risk="every run below this file is unrestricted",
    )
    permissions = Option(
        LIST,
        "Add a permission set; `roba policy list` names them.",
        "NAME",
        clone=Clone.ANYTHING,  # its rules are judged as those of `allow_tool` and `deny_tool`
        accumulates=True,
        use=Use.POLICY | Use.SHORT_HELP,
    )
    allow_tool = Option(
        LIST,
        "Allow a tool or a pattern, such as 'Bash(git:*)'.",
        "RULE",
        use=Use.POLICY | Use.SHORT_HELP | Use.POWER,
    )
    also_allow = Option(
        LIST,
        "Allow this too, and keep what the config allows.",
        "RULE",
        adds_to="allow_tool",
        use=Use.POLICY | Use.SHORT_HELP | Use.POWER,
    )
    deny_tool = Option(
        LIST,
        "Deny a tool or a pattern. A denial always wins.",
        "RULE",
        clone=Clone.ADD,
        accumulates=True,
        use=Use.DRAFTS | Use.POLICY | Use.POWER,
    )
    ask_tool = Option(
        LIST,
        "Let a tool or a pattern run only if a person approves the call.",
        "RULE",
        clone=Clone.ASK,
        accumulates=True,
        use=Use.POLICY | Use.POWER,
    )
    exact_commands = Option(
        FLAG,
        "Need a rule for every command, even a harmless one.",
        clone=Clone.TURN_ON,
        use=Use.POLICY | Use.POWER,
    )
    add_dir = Option(
        LIST,
        "Add a working folder for the file tools.",
        "DIR",
        use=Use.POLICY | Use.POWER,
        risk="opens more folders",
        names="folder",
    )
    permission_mode = Option(
        MODE,
        "How claude approves the calls that roba lets through.",
        "MODE",
        default="dontAsk",
        clone=Clone.TIGHTEN_MODE,
        use=Use.POLICY | Use.POWER,
    )
    fail_on_denial = Option(
        FLAG, "Exit 77 if any tool call was denied.", clone=Clone.TURN_ON, use=Use.POWER
    )
    mcp_config = Option(
        LIST,
        "Start the MCP servers in a JSON file.",
        "FILE",
        use=Use.POWER,
        risk="starts MCP servers",
        names="file",
    )
    strict_mcp_config = Option(
        FLAG,
        "Use no other MCP servers, even if an MCP tool is allowed.",
        clone=Clone.TURN_ON,
        use=Use.POWER,
    )
    safe_mode = Option(
        FLAG,
        "Turn off claude's CLAUDE.md, hooks, skills and plugins.",
        clone=Clone.TURN_ON,
        use=Use.CLAUDE | Use.POWER,
    )
    bare = Option(
        FLAG,
        "Use claude's minimal mode, if the policy can do without the gate.",
        use=Use.CLAUDE | Use.POWER,
    )
    trust = Option(
        FLAG, "Trust this project's files for one run.", reach=Reach.VARIABLE, use=Use.POLICY
    )
    show_permissions = Option(
        FLAG, "Print each rule with its source, and exit.", reach=Reach.FLAG, clone=Clone.ANYTHING
    )
