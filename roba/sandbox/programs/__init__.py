"""Programs that run apart from roba, as `python -I -S FILE`. They import only the standard library.

Each run copies them into its own folder, where no command can change them.
"""
