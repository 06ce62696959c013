"""The stages of a review, and the state that they share."""
