"""The scheduler, and each pass's prompts and tools."""
