"""Passes, each one conversation with a model: their batches, prompts, tools and scheduling."""
