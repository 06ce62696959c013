"""The records that are kept of reviews, and the file of dismissed findings."""
