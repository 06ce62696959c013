"""Decide whether a shell command line may run. `gate.decide_shell_call` takes four steps.

1. Parse. `syntax` splits the line into every simple command and redirection in it, nested ones
   included. `strictness` marks each part that a real shell might read differently as a hazard.
2. Deny. A deny rule is matched broadly (`patterns`): against all that a command may run through a
   wrapper such as `sudo` (`wrappers`), and all that its variables may become (`values`).
3. Match. Unless Bash is allowed outright, a hazard denies the line and each command needs an allow
   rule. These are matched narrowly, after `unwrapping` has removed prefixes such as `timeout 60`.
   `runners` knows other spellings of the shipped sets' tools, such as `uv run pytest`.
4. Harmless. A command with no rule still passes if it does no more than the file tools could
   (`harmless`). `table` and `git_table` list such programs with their safe flags, and `program`
   reads a command by them. Every path that it would open is then checked, including those reached
   through a glob (`expansion`), a recursive search (`file_search`) or git (`git`, `git_content`).

A rule from a set with `safe_flags_only` vouches for a command's name alone, so step 4 checks its
flags and paths too. `file_changes` does that for commands that write.

The checks raise two exceptions. `UnknownError` means that the gate cannot tell what a command does,
so it needs a rule. `RefusedError` means that it reaches a path that the policy denies.
"""
