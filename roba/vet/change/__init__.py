"""Selects the change under review, and freezes it in git objects."""
