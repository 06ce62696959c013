"""A review and its parts, as data."""
