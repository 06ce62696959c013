"""The option table, the pool of files, layering with provenance, aliases and trust."""
