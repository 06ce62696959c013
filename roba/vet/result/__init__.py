"""The data types of a review's result."""
