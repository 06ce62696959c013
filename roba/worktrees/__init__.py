"""Where worktrees are kept, and which exist."""
