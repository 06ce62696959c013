"""Run the Claude CLI under a policy, and tell how the run ended.

roba and claude exchange JSON lines over claude's stdin and stdout (`wire`). One launch goes so:

1. `launch` builds the flags. They remove the tools that the policy lacks, and name the mode.
2. `handshake` sends `initialize`, which carries the system prompt and registers roba's hooks.
   It checks claude's reply (version, mode, agents) and that claude accepted roba's settings,
   and waits for the allowed MCP servers. Only then does it send the prompt.
3. If claude moves into a worktree, it names the folder in a hook callback. The first request
   waits for roba's reply, so the supervisors (`observer`) can prepare that folder.
4. Claude's `init` event lists its tools. One that the policy lacks stops the run.
5. Before each tool call, claude asks `gatekeeper`, which answers from `policy.decide`. After
   the call, it checks that no other hook changed the input. `approvals` handles a call that
   needs a person.
6. `transcript` collects the answer, the turns and the cost. After the `result` event,
   `failures` decides whether the launch succeeded.

`conversation` drives these steps. `settings_files`, `agents` and `project_instructions` read
claude's own files, since claude must not load them itself from an untrusted project.
"""
