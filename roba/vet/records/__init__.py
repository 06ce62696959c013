"""What is kept of each review."""
