"""The option table, a module a topic of the help."""
