"""Claude's built-in tools, by what they can do."""

READERS = ("Read", "Glob", "Grep")
WRITERS = ("Edit", "Write")
"""What `writable` adds."""
ANSWER_TOOL = "StructuredOutput"
MCP_PREFIX = "mcp__"

READING = frozenset((*READERS, "LS", "LSP", "NotebookRead"))
WRITING = frozenset((*WRITERS, "MultiEdit", "NotebookEdit"))
FILE_TOOLS = READING | WRITING
SHELLS = frozenset(("Bash", "Monitor", "PowerShell"))
NAMED_BY = {"Agent": "subagent_type", "Skill": "skill"}
"""Tools whose pattern is a name, and the input that holds the name."""
PARAMETERS = {
    "Bash": ("dangerouslyDisableSandbox", "description", "run_in_background", "timeout"),
    "Edit": ("new_string", "old_string", "replace_all"),
    "Grep": ("glob", "multiline", "output_mode", "pattern", "type"),
    "PowerShell": ("description", "run_in_background", "timeout"),
    "Read": ("limit", "offset", "pages"),
    "WebFetch": ("prompt",),
    "Write": ("content",),
}
"""For tools that take a pattern, the other inputs that a `Tool(parameter:value)` rule can test."""

# fmt: off
CONFINABLE = (
    *READERS, *WRITERS, "NotebookEdit", "Bash", "Agent", "Skill", "WebFetch", "TodoWrite",
    "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "ToolSearch",
)
"""The tools that the gate and the sandbox together can confine. Any other may reach outside."""
KNOWN = FILE_TOOLS | SHELLS | {
    "Agent", "AgentOutputTool", "AppifactRepl", "Artifact", "ArtifactCheck", "ArtifactComments",
    "ArtifactData", "AskUserQuestion", "BashOutput", "BashOutputTool", "Brief", "ClaudeDesign",
    "CronCreate", "CronDelete", "CronList", "DesignSync", "EndConversation", "EnterPlanMode",
    "EnterWorktree", "ExitPlanMode", "ExitWorktree", "FetchInboxMessage", "GetTask", "KillBash",
    "KillShell", "ListAgents", "ListConnectors", "ListMcpResourcesTool", "ListPeers", "ListPlugins",
    "ListSkills", "ObserverReport", "OfferChromeSetup", "Projects", "ProposeGoal", "ProposeSkills",
    "PushNotification", "REPL", "ReadMcpResourceDirTool", "ReadMcpResourceTool",
    "ReadNotifications", "RefreshMcpTools", "RemoteTrigger", "ReportFindings", "RunWorkflow",
    "ScheduleWakeup", "SearchMcpRegistry", "SearchPlugins", "SearchSkills", "SendFeedback",
    "SendFile", "SendMessage", "SendUserFile", "SendUserMessage", "SetGoal", "ShareOnboardingGuide",
    "ShowOnboardingRolePicker", "Skill", "SubagentHandback", "SubscribePR", "SuggestBackgroundPR",
    "SuggestConnectors", "SuggestPluginInstall", "SuggestSkills", "SwitchModel", "TaskCreate",
    "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "TeamCreate", "TeamDelete",
    "TodoWrite", "ToolSearch", "WaitForMcpServers", "WebBrowser", "WebFetch", "WebSearch",
    "Workflow", "propose_skills",
}
"""Claude offers many of these only with a server, a setting or a kind of account."""
# fmt: on


def canonical(name: str) -> str:
    """Return a tool's usual name. Claude lists the `Agent` tool as `Task`."""
    return "Agent" if name == "Task" else name


def main_input(tool: str) -> str | None:
    """Return the name of a tool's main input, such as `command` for Bash."""
    if tool in SHELLS:
        return "command"
    if tool in FILE_TOOLS:
        special = {"Glob": "pattern", "Grep": "path", "LS": "path", "LSP": "filePath"}
        return special.get(tool, "notebook_path" if tool.startswith("Notebook") else "file_path")
    return {"WebFetch": "url", "WebSearch": "query", **NAMED_BY}.get(tool)
