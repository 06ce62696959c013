"""The JSON envelope and the terminal."""
