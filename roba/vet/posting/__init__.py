"""Posts a finished review on a pull request."""
