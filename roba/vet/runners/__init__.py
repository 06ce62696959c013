"""One conversation with a model, in each protocol."""
