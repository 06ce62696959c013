"""Runners: each holds one conversation with a model, in one protocol."""
