"""List git worktrees, and work out what a run changed in its folder."""
