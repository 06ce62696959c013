"""The declarations of the options, with one module for each heading of the help."""
