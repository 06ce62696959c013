"""Taking a command line apart, and deciding on it."""
