"""Rules, and the decision on each tool call. Nothing here starts a process."""
