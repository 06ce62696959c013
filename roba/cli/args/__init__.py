"""Flags, the parser of a run, click's classes and the completers."""
