"""A module a verb: parse, call, print."""
