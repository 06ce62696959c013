"""Putting a finished review on a pull request."""
