"""Parse and complete the command line."""
