"""The Claude CLI: its command line, its stream protocol, and how a conversation ended."""
