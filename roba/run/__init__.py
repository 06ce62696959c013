"""One whole run: plan it from the config, launch claude, and check the work."""
