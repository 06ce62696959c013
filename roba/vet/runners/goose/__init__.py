"""A pass through goose."""
