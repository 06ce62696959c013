"""The command without a verb."""
